"""A dome too large to hold: tiles are made when they are read, and forgotten after use."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np
from numba import njit

from skymodel.synthesis.latlong import Quadrant
from skyprep.arrays import Image, Mask
from skyprep.geometry.overlaps import Overlaps, overlaps
from skyprep.geometry.projections import Dome, LatLong, Projection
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
        """Yield these bands of sky on a grid about as fine as this one, with the energy kept."""
        if target == self.grid:
            for rows in bands:
                pixels = self.window(range(rows.start, rows.stop), range(target.width))
                yield pixels * target.covered(rows)[..., None]
            return

        turns = 4 if isinstance(target, LatLong) and target.width % 4 == 0 else 1
        traced = Quadrant(target.width // 4) if turns == 4 else target

        def trace(rows: slice) -> tuple[Overlaps, Indices, Indices, Mask]:
            found = overlaps(traced, rows, self.grid, 0.0)
            needed = np.zeros(self.across**2, bool)
            shift = self.side.bit_length() - 1
            return found, *_locate(found.others, turns, self.grid.width, shift, needed), needed

        for found, tiles, offsets, needed in in_threads(trace, bands):
            offsets += self._load(np.flatnonzero(needed).tolist())[tiles]
            order = np.arange(len(found.starts) - 1, dtype=np.uint32)
            means = np.empty((turns, len(order), 3), np.float32)
            areas = np.empty(len(order), np.float32)
            for others, part in zip(offsets, means, strict=True):
                gather(found._replace(others=others), order, self.pool.reshape(-1, 3), part, areas)
            yield np.hstack([*means.reshape(turns, -1, traced.width, 3)])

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


@njit(cache=True, nogil=True)
def _locate(
    pixels: Indices, turns: int, width: int, shift: int, needed: Mask
) -> tuple[Indices, Indices]:
    """Return each pixel's tile and place in it, after each quarter turn. Mark the tiles needed."""
    tiles = np.empty((turns, len(pixels)), np.uint32)
    offsets, within = np.empty_like(tiles), (1 << shift) - 1
    across = (width + within) >> shift
    for n, pixel in enumerate(pixels):
        y = np.int64(pixel // np.uint32(width))
        x = np.int64(pixel) - y * width
        for turn in range(turns):
            tiles[turn, n] = (y >> shift) * across + (x >> shift)
            offsets[turn, n] = ((y & within) << shift) + (x & within)
            needed[tiles[turn, n]] = True
            x, y = y, width - 1 - x
    return tiles, offsets
