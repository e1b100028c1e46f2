"""The exact solid angle that each pixel of one projection shares with each pixel of another."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyprep.geometry.projections import Dome, LatLong, Projection, Radial
from skyprep.geometry.resample.outlines import Outlines, Points, trace_outlines
from skyprep.geometry.solid_angles import Measure, edge_integral, measure_of
from skyprep.support.arrays import Floats
from skyprep.support.kernels import inlined, kernel

_NOISE = 1e-10  # overlaps below this share of a pixel come from rounding on a shared edge
LONGEST_SIDE = 1 << 16

# Pixels as rows of (y, x).
Places = NDArray[np.uint16]


class Overlaps(NamedTuple):
    """Sparse rows: pixel k meets others[starts[k] : starts[k + 1]], in these solid angles."""

    starts: NDArray[np.int64]
    others: Places
    angles: NDArray[np.float32]


def can_trace(traced: Projection, grid: Projection) -> bool:
    """Return whether `overlaps` takes the pair in this order. One order always works.

    A dome must be the grid, as only the grid cuts pixels at the rim; a lat-long must be traced,
    as its plane has a seam and poles.
    """
    return isinstance(grid, Dome) or isinstance(traced, LatLong) or type(traced) is type(grid)


def overlaps(
    traced: Projection, rows: slice, columns: int, grid: Projection, turn_deg: float
) -> Overlaps:
    """Return what a band's first columns share with `grid`, once turned by `turn_deg`."""
    if not isinstance(grid, Radial):
        return _between_latlongs(traced, rows, columns, grid, turn_deg)
    centre_x, centre_y, radius = grid.circle
    if isinstance(traced, LatLong):
        lowest = np.arccos(grid.axes[2, 2]) + grid.angle_at(np.array(grid.reach))
        if rows.start * 2 * np.pi / traced.width > lowest:
            nothing = np.zeros((rows.stop - rows.start) * columns + 1, np.int64)
            return Overlaps(nothing, np.empty((0, 2), np.uint16), np.empty(0, np.float32))
    outlines = trace_outlines(traced, rows, columns, grid, turn_deg)
    plane = (measure_of(grid), complex(centre_x, centre_y), 1 / radius)
    found = _cut_outlines(outlines, *grid.shape, plane)
    if not isinstance(grid, Dome):
        found.angles[~grid.covered()[*found.others.T]] = 0
    return found


def _between_latlongs(
    traced: Projection, rows: slice, columns: int, grid: Projection, turn_deg: float
) -> Overlaps:
    from scipy import sparse

    def shared(edges: Floats, cells: int) -> tuple[NDArray, NDArray, Floats, Floats]:
        """Cut [0, 1] pieces at the cell borders: piece, cell, and each part's middle and length."""
        borders = np.arange(math.ceil(edges[0] * cells), math.floor(edges[-1] * cells) + 1) / cells
        cuts = np.union1d(edges, borders)
        real = np.diff(cuts) > 1e-13
        middle, length = (cuts[:-1] + cuts[1:])[real] / 2, np.diff(cuts)[real]
        return np.searchsorted(edges, middle) - 1, np.floor(middle * cells) % cells, middle, length

    row_edges = np.arange(rows.start, rows.stop + 1) / traced.shape[0]
    piece, cell, middle, length = shared(row_edges, grid.shape[0])
    heights = 2 * np.sin(np.pi * middle) * np.sin(np.pi * length / 2)
    down = sparse.csr_array((heights, (piece, cell)), (len(row_edges) - 1, grid.shape[0]))
    column_edges = np.arange(columns + 1) / traced.width + turn_deg % 360 / 360
    piece, cell, _, length = shared(column_edges, grid.width)
    across = sparse.csr_array((2 * np.pi * length, (piece, cell)), (columns, grid.width))
    both = sparse.kron(down, across, "coo").tocsr()
    others = np.stack(np.divmod(both.indices, grid.width), 1).astype(np.uint16)
    return Overlaps(both.indptr.astype(np.int64), others, both.data.astype(np.float32))


@inlined
def _split(
    work: Points, whole: int, count: int, low: int, high: int, at: float, by_row: bool
) -> tuple[int, int]:
    """Clip the polygon in work[whole] at a grid line, and return both parts' corner counts.

    This is one stage of Sutherland and Hodgman (1974), keeping both sides.
    """
    lows = highs = 0
    previous = work[whole, count - 1]
    was = (previous.imag if by_row else previous.real) - at
    for n in range(count):
        point = work[whole, n]
        side = (point.imag if by_row else point.real) - at
        if (side < 0) != (was < 0):
            t = was / (was - side)
            x = previous.real + t * (point.real - previous.real) if by_row else at
            y = at if by_row else previous.imag + t * (point.imag - previous.imag)
            work[low, lows] = work[high, highs] = complex(x, y)
            lows, highs = lows + 1, highs + 1
        work[low, lows] = work[high, highs] = point
        lows, highs = lows + (side < 0), highs + (side >= 0)
        previous, was = point, side
    return lows, highs


