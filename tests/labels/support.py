"""Skies for the label tests."""

from functools import cache

import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Stereographic
from skyprep.radiance_map import Sky
from skyprep.simulate.sky import analytic_sky

DOME = Stereographic(256)
SUN = Direction(120, 35)


@cache
def _simulated(grid, sun, cover, aerosol, seed, draw_sun):
    return analytic_sky(grid, sun, cover=cover, aerosol=aerosol, seed=seed, draw_sun=draw_sun)


def unlabelled(grid=DOME, sun=SUN, *, cover=0.0, aerosol=0.1, seed=0, draw_sun=True, gain=1.0):
    """Return a simulated sky as a stock file would come: with nothing known but its pixels."""
    pixels = _simulated(grid, sun, cover, aerosol, seed, draw_sun).pixels
    return Sky(pixels * np.float32(gain), grid)


def flat_overcast(grid, lux=12_000):
    """Return the pixels of the CIE overcast sky, slightly blue and mottled, with dark ground."""
    east, north, up = np.moveaxis(grid.directions(), -1, 0)
    zenith = lux / 10_000 * 9 / (7 * np.pi)
    mottling = 1 + 0.03 * np.sin(17 * east) * np.sin(13 * north)
    brightness = zenith * np.where(up > 0, (1 + 2 * up) / 3 * mottling, 0.1)
    return np.float32(brightness[..., None] * [0.95, 1, 1.1])


def block(grid, azimuths, top):
    """Return the pixels of a wall that stands between two azimuths, up to an elevation."""
    east, north, up = np.moveaxis(grid.directions(), -1, 0)
    azimuth = np.degrees(np.arctan2(east, north))
    between = (azimuth - azimuths[0]) % 360 < (azimuths[1] - azimuths[0]) % 360
    return between & (up < np.sin(np.radians(top))) & grid.covered()
