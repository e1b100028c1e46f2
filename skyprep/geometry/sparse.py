"""Applying overlaps to pixels."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from skyprep.arrays import Image
from skyprep.geometry.overlaps import Overlaps

Indices = NDArray[np.uint32]


@njit(cache=True, nogil=True)
def transposed(found: Overlaps, pixels: int) -> tuple[Overlaps, Indices]:
    """Return the overlaps as the other grid sees them, and the pixel that each row belongs to.

    Rows come in the order in which this grid meets them. `gather` then reads its source from
    start to end, which is over twice as fast as following the target's rows.
    """
    row_of = np.full(pixels, -1, np.int32)
    order, starts = np.empty(pixels, np.uint32), np.zeros(pixels + 2, np.int64)
    rows = 0
    for other in found.others:
        if row_of[other] < 0:
            row_of[other], order[rows] = rows, other
            rows += 1
        starts[row_of[other] + 2] += 1
    starts = np.cumsum(starts[: rows + 2])
    others, angles = np.empty_like(found.others), np.empty_like(found.angles)
    for pixel in range(len(found.starts) - 1):
        for n in range(found.starts[pixel], found.starts[pixel + 1]):
            cursor = row_of[found.others[n]] + 1
            others[starts[cursor]], angles[starts[cursor]] = pixel, found.angles[n]
            starts[cursor] += 1
    return Overlaps(starts[:-1], others, angles), order[:rows]


@njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def gather(found: Overlaps, order: Indices, source: Image, means: Image, areas: Image) -> None:
    """Write the weighted mean and the total angle of row k of `found` to pixel order[k]."""
    starts, others, angles = found
    last = source.shape[1] - 1
    # Three channels at a time keeps the sums in registers; unsigned indices skip a wrap check.
    for first in range(0, last + 1, 3):
        c0, c1 = np.uint64(first), np.uint64(min(first + 1, last))
        c2 = np.uint64(min(first + 2, last))
        for row, pixel in enumerate(order):
            area = sum0 = sum1 = sum2 = 0.0
            for n in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                angle, other = np.float64(angles[n]), others[n]
                area += angle
                sum0 += angle * source[other, c0]
                sum1 += angle * source[other, c1]
                sum2 += angle * source[other, c2]
            scale = 1 / area if area > 0 else 0.0
            means[pixel, c0], means[pixel, c1] = sum0 * scale, sum1 * scale
            means[pixel, c2], areas[pixel] = sum2 * scale, area


@njit(cache=True, nogil=True)
def scatter(found: Overlaps, source: Image, energies: Image, areas: Image) -> None:
    """Add each source pixel's energy and solid angle to the pixels that it overlaps."""
    starts, others, angles = found
    channels = source.shape[1]
    # Thousands of lat-long pixels meet in one at the zenith. Too many to add up in float32, so
    # each target's sums wait in a small float64 table until another target needs the slot.
    slots = 61
    owners, sums = np.zeros(slots, np.uint32), np.zeros((slots, channels + 1))

    def flush(slot: int) -> None:
        for c in range(channels):
            energies[owners[slot], c] += sums[slot, c]
            sums[slot, c] = 0
        areas[owners[slot]] += sums[slot, channels]
        sums[slot, channels] = 0

    for pixel in range(len(source)):
        for n in range(starts[pixel], starts[pixel + 1]):
            slot = others[n] % slots
            if owners[slot] != others[n]:
                flush(slot)
                owners[slot] = others[n]
            for c in range(channels):
                sums[slot, c] += np.float64(angles[n]) * source[pixel, c]
            sums[slot, channels] += angles[n]
    for slot in range(slots):
        flush(slot)
