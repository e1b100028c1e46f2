"""How much of each constituent lies along a straight ray over a round Earth."""

from functools import cache

import numpy as np

from skyprep.render.air.medium import EARTH_RADIUS_KM, TOP_KM, amounts_per_km
from skyprep.support.arrays import Floats

_HEIGHTS, _ANGLES, _STEPS = 48, 128, 32
_SUN_RADIUS = 0.00465


def distance_to(height_km: Floats, up: Floats) -> Floats:
    """Return how far a ray from the ground, at this sine of elevation, runs to reach a height."""
    rise, lift = EARTH_RADIUS_KM * up, height_km * (2 * EARTH_RADIUS_KM + height_km)
    return lift / np.maximum(np.sqrt(rise**2 + lift) + rise, 1e-9)


def columns_between(closest_km: Floats, start_km: Floats, end_km: Floats, steps: int = 3) -> Floats:
    """Return the vertical columns' worth of each constituent on a stretch of a line.

    The line passes `closest_km` from the Earth's centre, and distances count from that point.
    """
    nodes, weights = np.polynomial.legendre.leggauss(steps)
    half = (end_km - start_km)[..., None] / 2
    radius = np.hypot(closest_km[..., None], start_km[..., None] + half * (nodes + 1))
    return weights @ amounts_per_km(np.maximum(radius - EARTH_RADIUS_KM, 0)) * half


def towards_sun(height_km: Floats, sun_up: Floats) -> tuple[Floats, Floats]:
    """Return the columns between a point and the sun, and the share of the disc that it sees."""
    height = np.clip(height_km, 0, TOP_KM).astype(np.float32)
    horizon = _horizon(height)
    above = np.asarray(sun_up, np.float32) - horizon
    risen = np.clip(0.5 + above / (2 * _SUN_RADIUS), 0, 1)
    row = np.sqrt(height / TOP_KM) * (_HEIGHTS - 1)
    column = np.sqrt(np.clip(above / (1 - horizon), 0, 1)) * (_ANGLES - 1)
    top, left = np.minimum(np.floor(row), _HEIGHTS - 2), np.minimum(np.floor(column), _ANGLES - 2)
    cells = _log_columns().take((top * _ANGLES + left).astype(np.intp), axis=-1)
    down, across = row - top, column - left
    logs = cells[0] + across * cells[1] + down * (cells[2] + across * cells[3])
    return np.moveaxis(np.exp(logs), 0, -1), risen**2 * (3 - 2 * risen)


def _horizon(height_km: Floats) -> Floats:
    return -np.sqrt(height_km * (2 * EARTH_RADIUS_KM + height_km)) / (EARTH_RADIUS_KM + height_km)


@cache
def _log_columns() -> Floats:
    """Return the four terms of bilinear interpolation × constituents × cells."""
    height = TOP_KM * np.linspace(0, 1, _HEIGHTS)[:, None] ** 2
    horizon = _horizon(height)
    up = horizon + (1 - horizon) * np.linspace(0, 1, _ANGLES) ** 2
    radius = EARTH_RADIUS_KM + height
    closest = radius * np.sqrt(np.maximum(1 - up**2, 0))
    leaves = np.sqrt((EARTH_RADIUS_KM + TOP_KM + 1) ** 2 - closest**2)
    logs = np.log(columns_between(closest, radius * up, leaves, _STEPS) + 1e-6)
    across = np.diff(logs, axis=1, append=0)
    terms = [logs, across, np.diff(logs, axis=0, append=0), np.diff(across, axis=0, append=0)]
    return np.ascontiguousarray(np.reshape(terms, (4, -1, 4)).transpose(0, 2, 1), np.float32)
