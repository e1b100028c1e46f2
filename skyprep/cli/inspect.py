"""`skyprep inspect`."""

import json
from pathlib import Path

import click

from skyprep.cli.options import PATH, PROJECTION, json_option, scheduler_option
from skyprep.cli.streams import libraries_silenced


@click.command()
@click.argument("path", type=PATH)
@json_option
@click.option("--report", type=PATH, metavar="OUT.html", help="Write a self-contained web page.")
@click.option(
    "--from", "projection", type=PROJECTION, help="The projection of files that record none."
)
@scheduler_option
def command(
    path: Path, as_json: bool, report: Path | None, projection: str | None, scheduler: str | None
) -> None:
    """Show the sun, clouds and light of a sky, a folder of skies, or a pyramid."""
    from skyprep.inspection.survey import inspect
    from skyprep.inspection.text import describe

    with libraries_silenced():
        inspection = inspect(path, projection=projection, report=report, scheduler=scheduler)
    click.echo(json.dumps(inspection.to_json(), indent=2) if as_json else describe(inspection))
    for failure in inspection.failures:
        click.echo(f"Error: {failure}", err=True)
    if report:
        click.echo(f"Wrote {report}.", err=True)
    raise SystemExit(1 if inspection.failures else 0)
