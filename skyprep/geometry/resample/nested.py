"""Moving between grids whose pixels nest: shrinking by whole factors, and doubling."""

from functools import lru_cache

import numpy as np

from skyprep.geometry.projections import LatLong, Projection
from skyprep.support.arrays import Floats, Image, Mask
from skyprep.support.kernels import inlined, kernel
from skyprep.support.threads import run_in_threads


def shrink(pixels: Image, source: Projection, factor: int) -> Image:
    """Return the solid-angle-weighted mean of each block of factor × factor pixels."""
    height, width = source.shape
    result = np.empty((height // factor, width // factor, pixels.shape[2]), np.float32)

    def band(rows: slice) -> None:
        angles = _band_angles(source, rows.start, rows.stop)
        _block_means(pixels[rows], angles, result[rows.start // factor : rows.stop // factor])

    run_in_threads(band, source.bands(multiple=factor))
    return result


@lru_cache(maxsize=16)  # 2 MB each at most: every sky of a pyramid goes through the same levels
def _band_angles(grid: Projection, top: int, bottom: int) -> Floats:
    return np.ascontiguousarray(grid.solid_angles(slice(top, bottom)))


def double(pixels: Image, source: Projection) -> Image:
    """Split each pixel into four along limited slopes: smooth, same mean, never negative."""
    target = source.doubled()
    result = np.empty((*target.shape, pixels.shape[2]), np.float32)
    covered, wraps = source.covered(), isinstance(source, LatLong)

    def band(rows: slice) -> None:
        parents = slice(rows.start // 2, rows.stop // 2)
        _split_along_slopes(pixels, covered, wraps, parents.start, result[rows])
        keep_means(result[rows], pixels[parents], target.solid_angles(rows))

    run_in_threads(band, target.bands())
    return result


@kernel()
def keep_means(children: Image, parents: Image, angles: Floats) -> None:
    """Scale each 2×2 block of `children` in place to its parent's mean. `angles` are theirs."""
    for y in range(0, len(children), 2):
        for x in range(0, children.shape[1], 2):
            a, b, c, d = angles[y, x], angles[y, x + 1], angles[y + 1, x], angles[y + 1, x + 1]
            for channel in range(children.shape[2]):
                energy = a * children[y, x, channel] + b * children[y, x + 1, channel]
                energy += c * children[y + 1, x, channel] + d * children[y + 1, x + 1, channel]
                parent = parents[y // 2, x // 2, channel]
                gain = parent * (a + b + c + d) / energy
                for row in range(y, y + 2):
                    for column in range(x, x + 2):
                        value = children[row, column, channel] * gain if energy > 0 else parent
                        children[row, column, channel] = value if angles[row, column] > 0 else 0


@kernel()
def _block_means(pixels: Image, angles: Floats, result: Image) -> None:
    rows, columns, channels = result.shape
    factor = pixels.shape[1] // columns
    for row in range(rows):
        # Three channels at a time keeps the sums in registers; unsigned indices skip a wrap check.
        for first in range(0, channels, 3):
            c0, c1 = np.uint64(first), np.uint64(min(first + 1, channels - 1))
            c2 = np.uint64(min(first + 2, channels - 1))
            for column in range(columns):
                area = sum0 = sum1 = sum2 = 0.0
                for down in range(factor):
                    for across in range(factor):
                        y, x = np.uint64(row * factor + down), np.uint64(column * factor + across)
                        angle = angles[y, x]
                        if angle > 0:
                            area += angle
                            sum0 += angle * pixels[y, x, c0]
                            sum1 += angle * pixels[y, x, c1]
                            sum2 += angle * pixels[y, x, c2]
                scale, mean = 1 / max(area, 1e-300), result[row, column]
                mean[c0], mean[c1], mean[c2] = sum0 * scale, sum1 * scale, sum2 * scale


@inlined
def _limited_slope(before: float, value: float, after: float) -> float:
    """The monotonised central limiter (van Leer 1977): 0 at a peak, so that a sun cannot ring."""
    rise, onward = value - before, after - value
    steepest = min(2 * abs(rise), 2 * abs(onward), abs(rise + onward) / 2)
    return np.sign(rise) * steepest if rise * onward > 0 else 0.0


@kernel()
def _split_along_slopes(pixels: Image, covered: Mask, wraps: bool, top: int, out: Image) -> None:
    height, width, channels = pixels.shape
    for y in range(top, top + len(out) // 2):
        for x in range(width):
            left, right = (x - 1) % width, (x + 1) % width
            left = left if (wraps or x > 0) and covered[y, left] else x
            right = right if (wraps or x < width - 1) and covered[y, right] else x
            above = y - 1 if y > 0 and covered[y - 1, x] else y
            below = y + 1 if y < height - 1 and covered[y + 1, x] else y
            above_x = below_x = x
            if wraps:
                # A pole's neighbour lies opposite; and ground must not shade into sky.
                above_x = (x + width // 2) % width if y == 0 else x
                below_x = (x + width // 2) % width if y == height - 1 else x
                if abs(2 * y + 1 - height) <= 1:
                    above, above_x = y, x
            for c in range(channels):
                value = pixels[y, x, c]
                across = _limited_slope(pixels[y, left, c], value, pixels[y, right, c])
                down = _limited_slope(pixels[above, above_x, c], value, pixels[below, below_x, c])
                for j in range(2):
                    for i in range(2):
                        child = value + ((2 * i - 1) * across + (2 * j - 1) * down) / 4
                        out[2 * (y - top) + j, 2 * x + i, c] = max(child, 0)
