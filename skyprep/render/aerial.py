"""Aerial perspective: the air's light between the eye and any point, with the clouds' shadows."""

from typing import NamedTuple

import cv2
import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.render.air.model import Air
from skyprep.render.field import CURVATURE
from skyprep.render.grid import bilinear, locate, trilinear
from skyprep.render.lanes import WIDTH, Lanes, load, most, spread, store, where
from skyprep.render.light import BEAM, Light
from skyprep.support.arrays import Floats, Image
from skyprep.support.kernels import inlined, kernel
from skyprep.support.threads import run_in_threads

# Cuts lie at the same heights on every ray, so that sampling leaves no rings, until rays are
# about as level as `_GRAZING`.
_NEAR_KM, _FAR_KM, _GRAZING = 0.35, 18.0, 0.04
_HORIZON_BLUR_DEG, _USUAL_CLOUD_KM = 2.0, 3.0
_SAMPLES = 3  # of the shadows, in a segment
_LANE = np.arange(WIDTH, dtype=np.float32)


class Aerial(NamedTuple):
    """By elevation, azimuth from the sun's, and distance. The last distance is space."""

    radiance: Image
    """RGB; and from 4, RGB that is still to be multiplied by the aureole."""
    transmittance: Image
    """By elevation and distance."""
    even_sky: Image
    """The even radiance that would light clouds as the clear sky does."""
    sun_azimuth: float


def aerial_table(air: Air, sun: Direction, light: Light | None, size: tuple[int, ...]) -> Aerial:
    """`size` counts elevations, the clear air's azimuths, the shadows' azimuths, and cuts."""
    rows, terms, columns, edges = size
    elevations = np.linspace(0, 1, rows) ** 2 * np.pi / 2
    km = _NEAR_KM * np.expm1(np.linspace(0, np.log1p(_FAR_KM / _NEAR_KM), edges - 1))
    azimuths = np.linspace(0, np.pi, terms)
    cuts = np.append(km, np.inf) / np.hypot(np.sin(elevations), _GRAZING)[:, None]
    paths = air.paths(sun.vector[2], np.sin(elevations), azimuths, cuts)

    turns, orders = np.linspace(0, 2 * np.pi, columns + 1), np.arange(terms)
    cosine_series = np.cos(np.outer(turns, orders)) @ np.linalg.inv(
        np.cos(np.outer(azimuths, orders))
    )
    radiance = np.zeros((rows, columns + 1, edges, WIDTH), np.float32)
    bathed, transmittance = np.zeros((2, rows, edges, WIDTH), np.float32)
    bathed[:, 1:, :3], transmittance[..., :3] = paths.bathed, paths.transmittance
    bearings = turns + np.radians(sun.azimuth)

    def fill(row: int) -> None:
        segments = np.zeros((terms, edges, WIDTH), np.float32)
        segments[:, 1:, :3], segments[:, 1:, 4:7] = paths.smooth[row], paths.peaked[row]
        _combine(cosine_series.astype("f4"), segments, radiance[row])
        if light:
            _shadow(light, elevations[row], bearings, cuts[row, :-1], bathed[row], radiance[row])
            blur = columns / 360 * (0.5 + _HORIZON_BLUR_DEG / (1 + np.degrees(elevations[row]) / 2))
            radiance[row] = _blurred(radiance[row], blur)
        _sum_outwards(radiance[row])

    run_in_threads(fill, range(rows))
    even_sky = np.zeros(WIDTH, np.float32)
    even_sky[:3] = air.skylight(_USUAL_CLOUD_KM, sun.vector[2]) / np.pi
    return Aerial(radiance, transmittance, even_sky, np.radians(sun.azimuth))


