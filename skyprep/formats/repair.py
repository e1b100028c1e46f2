"""Replacing values that are no radiance: NaN, infinite and negative ones."""

from dataclasses import dataclass

import numpy as np

from skyprep.arrays import Image, Mask

HALF_MAX = 65504.0
_NEIGHBOURS = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]).T[..., None]
_FILL_DEPTH = 4


@dataclass(frozen=True)
class Repairs:
    count: int = 0
    """Pixels changed."""
    lost: Mask | None = None
    """Pixels too far from any good one to be filled. They are now black."""
    overflowed: bool = False
    """Whether a light was too bright for 16-bit floats."""


def repair(pixels: Image, *, was_half: bool = False) -> Repairs:
    """Repair in place. Negative values become 0, and others the median of their good neighbours.

    The median keeps a bad pixel beside the sun from becoming a second sun.
    """
    if pixels.min() >= 0 and pixels.max() < np.inf:  # both are false with a NaN
        return Repairs()
    count, infinite, missing = 0, [], np.zeros(pixels.shape[:2], bool)
    for y, row in enumerate(pixels):  # by rows, so that a 16K image needs no copy
        finite = np.isfinite(row)
        count += int(np.count_nonzero((~finite | (row < 0)).any(axis=1)))
        missing[y] = ~finite.all(axis=1)
        infinite.append(np.flatnonzero(row == np.inf) + y * row.size)
        row[row < 0] = 0
        row[~finite] = np.nan
    for _ in range(_FILL_DEPTH):
        _fill_edge(pixels, missing)
    pixels[missing] = 0
    # Infinity amid bright pixels is a sun that overflowed. Amid dim ones it is a fault.
    suspects = np.concatenate(infinite)
    bright = pixels.flat[suspects] > HALF_MAX / 1000
    overflowed = bool(was_half and bright.any())
    if overflowed:
        pixels.flat[suspects[bright]] = HALF_MAX
    return Repairs(count, missing if missing.any() else None, overflowed)


def _fill_edge(pixels: Image, missing: Mask) -> None:
    """Fill the missing pixels that touch a good one, and strike them from `missing`."""
    from scipy.ndimage import binary_dilation  # slow to import, and seldom needed

    if not missing.any():
        return
    y, x = np.nonzero(binary_dilation(~missing, np.ones((3, 3), bool), mask=missing) & missing)
    around_y = np.clip(y + _NEIGHBOURS[0], 0, missing.shape[0] - 1)
    around_x = np.clip(x + _NEIGHBOURS[1], 0, missing.shape[1] - 1)
    median = np.nanmedian(pixels[around_y, around_x], axis=0)
    pixels[y, x] = np.where(np.isnan(pixels[y, x]), median, pixels[y, x])
    missing[y, x] = False
