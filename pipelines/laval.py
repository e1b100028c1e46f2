"""From a copy of the Laval HDR Sky Database to a labelled pyramid.

    python -m pipelines.laval /data/hdrdb laval [--scheduler tcp://head:8786]

Running it again finishes an interrupted run, and adds any new days.
"""

import argparse
import shlex
from collections import Counter
from pathlib import Path

from skyprep.domes import reproject_files
from skyprep.errors import SkyError, one_line
from skyprep.geometry.projections import PROJECTIONS
from skyprep.pyramid.build import build_pyramid
from skyprep.pyramid.overrides import read_overrides
from skyprep.pyramid.reader import Pyramid


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Build a pyramid from the Laval sky database.")
    parser.add_argument("database", type=Path, help="the folder of YYYYMMDD/HHMMSS/envmap.exr")
    parser.add_argument("out", type=Path, help="the folder for domes/ and pyramid.zarr")
    parser.add_argument("--proj", choices=PROJECTIONS, default="skyangular", help="DeepSky's")
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--from", dest="source", choices=PROJECTIONS, help="of square files")
    parser.add_argument("--labels", type=Path, help="a CSV file of labels to override")
    parser.add_argument("--scheduler", help="a Dask cluster's address")
    options = parser.parse_args(words)
    domes, store = options.out / "domes", options.out / "pyramid.zarr"
    if options.labels:
        read_overrides(options.labels)  # a mistake in it should not wait for hours of reprojecting

    reprojected = reproject_files(
        options.database,
        domes,
        projection=options.proj,
        size=options.size,
        source_projection=options.source,
        scheduler=options.scheduler,
    )
    reprojected.show(domes)
    if not domes.exists():
        return 1
    built = build_pyramid(domes, store, labels=options.labels, scheduler=options.scheduler)
    built.show(store)

    catalogue = Pyramid(store).catalogue
    weathers = Counter(entry.weather for entry in catalogue).most_common()
    print(f"Skies: {len(catalogue)} ({', '.join(f'{count} {name}' for name, count in weathers)}).")
    print(f"Days: {len({entry.date for entry in catalogue if entry.date})}.")
    print(f"Next: skyprep inspect {shlex.quote(str(store))} --report report.html")
    print(f"Then: skymodel train {shlex.quote(str(store))} --model skynet")
    return reprojected.exit_code or built.exit_code


if __name__ == "__main__":
    try:
        raise SystemExit(main())
    except (SkyError, OSError) as error:
        raise SystemExit(f"Error: {one_line(error)}") from error
