"""Merging seven-frame 24 MP brackets, beside HDRutils and HDRMerge.

    python -m benchmarks.merge [FOLDER]

FOLDER keeps the generated inputs (2 GB) for the next run. Needs HDRutils, and `hdrmerge` on PATH.
"""

import os
import shutil
import sys
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import HDRutils
import numpy as np

from benchmarks.timing import best_seconds, report, run_process
from skyprep.capture.develop import merge_bracket
from skyprep.geometry.lens import FisheyeLens
from skyprep.simulate.day import Day
from skyprep.simulate.dng import write_dng
from skyprep.simulate.sensor import Sensor, Shot, expose
from skyprep.sky.disc import sun_disc
from skyprep.support.arrays import Image
from skyprep.support.threads import core_count

BRACKETS = 4
LENS = FisheyeLens(width=6000, height=4000, centre=(3000, 2000), radius=1950)
KINDS = {"uncompressed": False, "lossless JPEG": True}
WORKER_LIMIT_GB = 1.5


def sky() -> Image:
    """Return a cloudy sky, drawn small and enlarged to save time, with a true-size sun."""
    day = Day(cover=0.2)
    scene = day.scene(day.midnight + timedelta(hours=11))
    small = FisheyeLens(width=750, height=500, centre=(375, 250), radius=LENS.radius / 8)
    coarse = scene.sunless(small)
    pixels = np.asarray(cv2.resize(coarse, LENS.shape[::-1]), np.float32)
    if scene.sun:
        sun_disc(LENS, scene.sun).draw(pixels)
    return pixels * LENS.covered()[..., None]


def make_inputs(folder: Path) -> None:
    """Write a folder per bracket, of each kind. Copies of one bracket would be merged only once."""
    if (folder / "complete").exists():
        return
    radiance, sensor, rng = sky(), Sensor(), np.random.default_rng(0)
    for number, index in np.ndindex(BRACKETS, 7):
        time = datetime(2026, 6, 21, 11, 2 * number)
        shot = Shot(shutter=2.0 ** (3 * index - 22), f_number=22, time=time)
        counts = expose(radiance, sensor, shot, rng)
        for kind, lossless in KINDS.items():
            path = folder / kind / f"b{number}" / f"{index}.dng"
            write_dng(path, counts, sensor, shot, lossless=lossless)
    (folder / "complete").touch()


def against_hdrutils(files: list[Path]) -> None:
    merge_bracket(files)  # Compiles the kernels on the first run ever.
    ours = best_seconds(lambda: merge_bracket(files))
    # HDRutils would take the aperture from a focal length, which these files do not have.
    peer = best_seconds(lambda: HDRutils.merge(list(map(str, files)), aperture=1), repeats=1)
    report("One bracket in memory", ours, "HDRutils", peer, target=8)


def against_hdrmerge(kind: str, raw: Path, scratch: Path) -> None:
    command = [sys.executable, "-m", "skyprep", "merge"]
    ours = run_process([*command, raw, scratch / kind], cwd=scratch)
    assert len(list((scratch / kind).rglob("*.exr"))) == BRACKETS, "empty FOLDER and run again"
    peer = sum(
        run_process(["hdrmerge", "-o", scratch / "peer.dng", *sorted(bracket.iterdir())]).seconds
        for bracket in sorted(raw.iterdir())
    )
    task = f"Whole process, {kind}, per bracket"
    report(task, ours.seconds / BRACKETS, "HDRMerge", peer / BRACKETS, target=2)
    shutil.rmtree(scratch / kind)
    alone = run_process([*command, raw / "b0", scratch / kind], cwd=scratch)
    per_worker = max(alone.peak_gb, ours.peak_gb / min(core_count(), BRACKETS))
    print(f"  {per_worker:.2f} GB per worker (limit {WORKER_LIMIT_GB} GB)")
    shutil.rmtree(scratch / kind)


def main() -> None:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    with TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else Path(scratch, "inputs")).absolute()
        make_inputs(folder)
        against_hdrutils(sorted((folder / "uncompressed" / "b0").iterdir()))
        for kind in KINDS:
            against_hdrmerge(kind, folder / kind, Path(scratch))


if __name__ == "__main__":
    main()
