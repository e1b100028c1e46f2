"""A dome too large to hold: tiles are made when they are read, and forgotten after use."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np
from numba import njit

from skyprep.arrays import Floats, Image, Mask
from skyprep.geometry.overlaps import Overlaps, overlaps
from skyprep.geometry.projections import Dome, Projection
from skyprep.geometry.sparse import Indices, gather
from skyprep.threads import in_threads

# A ring of lat-long rows crosses four tiles for each tile of the dome's width, and their halos
# reach as many again in the level below.
_KEPT_PER_TILE_ACROSS = 8


class TiledDome:
    """`make(rows, columns)` gives a tile's pixels. Memory grows with the width, not the area.

    `side` is a power of two. One thread at a time may read.
    """

    def __init__(self, grid: Dome, make: Callable[[range, range], Image], side: int) -> None:
        self.grid, self.make, self.side = grid, make, side
        self.across = -(-grid.width // side)
        capacity = self.across * min(self.across, _KEPT_PER_TILE_ACROSS)
        self.pool = np.empty((capacity, side, side, 3), np.float32)
        self.slots: OrderedDict[int, int] = OrderedDict()

    def window(self, rows: range, columns: range) -> Image:
        """Return any window. Past the image's border, the border's pixels repeat."""
        side, width = self.side, self.grid.width
        top, bottom = max(rows.start, 0), min(rows.stop, width)
        left, right = max(columns.start, 0), min(columns.stop, width)
        pixels = np.empty((bottom - top, right - left, 3), np.float32)
        corners = range(top - top % side, bottom, side), range(left - left % side, right, side)
        for y, x in product(*corners):
            tile = self.pool[self._slot(y // side * self.across + x // side)]
            part = tile[max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
            pixels[max(y - top, 0) :, max(x - left, 0) :][: len(part), : part.shape[1]] = part
        margins = (
            (top - rows.start, rows.stop - bottom),
            (left - columns.start, columns.stop - right),
        )
        return np.pad(pixels, (*margins, (0, 0)), "edge") if np.any(margins) else pixels

    def resampled(self, target: Projection, bands: Iterable[slice]) -> Iterator[Image]:
        """Yield these bands of a grid that is about as fine as this one, with the energy kept."""
        if target == self.grid:
            for rows in bands:
                pixels = self.window(range(rows.start, rows.stop), range(target.width))
                yield pixels * target.covered(rows)[..., None]
            return

        def trace(rows: slice) -> tuple[Overlaps, Indices, Mask]:
            found = overlaps(target, rows, self.grid, 0.0)
            needed = np.zeros(self.across**2, bool)
            shift = self.side.bit_length() - 1
            return found, _locate(found.others, self.grid.width, shift, needed), needed

        for found, tiles, needed in in_threads(trace, bands):
            starts = self._load(np.flatnonzero(needed).tolist())
            in_pool = found._replace(others=found.others + starts[tiles])
            count = len(found.starts) - 1
            means, areas = np.empty((count, 3), np.float32), np.empty(count, np.float32)
            gather(
                in_pool, np.arange(count, dtype=np.uint32), self.pool.reshape(-1, 3), means, areas
            )
            yield means.reshape(-1, target.width, 3)

    def _load(self, tiles: list[int]) -> Indices:
        """Hold these tiles at once, and return where each tile's pixels start in the pool."""
        assert len(tiles) <= len(self.pool), "the band is too tall"
        starts = np.zeros(self.across**2, np.uint32)
        for tile in sorted(tiles, key=lambda tile: tile not in self.slots):
            starts[tile] = self._slot(tile) * self.side**2
        return starts

    def _slot(self, tile: int) -> int:
        if tile not in self.slots:
            rows, columns = (
                range(n * self.side, min((n + 1) * self.side, self.grid.width))
                for n in divmod(tile, self.across)
            )
            pixels = self.make(rows, columns)
            full = len(self.slots) == len(self.pool)
            self.slots[tile] = self.slots.popitem(last=False)[1] if full else len(self.slots)
            self.pool[self.slots[tile], : len(rows), : len(columns)] = pixels
        self.slots.move_to_end(tile)
        return self.slots[tile]


def smooth_rows(band: Image, top: int, dome: Dome) -> None:
    """Blur lat-long rows in place over the width of one pixel of the dome they were drawn from.

    Towards the zenith that is many columns. They would show as steps, which line up into a seam
    on each of the dome's axes, and one of those is the wrap. Each row keeps its energy.
    """
    width = band.shape[1]
    zenith_angles = (top + np.arange(len(band)) + 0.5) * 2 * np.pi / width
    ring_pixels = np.pi * dome.width * dome.radius_at(np.minimum(zenith_angles, np.pi / 2))
    _box_blur(band, width / np.maximum(ring_pixels, 2))


@njit(cache=True, nogil=True)
def _box_blur(band: Image, spans: Floats) -> None:
    """Average each row, which wraps, over a span of columns that need not be whole."""
    width = band.shape[1]
    for y, span in enumerate(spans):
        if span <= 1:
            continue
        reach = int((span - 1) / 2)
        edge = (span - 1) / 2 - reach
        for channel in range(3):
            row = band[y, :, channel]
            wrapped = np.concatenate((row[width - reach - 1 :], row, row[: reach + 1]))
            total = wrapped[1 : 2 * reach + 2].astype(np.float64).sum()
            for x in range(width):
                after = np.float64(wrapped[x + 2 * reach + 2])
                row[x] = max(total + edge * (wrapped[x] + after), 0) / span
                total += after - wrapped[x + 1]


@njit(cache=True, nogil=True)
def _locate(pixels: Indices, width: int, shift: int, needed: Mask) -> Indices:
    """Return each pixel's tile, mark it as needed, and renumber the pixel within that tile."""
    tiles, within = np.empty_like(pixels), (1 << shift) - 1
    across = (width + within) >> shift
    for n, pixel in enumerate(pixels):
        y = np.int64(pixel // np.uint32(width))
        x = np.int64(pixel) - y * width
        tiles[n] = (y >> shift) * across + (x >> shift)
        pixels[n] = ((y & within) << shift) + (x & within)
        needed[tiles[n]] = True
    return tiles