@inlined
def _extent(work: Points, slot: int, count: int, by_row: bool) -> tuple[float, float]:
    least, most = np.inf, -np.inf
    for n in range(count):
        along = work[slot, n].imag if by_row else work[slot, n].real
        least, most = min(least, along), max(most, along)
    return least, most


@inlined
def _solid_angle(
    work: Points, slot: int, count: int, plane: tuple[Measure, complex, float]
) -> float:
    measure, centre, scale = plane
    total = 0.0
    previous = work[slot, count - 1]
    for n in range(count):
        start, step = previous - centre, work[slot, n] - previous
        u, v, du, dv = start.real * scale, start.imag * scale, step.real * scale, step.imag * scale
        total += edge_integral(measure, u, v, du, dv)
        previous = work[slot, n]
    return abs(total)


@inlined
def _gather_outline(outlines: Outlines, row: int, column: int, work: Points) -> int:
    """Put one pixel's outline into work[0], and return its number of points."""
    corners, across, down = outlines.corners, outlines.across, outlines.down
    columns = corners.shape[1] - 1
    top, left = row * columns + column, row * (columns + 1) + column
    count = 0
    for side in range(4):
        work[0, count] = corners[row + side // 2, column + (0 < side < 3)]
        count += 1
        if side % 2 == 0:
            edge = top + columns * (side // 2)
            first, stop = across.starts[edge], across.starts[edge + 1]
        else:
            edge = left + (side == 1)
            first, stop = down.starts[edge], down.starts[edge + 1]
        for n in range(stop - first):
            at = first + n if side < 2 else stop - 1 - n
            work[0, count] = down.points[at] if side % 2 else across.points[at]
            count += 1
    return count


@kernel()
def _cut_into(
    outlines: Outlines,
    height: int,
    width: int,
    plane: tuple[Measure, complex, float],
    work: Points,
    found: Overlaps,
) -> int:
    """Slice each outline into rows, then cells. Return the overlaps' number, stored or not."""
    rows, columns = outlines.wanted.shape
    starts, others, angles = found
    total = 0
    for pixel in range(rows * columns):
        starts[pixel] = total
        row, column = divmod(pixel, columns)
        if not outlines.wanted[row, column]:
            continue
        rest, left_over = 0, _gather_outline(outlines, row, column, work)
        top, bottom = _extent(work, 0, left_over, True)
        noise = _NOISE * (min(bottom - top, 1.0) * plane[2]) ** 2
        last_y = math.floor(bottom)
        for y in range(max(math.floor(top), -1), min(last_y + 1, height)):
            strip, count = rest, left_over
            if y < last_y:
                count, left_over = _split(work, rest, left_over, 2, 1 - rest, y + 1.0, True)
                strip, rest = 2, 1 - rest
            if y < 0 or count < 3:
                continue
            left, right = _extent(work, strip, count, False)
            last_x = math.floor(right)
            for x in range(max(math.floor(left), -1), min(last_x + 1, width)):
                cell, corners = strip, count
                if x < last_x:
                    spare = 4 if strip == 3 else 3
                    corners, count = _split(work, strip, count, 5, spare, x + 1.0, False)
                    cell, strip = 5, spare
                if x < 0 or corners < 3:
                    continue
                angle = _solid_angle(work, cell, corners, plane)
                if angle > noise:
                    if total < len(angles):
                        others[total, 0], others[total, 1], angles[total] = y, x, angle
                    total += 1
    starts[-1] = total
    return total


def _cut_outlines(
    outlines: Outlines, height: int, width: int, plane: tuple[Measure, complex, float]
) -> Overlaps:
    longest = sum(np.diff(edges.starts).max() for edges in (outlines.across, outlines.down))
    work = np.empty((6, 8 * longest + 64), np.complex128)
    starts = np.empty(outlines.wanted.size + 1, np.int64)
    room = 16 * outlines.wanted.size + height * width // 4  # untouched pages cost nothing
    while True:
        found = Overlaps(starts, np.empty((room, 2), np.uint16), np.empty(room, np.float32))
        total = _cut_into(outlines, height, width, plane, work, found)
        if total <= room:
            return Overlaps(starts, found.others[:total].copy(), found.angles[:total].copy())
        room = total
