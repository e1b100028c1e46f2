"""skyprep calibrate"""

import json
import sys
from datetime import timezone
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skyprep.cli.options import PATH, SITE, UTC_OFFSET, json_option
from skyprep.cli.streams import libraries_silenced

if TYPE_CHECKING:
    from skyprep.metadata import Site


@click.command()
@click.argument("frames", type=PATH, default="hdr")
@click.option("--site", type=SITE, help="Where the camera stood.  [default: from its files]")
@click.option("--utc-offset", type=UTC_OFFSET, help="The clock's zone, for files that name none.")
@click.option(
    "--out",
    type=PATH,
    default="camera.toml",
    show_default=True,
    help="The camera file. If it exists, its other settings are used and kept.",
)
@json_option
def command(
    frames: Path, site: "Site | None", utc_offset: timezone | None, out: Path, as_json: bool
) -> None:
    """Fit the lens, heading and tilt to the sun's track.

    FRAMES (default ./hdr) holds a fixed camera's merged captures, or its all-sky JPEG, PNG or TIFF
    pictures with the time in Exif or in their names.
    """
    from skyprep.camera.calibration import calibrate
    from skyprep.camera.file import load_camera

    camera = load_camera(out if out.exists() else None)
    with libraries_silenced():
        result = calibrate(frames, site=site, zone=utc_offset, camera=camera)
    plot = result.save(out)
    if as_json:
        click.echo(json.dumps(result.summary() | {"camera_file": str(out), "plot": str(plot)}))
    else:
        click.echo("\n".join([*result.describe(), f"Wrote {out} and {plot}."]))
    for line in [f"Error: {failure}" for failure in result.failures] + result.warnings():
        click.echo(line, err=True)
    sys.exit(1 if result.failures else 0)
