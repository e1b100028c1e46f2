"""skyprep merge."""

import sys
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from skyprep.cli import options
from skyprep.cli.streams import libraries_silenced


def _shutter_times(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    try:
        times = [float(Fraction(part)) for part in text.split(",")]
    except (ValueError, ArithmeticError):
        times = []
    if not times or min(times) <= 0:
        raise click.BadParameter(f"expected seconds, such as 1/1000,1/60,0.5, not {text!r}.")
    return times


@click.command("merge")
@click.argument("raw", type=options.PATH, default="raw")
@click.argument("hdr", type=options.PATH, default="hdr")
@options.camera_option
@click.option("--site", type=options.SITE, help="Where the camera stood.  [default: from GPS]")
@click.option(
    "--utc-offset", type=options.UTC_OFFSET, help="The zone of its clock.  [default: from Exif]"
)
@click.option(
    "--shutter",
    metavar="T,T,...",
    callback=_shutter_times,
    help="A bracket's shutter times in the order taken.  [default: from Exif]",
)
@options.scheduler_option
def command(raw: Path, hdr: Path, **settings: Any) -> None:
    """Merge the RAW brackets under RAW into one EXR each in HDR."""
    from skyprep.capture.merge import merge_folder

    with libraries_silenced():
        report = merge_folder(raw, hdr, **settings)
    report.show(hdr)
    sys.exit(report.exit_code)
