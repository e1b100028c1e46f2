"""From a mosaic to RGB, keeping the sum of every channel.

Demosaics that follow edges or sharpen add and lose light around a sun that is 100,000 times
brighter than its neighbours. Here each sample only shares itself out among the pixels around it.
"""

import numba
import numpy as np

from skyprep.arrays import Floats, Image
from skyprep.capture.raw import Pattern, samples_per_pixel, tiled

_RUN = 192
"""Pixels per pass of the kernel: whole colour tiles, and few enough for the cache."""


def demosaic(mosaic: Image, pattern: Pattern, matrix: Floats) -> Image:
    """Return rows × columns × 3, interpolated linearly and multiplied by a colour matrix."""
    if samples_per_pixel(pattern) == 3:
        return mosaic.reshape(len(mosaic), -1, 3) @ matrix.T.astype(np.float32)
    taps = np.einsum("oc,ycvux->yovux", matrix, _taps(pattern))
    taps = np.tile(taps, _RUN // len(pattern)).reshape(len(pattern), 27, _RUN)
    rgb = np.empty((*mosaic.shape, 3), np.float32)
    _interpolate(mosaic, np.ascontiguousarray(taps, np.float32), rgb)
    return rgb


def _taps(pattern: Pattern) -> Floats:
    """Return the weights of the 3×3 neighbours, by row phase, colour, dy, dx and column phase."""
    period = len(pattern)
    wrapped = tiled(np.roll(pattern, (1, 1), axis=(0, 1)), period + 2, period + 2)
    taps = np.zeros((period, 3, 3, 3, period))
    for y, colour, x in np.ndindex(period, 3, period):
        weights = np.outer((1, 2, 1), (1, 2, 1)) * (wrapped[y : y + 3, x : x + 3] == colour)
        if pattern[y, x] == colour:
            weights = np.outer((0, 1, 0), (0, 1, 0))
        taps[y, colour, :, :, x] = weights / weights.sum()
    return taps


@numba.njit(cache=True, nogil=True, fastmath=True)
def _interpolate(mosaic: Image, taps: Image, rgb: Image) -> None:
    height, width = mosaic.shape
    period = len(taps)
    rows = np.empty((3, width + 2), np.float32)
    planes = np.empty((3, _RUN), np.float32)
    for y in range(height):
        # Beyond the border, take the sample one colour tile further in.
        for dy in range(3):
            v = y + dy - 1
            source, padded = mosaic[v + period * ((v < 0) - (v >= height))], rows[dy]
            for x in range(width):
                padded[x + 1] = source[x]
            padded[0], padded[-1] = source[period - 1], source[width - period]
        tap = taps[y % period]
        for left in range(0, width, _RUN):
            count = min(_RUN, width - left)
            planes[:] = 0
            for channel in range(3):
                plane = planes[channel]
                for dy in range(3):
                    row, first = rows[dy, left:], 9 * channel + 3 * dy
                    a, b, c = tap[first], tap[first + 1], tap[first + 2]
                    for x in range(count):
                        plane[x] += a[x] * row[x] + b[x] * row[x + 1] + c[x] * row[x + 2]
            out = rgb[y].reshape(-1)[3 * left :]
            for x in range(count):
                out[3 * x] = planes[0, x]
                out[3 * x + 1] = planes[1, x]
                out[3 * x + 2] = planes[2, x]


@numba.njit(cache=True, nogil=True)
def settle_negatives(rgb: Image) -> None:
    """Raise negative values to zero in place, at the cost of the brighter pixels around them.

    The colour matrix makes negatives at the sun's edge. Cutting them off would add energy.
    """
    height, width = rgb.shape[:2]
    for y in range(height):
        row = rgb[y].reshape(-1)
        for index in np.flatnonzero(row < 0):
            x, channel = divmod(index, 3)
            debt, row[index] = -row[index], 0
            for reach in (1, 3):
                rows = range(max(y - reach, 0), min(y + reach + 1, height))
                columns = range(max(x - reach, 0), min(x + reach + 1, width))
                available = 0.0
                for v in rows:
                    for u in columns:
                        available += max(rgb[v, u, channel], 0)
                # Far neighbours pay only what near ones cannot, and nobody pays more than half.
                paid = min(debt, available / 2)
                if paid > 0:
                    kept = 1 - paid / available
                    for v in rows:
                        for u in columns:
                            if rgb[v, u, channel] > 0:
                                rgb[v, u, channel] *= kept
                debt -= paid
                if debt <= 0:
                    break