def _blurred(ring: Image, columns: float) -> Image:
    """Near the horizon the segments are long, and their shadows would show as streaks."""
    reach = int(3 * columns) + 1
    wrapped = ring.reshape(len(ring), -1)[np.arange(-reach, len(ring) + reach) % (len(ring) - 1)]
    blurred = cv2.GaussianBlur(wrapped, (1, 2 * reach + 1), 0, sigmaY=columns)
    return np.asarray(blurred, np.float32)[reach:-reach].reshape(ring.shape)


@kernel()
def _combine(weights: Image, segments: Image, radiance: Image) -> None:
    edges = segments.shape[1]
    for column in range(len(weights)):
        for edge in range(edges):
            total = spread(0)
            for term in range(len(segments)):
                total += load(segments, (term * edges + edge) * WIDTH) * weights[column, term]
            store(radiance, (column * edges + edge) * WIDTH, total)


@kernel()
def _sum_outwards(radiance: Image) -> None:
    for column in range(len(radiance)):
        segments, total = radiance[column], spread(0)
        for at in range(0, segments.size, WIDTH):
            total += load(segments, at)
            store(segments, at, total)


@kernel()
def _shadow(
    light: Light, elevation: float, bearings: Floats, km: Floats, bathed: Image, radiance: Image
) -> None:
    """Dim each segment's sunlight, and trade the clear sky's diffuse light for the cloudy one's."""
    up, level_run, columns = np.sin(elevation), np.cos(elevation), light.clear.shape[1]
    smooth = load(_LANE, 0) < 3.5
    for bearing in range(len(bearings)):
        east, north = level_run * np.sin(bearings[bearing]), level_run * np.cos(bearings[bearing])
        for edge in range(1, len(km)):
            start = km[edge - 1]
            if start * (up + start * level_run**2 * CURVATURE) > light.grid.heights[-1]:
                break
            cloudy, sharp = spread(0), 0.0
            level, column = 0.0, 0.0
            for sample in range(_SAMPLES):
                t = start + (km[edge] - start) * (sample + 0.5) / _SAMPLES
                k, i, j = locate(light.grid, east * t, north * t, up * t)
                cell = trilinear(light.cells, k, i, j)
                cloudy, sharp = cloudy + cell * (1 / _SAMPLES), sharp + cell[BEAM] ** 3 / _SAMPLES
                level, column = level + k / _SAMPLES, column + i / _SAMPLES
            at = int(level) * columns + int(column)
            clear = bilinear(light.clear, at, columns, level - int(level), column - int(column))
            at = (bearing * len(bathed) + edge) * WIDTH
            lit = load(radiance, at) * where(smooth, cloudy[BEAM], sharp)
            traded = (cloudy - clear * cloudy[BEAM]) * load(bathed, edge * WIDTH)
            store(radiance, at, lit + most(traded, most(lit, 0) * -0.9))


@inlined
def bearing_of(aerial: Aerial, east: float, north: float, up: float) -> tuple[float, float]:
    """Return a direction's row and column."""
    rows, columns = aerial.radiance.shape[:2]
    elevation = np.arctan2(up, np.sqrt(east * east + north * north))
    turn = (np.arctan2(east, north) - aerial.sun_azimuth) / (2 * np.pi)
    row = min(np.sqrt(elevation * (2 / np.pi)), 0.99999) * (rows - 1)
    return row, min(turn - np.floor(turn), 0.999999) * (columns - 1)


@inlined
def air_before(
    aerial: Aerial, row: float, column: float, up: float, km: float
) -> tuple[Lanes, Lanes]:
    """Return the radiance and the transmittance of the air up to a distance, which may be inf."""
    edges = aerial.radiance.shape[2]
    edge, km = edges - 1.000001, km * np.sqrt(up * up + _GRAZING**2)
    if km < _FAR_KM:
        edge = np.log(1 + km / _NEAR_KM) * ((edges - 2) / np.log1p(_FAR_KM / _NEAR_KM))
    at = int(row) * edges + int(edge)
    transmittance = bilinear(aerial.transmittance, at, edges, row - int(row), edge - int(edge))
    return trilinear(aerial.radiance, row, column, edge), transmittance
