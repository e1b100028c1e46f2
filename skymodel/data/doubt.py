"""What stands in for the labels that cannot be trusted, so that no network ever reads those.

A level or a sun's energy comes from the daylight model. An unknown sun is drawn afresh each time
its sky is shown, which ties the sky to no direction and to no elevation.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from skymodel.training_skies import STAND_IN_ELEVATIONS
from skyprep import (
    OVERCAST_FROM,
    WHITE_LUMINANCE,
    Direction,
    Entry,
    Pyramid,
    anchor_gain,
    illuminance,
    luminance,
    mean_skylight,
    median_skylight,
)
from skyprep.support.arrays import Floats

USUAL_STAND_IN = Direction(180.0, sum(STAND_IN_ELEVATIONS) / 2)
# Ninety degrees apart, they cancel each other's pull on a fitted shape, also as the sun rises.
STAND_INS_ALL_ROUND = tuple(Direction(90.0 * at, 25.0 + 30 * (at % 2)) for at in range(4))
_METERED_WIDTH = 32


def teaches_level(entry: Entry) -> bool:
    """Even a measured level says nothing without the sun that it was measured under."""
    return entry.level_trusted and entry.sun_direction_trusted


def teaches_sun_energy(entry: Entry) -> bool:
    """An assumed level scales the sun too, unless cloud leaves none of it."""
    return entry.sun_energy_trusted and (teaches_level(entry) or not entry.sun)


def suits_any_sun(entry: Entry) -> bool:
    """Open sky shows where its sun is, so a stand-in would contradict it."""
    return entry.weather == "overcast" or entry.cloud_cover >= OVERCAST_FROM


def gain_under(sun: Direction, entry: Entry) -> float:
    """Return the factor on a sky's level when `sun` takes the place of the entry's own."""
    if sun.elevation == entry.sun_elevation:
        return 1.0
    cover = entry.cloud_cover
    return (
        illuminance(sun.elevation, cover).diffuse / illuminance(entry.sun_elevation, cover).diffuse
    )


def with_stand_ins(pyramid: Pyramid, index: int) -> Entry:
    """Return a sky's entry with nothing left of what is in doubt, but the marks that say so."""
    entry = pyramid.catalogue[index]
    if not entry.sun_direction_trusted:
        azimuth, elevation = USUAL_STAND_IN.azimuth, USUAL_STAND_IN.elevation
        entry = replace(entry, sun_azimuth=azimuth, sun_elevation=elevation)
    if not teaches_level(entry):
        entry = replace(entry, anchor_gain=_modelled_gain(pyramid, index, entry), scale="relative")
    return entry if entry.sun_energy_trusted else _with_modelled_sun(entry)


def _with_modelled_sun(entry: Entry) -> Entry:
    """Give a clear sky's beam, or under overcast the little that usually gets through."""
    if not entry.sun_direction_trusted or entry.sun_elevation < 0:
        return replace(entry, sun_irradiance=(0.0, 0.0, 0.0), sun_visibility=0.0)
    clear = lux = illuminance(entry.sun_elevation).direct_normal
    if entry.cloud_cover >= OVERCAST_FROM:
        lux = illuminance(entry.sun_elevation, entry.cloud_cover).direct_normal
    irradiance = _sun_colour(entry.sun_elevation) * lux / WHITE_LUMINANCE / entry.anchor_gain
    return replace(entry, sun_irradiance=tuple(irradiance.tolist()), sun_visibility=lux / clear)


@lru_cache(1 << 16)
def _sun_colour(elevation: float) -> Floats:
    """Return RGB of unit luminance."""
    from skyprep import Air  # Numba is slow to import

    colour = Air().sunlight(0.0, np.sin(np.radians(elevation)))
    return colour / luminance(colour)


def _modelled_gain(pyramid: Pyramid, index: int, entry: Entry) -> float:
    """Anchor the stored pixels afresh, under the sun that they will be shown with."""
    sky = pyramid.sky(index, min(_METERED_WIDTH, entry.native_width), with_sun=False)
    sky = replace(sky, pixels=sky.pixels.astype(np.float64))  # an unknown scale may be huge
    whole, skylight = entry.sun_energy_trusted, (mean_skylight(sky), median_skylight(sky))
    beam = float(luminance(np.array(entry.sun_irradiance))) if whole else 0.0
    return anchor_gain(skylight, entry.sun_elevation, entry.cloud_cover, beam, whole=whole)
