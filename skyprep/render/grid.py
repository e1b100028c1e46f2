"""The grid on which light is solved. It reaches the horizon, in cells that grow with distance.

Its columns run towards the sun, so that every shadow stays in its row. Its levels follow the
curve of the Earth, and crowd where there is cloud.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.render.field import CURVATURE, Field, probe
from skyprep.render.lanes import WIDTH, Lanes, least, load, mix, most, saturate, spread, store
from skyprep.render.layer import Layer
from skyprep.support.arrays import Floats, Image, Mask
from skyprep.support.kernels import inlined, kernel
from skyprep.support.threads import run_in_threads

_KNEE_KM = 10.0  # half of the cells along an axis lie within about this distance
_REACH = 0.975  # 390 km: cirrus sets at 350
_LOOKUP_KM = 0.005
_CLUMP_KM = 0.5


class Grid(NamedTuple):
    edges: Floats
    """Of the columns, and of the rows: km from the eye."""
    heights: Floats
    """The levels' edges."""
    level_at: Image
    """The level, counted from the middle of the first, at each multiple of `_LOOKUP_KM`."""
    sunward: tuple[float, float]
    """East and north."""


def grid_for(layers: Sequence[Layer], sun: Direction, cells: int, fineness: float) -> Grid:
    """`cells` is the number across, and `fineness` scales the number of levels."""
    squeezed = np.linspace(-_REACH, _REACH, cells + 1)
    heights = _levels(layers, fineness)
    lookups = np.arange(0, heights[-1], _LOOKUP_KM)
    level_at = np.interp(lookups, middles(heights), np.arange(len(heights) - 1))
    return Grid(
        _KNEE_KM * squeezed / (1 - abs(squeezed)),
        heights,
        np.minimum(level_at, len(heights) - 2.001).astype(np.float32),
        (np.sin(np.radians(sun.azimuth)), np.cos(np.radians(sun.azimuth))),
    )


def middles(edges: Floats) -> Floats:
    return (edges[1:] + edges[:-1]) / 2


def _levels(layers: Sequence[Layer], fineness: float) -> Floats:
    spans, cuts = [], [0.0]
    for layer in layers:
        (low, high), step = layer.span, np.ptp(layer.span) / max(layer.levels * fineness, 1)
        # A thin clear level on each side keeps a layer's light from being smeared over a gap.
        spans.append((low - step, high + step, step))
        cuts += [max(low - step, 0), low, high, high + step]
    heights = [np.zeros(1)]
    for low, high in pairwise(np.unique(cuts)):
        steps = [span[2] for span in spans if span[0] < (low + high) / 2 < span[1]]
        count = round((high - low) / min(steps, default=(0.4 + 0.6 * low) / fineness))
        heights.append(np.linspace(low, high, max(count, 1) + 1)[1:])
    return np.concatenate(heights)


@inlined
def locate(grid: Grid, east: float, north: float, up: float) -> tuple[float, float, float]:
    """Return the level, column and row of a point, counted from the middle of the first cell."""
    height = (up + (east * east + north * north) * CURVATURE) * (1 / _LOOKUP_KM)
    height = min(max(height, 0.0), len(grid.level_at) - 1.001)
    low = grid.level_at[int(height)]
    level = low + (grid.level_at[int(height) + 1] - low) * (height - int(height))
    along = east * grid.sunward[0] + north * grid.sunward[1]
    across = north * grid.sunward[0] - east * grid.sunward[1]
    return level, _cell(along, len(grid.edges) - 1), _cell(across, len(grid.edges) - 1)


@inlined
def _cell(km: float, cells: int) -> float:
    place = (km / (abs(km) + _KNEE_KM) * (0.5 / _REACH) + 0.5) * cells - 0.5
    return min(max(place, 0.0), cells - 1.001)


@inlined
def cell_width(grid: Grid, km: Lanes) -> Lanes:
    return (km + _KNEE_KM) * (km + _KNEE_KM) * (2 * _REACH / _KNEE_KM / (len(grid.edges) - 1))


@inlined
def trilinear(cells: Image, level: float, column: float, row: float) -> Lanes:
    """Interpolate an array whose last axis holds eight channels."""
    k, i, j = int(level), int(column), int(row)
    at = (k * cells.shape[1] + i) * cells.shape[2] + j
    low = bilinear(cells, at, cells.shape[2], column - i, row - j)
    high = bilinear(
        cells, at + cells.shape[1] * cells.shape[2], cells.shape[2], column - i, row - j
    )
    return mix(low, high, level - k)


