"""`skyprep build-pyramid`."""

from pathlib import Path

import click

from skyprep.cli.options import PATH, scheduler_option
from skyprep.cli.streams import libraries_silenced


@click.command()
@click.argument("source", type=PATH, default="domes")
@click.argument("store", type=PATH, default="pyramid.zarr")
@click.option(
    "--labels", type=PATH, metavar="FILE.csv", help="Labels to use over the computed ones."
)
@scheduler_option
def command(source: Path, store: Path, labels: Path | None, scheduler: str | None) -> None:
    """Label skies, separate their suns, and store them for training.

    Adds the skies in SOURCE (./domes) to STORE (./pyramid.zarr), which is created if need be.
    """
    from skyprep.pyramid.build import build_pyramid

    with libraries_silenced():
        report = build_pyramid(source, store, labels=labels, scheduler=scheduler)
    report.show(store)
    raise SystemExit(report.exit_code)
