"""A best guess at the direction of a sun that shows no disc."""

import cv2
import numpy as np

from skyprep.arrays import Image, Mask
from skyprep.colour import luminance
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import LatLong
from skyprep.sky.reduced import geometry_of, resized

_GRID = LatLong(256)
_ROWS = _GRID.width // 4
SET_SUN_ELEVATION = -2.0
_LOW_DEG = 18.0
# Grey light at the horizon is a gap under the cloud, and says nothing of the sun's height.
_UNKNOWN_ELEVATION = 30.0


def sun_from_glow(panorama: Image, valid: Mask) -> Direction:
    """Return where the sun probably is, from the top half of a lat-long image.

    A bright patch marks a veiled or clipped sun. A broad, warm glow along the horizon marks one
    that has set.
    """
    shape = _ROWS, _GRID.width
    seen = resized(valid.astype(np.float32), shape)
    colours = resized(panorama * valid[..., None], shape) / np.maximum(seen, 1e-3)[..., None]
    geometry = geometry_of(_GRID)
    directions, weights = geometry.directions[:_ROWS], geometry.solid_angles[:_ROWS] * seen
    brightness = cv2.GaussianBlur(luminance(colours) * (seen > 0.3), (3, 3), 0)
    if not np.any(brightness * weights > 0):
        return Direction(180.0, _UNKNOWN_ELEVATION)

    def cap(centre: Image, radius_deg: float) -> Image:
        return weights * (directions @ centre > np.cos(np.radians(radius_deg)))

    def centroid(shares: Image) -> Direction:
        return Direction.from_vector(np.tensordot(shares, directions, 2))

    peak = brightness.max()
    brightest = directions[np.unravel_index(brightness.argmax(), shape)]
    around = cap(brightest, 12)
    if peak * around.sum() > 2.2 * np.sum(brightness * around) > 0:
        return centroid(cap(brightest, 12) * np.maximum(brightness - 0.7 * peak, 0))

    bright = np.quantile(brightness[seen > 0.3], 0.85)
    glow = weights * np.maximum(brightness - 0.999 * bright, 0) ** 2
    centre = centroid(glow)
    for radius_deg in (60, 40, 25):
        nearby = glow * (cap(centre.vector.astype(np.float32), radius_deg) > 0)
        if nearby.any():
            glow, centre = nearby, centroid(nearby)
    if centre.elevation > _LOW_DEG:
        return centre
    red, _, blue = np.tensordot(glow, colours, 2)
    sky_red, _, sky_blue = np.tensordot(weights * directions[..., 2] ** 2, colours, 2)
    warm = red * sky_blue > 1.6 * blue * sky_red
    return Direction(centre.azimuth, SET_SUN_ELEVATION if warm else _UNKNOWN_ELEVATION)