@inlined
def bilinear(cells: Image, at: int, stride: int, across: float, along: float) -> Lanes:
    near = mix(load(cells, WIDTH * at), load(cells, WIDTH * (at + 1)), along)
    far = mix(load(cells, WIDTH * (at + stride)), load(cells, WIDTH * (at + stride + 1)), along)
    return mix(near, far, across)


def cloud_extinction(grid: Grid, layers: Sequence[Layer]) -> Image:
    """Return the clouds' transport coefficient, per km: levels × columns × rows."""
    places, widths = middles(grid.edges).astype("f4"), np.diff(grid.edges).astype("f4")
    heights = middles(grid.heights)
    cells = np.zeros((len(heights), len(places), len(places)), np.float32)

    fields = [_filtered(layer.field, widths.min()) for layer in layers]

    def fill(level: int) -> None:
        for layer, field in zip(layers, fields, strict=True):
            if layer.span[0] < heights[level] < layer.span[1]:
                turned = 1 - layer.phase.asymmetry
                arguments = grid.sunward, places, widths, heights[level], turned
                _rasterise(field, *arguments, cells[level])

    run_in_threads(fill, range(len(heights)))
    return cells


def _filtered(field: Field, km: float) -> Field:
    """Noise leaves out what is finer than a cell by itself, but voxels must be blurred."""
    if not field.voxels.size:
        return field
    from scipy.ndimage import gaussian_filter  # slow to import

    widths = 0.4 * km * field.form["voxels_per_km"][0, :2]
    return field._replace(voxels=gaussian_filter(field.voxels, widths, axes=(0, 1)))


@kernel()
def _rasterise(
    field: Field,
    sunward: tuple[float, float],
    places: Image,
    widths: Image,
    height: float,
    turned: float,
    cells: Image,
) -> None:
    for column in range(len(places)):
        along = spread(places[column])
        for row in range(0, len(places), WIDTH):
            across, width = load(places, row), most(load(widths, row), widths[column])
            east = along * sunward[0] - across * sunward[1]
            north = along * sunward[1] + across * sunward[0]
            up = height - (east * east + north * north) * CURVATURE
            _, fill, extinction = probe(field, east, north, up, width * 0.5)
            fill, extinction = saturate(fill) * saturate(fill), extinction * turned
            if not field.voxels.size:
                # Light slips between the clumps of a large cell that is only partly full.
                extinction = extinction / (
                    1 + (1 - fill) * extinction * least(width, _CLUMP_KM) / 2
                )
            at = column * len(places) + row
            store(cells, at, load(cells, at) + fill * extinction)


def sun_transmittance(grid: Grid, extinction: Image, sun: Direction) -> Image:
    """Return the share of the sun's beam that the clouds let reach each cell, on average."""
    depths = np.zeros_like(extinction)
    cloudy, angle = extinction.max(axis=2) > 0, np.radians(sun.elevation)

    def shade(level: int) -> None:
        chords = np.empty(extinction.shape[1], np.float32)
        geometry = grid.edges, grid.heights, np.cos(angle), np.sin(angle)
        _towards_sun(*geometry, extinction, cloudy, level, depths[level], chords)
        own = extinction[level] * chords[:, None] + np.float32(1e-6)
        depths[level] = np.exp(-np.minimum(depths[level], 40)) * -np.expm1(-own) / own

    run_in_threads(shade, range(len(extinction)))
    return depths


@kernel()
def _towards_sun(
    edges: Floats,
    heights: Floats,
    run: float,
    rise: float,
    extinction: Image,
    cloudy: Mask,
    start: int,
    depths: Image,
    chords: Image,
) -> None:
    """Walk from each cell of a level to the sun, for its own chord and the depth beyond."""
    levels, columns, rows = extinction.shape
    for first in range(columns):
        level, column, total = start, first, depths[first]
        x, height = (edges[first] + edges[first + 1]) / 2, (heights[start] + heights[start + 1]) / 2
        while 0 <= level < levels and column < columns:
            slope = rise + 2 * CURVATURE * x * run
            sideways = (edges[column + 1] - x) / max(run, 1e-9)
            upwards = abs(heights[level + (slope > 0)] - height) / max(abs(slope), 1e-9)
            length = min(sideways, upwards)
            if level == start and column == first:
                chords[first] = 2 * length
            elif cloudy[level, column]:
                cells, km = extinction[level, column], np.float32(length)
                for row in range(rows):
                    total[row] += cells[row] * km
            x, height = x + length * run, height + length * slope
            if sideways < upwards:
                column += 1
            else:
                level += 1 if slope > 0 else -1
