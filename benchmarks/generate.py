"""`skymodel generate` as a whole process, and enlarging a dome against bicubic and skylibs.

    python -m benchmarks.generate [WIDTH ...]

Every kind of cloud is timed at 2048, and the costliest at each width: 8192 and 16384 by default.
32768 needs 7 GB of free temporary disk.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from envmap import EnvironmentMap

from benchmarks.timing import Usage, best_seconds, report, run_process
from skymodel.synthesis.render import Render
from skyprep import CLOUD_KINDS
from skyprep.formats.exr import write_exr
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import LatLong, SkyAngular
from skyprep.radiance_map import Sky
from skyprep.simulate.sky import analytic_sky

COMPARED_WIDTH = 4096
LIMITS = {2048: "10 s", 8192: "60 s", 16384: "180 s and 4 GB", 32768: "6 GB"}
LAYERED = "congestus:0.4,altocumulus:0.4,cirrus:0.4"
SKIES = [*(f"{kind}:0.6" for kind in CLOUD_KINDS), LAYERED]
COMMAND = [sys.executable, "-m", "skymodel", "generate"]


def with_skylibs(base: Sky, path: Path) -> None:
    """Enlarge bicubically, which adds no detail, then convert and write as we do."""
    size = COMPARED_WIDTH // 2
    dome = cv2.resize(base.pixels, (size, size), interpolation=cv2.INTER_CUBIC)
    pixels = EnvironmentMap(dome, "skyangular").convertTo("latlong", size).data
    write_exr(path, Sky(pixels.astype(np.float32), LatLong(COMPARED_WIDTH)))


def compare(path: Path) -> None:
    base = analytic_sky(SkyAngular(512), Direction(140, 35), cover=0.5, draw_sun=False)
    Render(base).write(path, LatLong(2048))  # load the compiled kernels
    peer = best_seconds(lambda: with_skylibs(base, path), 2)
    target = LatLong(COMPARED_WIDTH)
    for name, render in (("with detail", Render(base)), ("smooth", Render(base, detail=None))):
        ours = best_seconds(lambda: render.write(path, target), 2)  # noqa: B023
        report(f"512² to a {COMPARED_WIDTH} lat-long, {name}", ours, "skylibs", peer, target=2)


def timed(path: Path, width: int, clouds: str) -> Usage:
    path.unlink(missing_ok=True)
    # Under a low sun, light takes the longest way through the clouds.
    used = run_process([*COMMAND, path, "--size", str(width), "--sun", "140,8", "--clouds", clouds])
    figures = f"{used.seconds:.3g} s, {used.peak_gb:.2f} GB (limit: {LIMITS.get(width, 'none')})"
    print(f"--size {width} --clouds {clouds}: {figures}", flush=True)
    return used


def main() -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "sky.exr")
        run_process([*COMMAND, path, "--size", "64", "--clouds", LAYERED])  # compile the kernels
        costliest = max(SKIES, key=lambda clouds: timed(path, 2048, clouds).seconds)
        for width in map(int, sys.argv[1:] or (8192, 16384)):
            timed(path, width, costliest)
        sheet = run_process([*COMMAND, "--sheet", path.with_suffix(".png")])
        print(f"--sheet, twelve seeds: {sheet.seconds:.3g} s", flush=True)
        compare(path)


if __name__ == "__main__":
    main()
