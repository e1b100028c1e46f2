from datetime import datetime, timedelta, timezone

import numpy as np

from skyprep.colour import luminance
from skyprep.geometry.directions import Direction, angle_between
from skyprep.geometry.projections import Equisolid
from skyprep.sky.ephemeris import sun_track

CEST = timezone(timedelta(hours=2))
MIDSUMMER = datetime(2026, 6, 21, tzinfo=CEST)


def lux(sky):
    return 1e4 * float(luminance(sky.irradiance()))


def morning_at(elevation, site):
    """Return the time at which the midsummer sun rises through this elevation, and the sun."""
    times = [MIDSUMMER + timedelta(minutes=minute) for minute in range(240, 780, 2)]
    pairs = zip(times, sun_track(times, site), strict=True)
    return min(pairs, key=lambda pair: abs(pair[1].elevation - elevation))


def sky_in_view(lens):
    """Return directions all over the sky above 5° that fall inside the image circle."""
    directions = Equisolid(128).directions()
    x, y = lens.to_pixels(directions)
    inside = np.hypot(x - lens.centre[0], y - lens.centre[1]) < lens.radius
    return directions[inside & (directions[..., 2] > np.sin(np.radians(5)))]


def lens_errors(fitted, true):
    """Return the degrees between two lenses over `sky_in_view`."""
    directions = sky_in_view(true)
    return angle_between(fitted.to_directions(*true.to_pixels(directions)), directions)


def light_from(sky, channel=1):
    """Return the direction of the brightest light's centroid."""
    values = sky.pixels[..., channel]
    weights = np.maximum(values - 0.002 * values.max(), 0) * sky.grid.solid_angles()
    return Direction.from_vector(np.tensordot(weights, sky.grid.directions(), 2))
