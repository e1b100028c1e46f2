"""Applying one sector's overlaps to the pixels of all its copies."""

from typing import NamedTuple

import numpy as np
from numba import njit

from skyprep.geometry.resample.overlaps import Overlaps, Places
from skyprep.geometry.resample.symmetry import Copies, Indices
from skyprep.support.arrays import Image
from skyprep.support.kernels import inlined, kernel

_RUN = 2048  # rows of weights that stay in the cache while each copy takes its turn


class Weights(NamedTuple):
    """Row k of `found` holds every source pixel that the target's pixels[k] meets."""

    found: Overlaps
    pixels: Places


def block(rows: slice, columns: int) -> Places:
    """Return the places of a band's first columns, row by row."""
    places = np.empty((rows.stop - rows.start, columns, 2), np.uint16)
    places[..., 0], places[..., 1] = np.arange(rows.start, rows.stop)[:, None], np.arange(columns)
    return places.reshape(-1, 2)


@inlined
def index_of(copies: Copies, copy: int, y: int, x: int) -> np.uint64:
    return np.uint64(copies.by_row[copy, y] + copies.by_column[copy, x])


def transposed(found: Overlaps, columns: int, sources: Copies, targets: Copies) -> Weights:
    """Return the overlaps of a source's sector, `columns` wide, as the target sees them.

    Of a target pixel's copies, the one stored first stands for all, and collects the parts that
    the sector's borders cut apart. Rows come in the order in which the source meets them.
    `gather` then reads it from start to end, over twice as fast as by the target's rows.
    """
    pixels = targets.by_row.shape[1] * targets.by_column.shape[1]
    # NumPy's zeros, unlike Numba's, cost nothing until they are touched.
    return _transposed(found, columns, sources, targets, np.zeros(pixels, np.uint32))


@njit(cache=True, nogil=True)
def _transposed(
    found: Overlaps, columns: int, sources: Copies, targets: Copies, row_of: Indices
) -> Weights:
    copies, target_width = targets.by_column.shape
    source_width = np.uint32(sources.by_column.shape[1])
    pixels, cursors = np.empty((len(row_of), 2), np.uint16), np.empty(len(row_of) + 1, np.int64)
    row_met, through = np.empty(len(found.angles), np.uint32), np.empty(len(found.angles), np.uint8)
    rows = 0
    for n in range(len(found.angles)):
        first, matching = np.uint64(len(row_of)), 0
        for copy in range(copies):
            index = index_of(targets, copy, found.others[n, 0], found.others[n, 1])
            if index < first:
                first, matching = index, 0
            matching |= (index == first) << copy
        if row_of[first] == 0:
            pixels[rows, 0], pixels[rows, 1] = divmod(np.int64(first), target_width)
            rows += 1
            row_of[first], cursors[rows] = rows, 0
        row_met[n], through[n] = row_of[first], matching
        for copy in range(copies):
            cursors[row_of[first]] += matching >> copy & 1

    total = cursors[0] = 0
    for row in range(1, rows + 1):
        cursors[row], total = total, total + cursors[row]
    others, angles = np.empty((total, 2), np.uint16), np.empty(total, np.float32)
    for y in range((len(found.starts) - 1) // columns):
        for x in range(columns):
            for n in range(found.starts[y * columns + x], found.starts[y * columns + x + 1]):
                for copy in range(copies):
                    if through[n] >> copy & 1:
                        at, pixel = cursors[row_met[n]], np.uint32(index_of(sources, copy, y, x))
                        others[at, 0], others[at, 1] = divmod(pixel, source_width)
                        angles[at] = found.angles[n]
                        cursors[row_met[n]] += 1
    return Weights(Overlaps(cursors[: rows + 1], others, angles), pixels[:rows])


@kernel()
def gather(
    weights: Weights, sources: Copies, targets: Copies, source: Image, means: Image, areas: Image
) -> None:
    """Write the weighted mean and the total angle of each row to every copy of its pixel."""
    (starts, others, angles), pixels = weights
    last, copies = source.shape[1] - 1, len(sources.by_row)
    # Three channels at a time keeps the sums in registers; unsigned indices skip a wrap check.
    for first in range(0, last + 1, 3):
        c0, c1 = np.uint64(first), np.uint64(min(first + 1, last))
        c2 = np.uint64(min(first + 2, last))
        for run, copy in np.ndindex(-(-len(pixels) // _RUN), copies):
            by_row, by_column = sources.by_row[copy], sources.by_column[copy]
            for row in range(np.uint64(run * _RUN), np.uint64(min((run + 1) * _RUN, len(pixels)))):
                area = sum0 = sum1 = sum2 = 0.0
                for n in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
                    angle = np.float64(angles[n])
                    other = np.uint64(by_row[others[n, 0]] + by_column[others[n, 1]])
                    area += angle
                    sum0 += angle * source[other, c0]
                    sum1 += angle * source[other, c1]
                    sum2 += angle * source[other, c2]
                scale = 1 / area if area > 0 else 0.0
                pixel = index_of(targets, copy, pixels[row, 0], pixels[row, 1])
                means[pixel, c0], means[pixel, c1] = sum0 * scale, sum1 * scale
                means[pixel, c2], areas[pixel] = sum2 * scale, area


@njit(cache=True, nogil=True)
def scatter(
    found: Overlaps,
    pixels: Places,
    sources: Copies,
    targets: Copies,
    source: Image,
    energies: Image,
    areas: Image,
) -> None:
    """Add the energy and solid angle of each copy of the source's `pixels` to those it overlaps."""
    starts, others, angles = found
    channels = source.shape[1]
    # Thousands of lat-long pixels meet in one at the zenith. Too many to add up in float32, so
    # each target's sums wait in a small float64 table until another target needs the slot.
    slots = np.uint64(61)
    owners, sums = np.zeros(slots, np.uint64), np.zeros((slots, channels + 1))

    def flush(slot: np.uint64) -> None:
        for c in range(channels):
            energies[owners[slot], c] += sums[slot, c]
            sums[slot, c] = 0
        areas[owners[slot]] += sums[slot, channels]
        sums[slot, channels] = 0

    for copy in range(len(sources.by_row)):
        for row in range(len(pixels)):
            pixel = index_of(sources, copy, pixels[row, 0], pixels[row, 1])
            for n in range(starts[row], starts[row + 1]):
                other = index_of(targets, copy, others[n, 0], others[n, 1])
                slot = other % slots
                if owners[slot] != other:
                    flush(slot)
                    owners[slot] = other
                for c in range(channels):
                    sums[slot, c] += np.float64(angles[n]) * source[pixel, c]
                sums[slot, channels] += angles[n]
    for every in range(slots):
        flush(np.uint64(every))
