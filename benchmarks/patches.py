"""Random 256² patches from a 2048² level on one core, against zarr-python on the same store."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import zarr

from benchmarks.made_skies import noisy_bands
from benchmarks.timing import best_seconds, report
from skyprep.formats.exr import write_exr_bands
from skyprep.geometry.projections import Stereographic
from skyprep.metadata import Metadata
from skyprep.pyramid.build import build_pyramid
from skyprep.pyramid.reader import Pyramid

GRID, PATCH, SKIES, PATCHES = Stereographic(2048), 256, 4, 500
TARGET_PER_SECOND = 2000


def seconds_per_patch(read: Callable[[int, slice, slice], object]) -> float:
    """Time patches that lie wholly in the sky, since the black corners cost nothing to decode."""
    rng = np.random.default_rng(0)
    margin = int(GRID.width * (1 - np.sqrt(0.5)) / 2)
    corners = rng.integers(margin, GRID.width - margin - PATCH, (PATCHES, 2)).tolist()

    def read_all() -> None:
        for number, (top, left) in enumerate(corners):
            read(number % SKIES, slice(top, top + PATCH), slice(left, left + PATCH))

    return best_seconds(read_all) / PATCHES


def main() -> None:
    with TemporaryDirectory() as scratch:
        domes, store = Path(scratch, "domes"), Path(scratch, "pyramid.zarr")
        for seed in range(SKIES):
            write_exr_bands(domes / f"{seed}.exr", GRID, Metadata(), noisy_bands(GRID, seed))
        build_pyramid(domes, store)
        pyramid = Pyramid(store)
        array: Any = zarr.open_array(store / f"sky/{GRID.width}", mode="r")
        ours = seconds_per_patch(lambda sky, y, x: pyramid.read(sky, GRID.width, y, x))
        masks = seconds_per_patch(lambda sky, y, x: pyramid.read_masks(sky, GRID.width, y, x))
        peer = seconds_per_patch(lambda sky, y, x: array[sky, y, x].astype(np.float32))
    report("A 256² patch as float32", ours, "zarr-python", peer, 2)
    verdict = "met" if 1 / ours >= TARGET_PER_SECOND else "MISSED"
    print(f"{1 / ours:.0f} patches a second (target {TARGET_PER_SECOND}, {verdict})")
    print(f"{1 / (ours + masks):.0f} a second with their validity and cloud masks")


if __name__ == "__main__":
    main()
