"""From a fixed fisheye camera's RAW brackets to a calibrated pyramid.

    python -m pipelines.own_capture /media/card roof --site 50.08,14.42 --utc-offset +02:00

The first run calibrates the lens and writes camera.toml in the output folder. Later runs keep that
file, with any edits, and skip what is up to date.
"""

import shlex
from datetime import timezone
from pathlib import Path

import click

from skyprep.camera.calibration import calibrate
from skyprep.camera.file import load_camera
from skyprep.capture.merge import merge_folder
from skyprep.cli.framework import plain_errors
from skyprep.cli.options import PATH, PROJECTION, SITE, SIZE, UTC_OFFSET
from skyprep.cli.streams import libraries_silenced
from skyprep.domes import reproject_files
from skyprep.errors import SkyError
from skyprep.metadata import Site
from skyprep.pyramid.build import build_pyramid


@click.command(help=__doc__)
@click.argument("raw", type=PATH)
@click.argument("out", type=PATH)
@click.option("--site", type=SITE, help="Where the camera stood.  [default: from GPS]")
@click.option("--utc-offset", type=UTC_OFFSET, help="Its clock's zone.  [default: from Exif]")
@click.option("--proj", type=PROJECTION, default="stereographic", show_default=True)
@click.option("--size", type=SIZE, help="The domes' width.  [default: to suit the lens]")
@plain_errors()
def main(
    raw: Path,
    out: Path,
    site: Site | None,
    utc_offset: timezone | None,
    proj: str,
    size: int | None,
) -> None:
    hdr, domes, store, camera_file = (
        out / name for name in ("hdr", "domes", "pyramid.zarr", "camera.toml")
    )
    camera = load_camera(camera_file if camera_file.exists() else None)
    with libraries_silenced():
        merged = merge_folder(raw, hdr, camera=camera, site=site, utc_offset=utc_offset)
    merged.show(hdr)
    if not (merged.done or merged.skipped):
        raise SystemExit(1)

    if not (camera_file.exists() and camera.lens and camera.lens.heading is not None):
        calibration = calibrate(hdr, site=site, zone=utc_offset, camera=camera)
        plot = calibration.save(camera_file)
        print(*calibration.describe(), *calibration.warnings(), f"Look at {plot}.", sep="\n")
        if calibration.levelling_hours or calibration.shifted:
            raise SkyError(
                f"{camera_file}: the clock is in doubt. If it is right, run this again. If not, do"
                " as told above, remove heading, and run this again."
            )

    reprojected = reproject_files(hdr, domes, projection=proj, size=size, camera=camera_file)
    reprojected.show(domes)
    built = build_pyramid(domes, store)
    built.show(store)
    print(f"Next: skyprep inspect {shlex.quote(str(store))} --report report.html")
    print(f"Then: skymodel train {shlex.quote(str(store))}")
    raise SystemExit(merged.exit_code or reprojected.exit_code or built.exit_code)


if __name__ == "__main__":
    main()
