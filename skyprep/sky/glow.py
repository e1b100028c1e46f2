"""A best guess at the direction of a sun that shows no disc."""

from typing import NamedTuple

import cv2
import numpy as np

from skyprep.arrays import Floats, Image, Mask
from skyprep.colour import luminance
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import LatLong
from skyprep.sky.reduced import geometry_of, resized

_GRID = LatLong(256)
_ROWS = _GRID.width // 4
_TWILIGHT_ELEVATION = -2.0
_LOW_DEG = 18.0
# The length of the mean light vector's level part. Closed cloud stays under it by chance.
_LOPSIDED = 0.08
# The peak over the mean within 30°: a set sun's glow stays under one, and cloud under the other.
_TWILIGHT_CONTRAST, _CLOUD_CONTRAST = 2.8, 3.5


class Glow(NamedTuple):
    direction: Direction
    marks_the_sun: bool
    """False where it is only the brightest cloud, or a gap under the clouds."""


def find_glow(panorama: Image, valid: Mask) -> Glow:
    """Return where the sun probably is, from the top half of a lat-long image.

    A bright patch marks a veiled or clipped sun. A broad, warm glow along the horizon marks one
    that has set, as does a purple or deep blue sky.
    """
    shape = _ROWS, _GRID.width
    seen = resized(valid.astype(np.float32), shape)
    colours = resized(panorama * valid[..., None], shape) / np.maximum(seen, 1e-3)[..., None]
    geometry = geometry_of(_GRID)
    directions, weights = geometry.directions[:_ROWS], geometry.solid_angles[:_ROWS] * seen
    brightness = cv2.GaussianBlur(luminance(colours) * (seen > 0.3), (3, 3), 0)
    if not np.any(brightness * weights > 0):
        return Glow(Direction(180.0, 30.0), False)

    def cap(centre: Image, radius_deg: float) -> Image:
        return weights * (directions @ centre > np.cos(np.radians(radius_deg)))

    def centroid(shares: Image) -> Direction:
        return Direction.from_vector(np.tensordot(shares, directions, 2))

    def colour(shares: Image) -> Floats:
        return np.tensordot(shares, colours, 2) + 1e-30

    peak = brightness.max()
    around = cap(directions[np.unravel_index(brightness.argmax(), shape)], 12)
    patch = peak * around.sum() > 2.2 * np.sum(brightness * around) > 0
    glow = around * np.maximum(brightness - 0.7 * peak, 0)
    if not (patch and glow.any()):
        bright = np.quantile(brightness[seen > 0.3], 0.85) if np.any(seen > 0.3) else 0
        glow = whole = weights * np.maximum(brightness / peak - 0.999 * bright / peak, 0) ** 2
        for radius_deg in (60, 40, 25, 15, *[10] * 12):  # Climb the broadest hill to its top.
            nearby = whole * (cap(centroid(glow).vector.astype(np.float32), radius_deg) > 0)
            glow = nearby if nearby.any() else glow
    centre = centroid(glow)

    red, _, blue = colour(glow)
    sky_red, sky_green, sky_blue = colour(weights * directions[..., 2])
    # After sunset, ozone takes the green out of the sky, and nothing whitens its brightest part.
    purple = np.sqrt(sky_red) * np.sqrt(sky_blue) > 1.15 * sky_green
    near = cap(centre.vector.astype(np.float32), 30)
    contrast = near.sum() / max(np.sum(brightness / peak * near), 1e-30)
    low = centre.elevation <= _LOW_DEG and not patch
    warm = red / blue > 1.35 * sky_red / sky_blue
    broad = contrast < _TWILIGHT_CONTRAST
    deep_blue = blue > 2 * red and not patch
    if (purple and centre.elevation < 25) or deep_blue or (low and warm and broad):
        return Glow(Direction(centre.azimuth, _TWILIGHT_ELEVATION), True)
    if low:  # Grey light at the horizon is a gap under the cloud.
        return Glow(centre, bool(warm))
    light = weights * brightness / peak
    east, north, _ = np.tensordot(light, directions, 2) / light.sum()
    return Glow(centre, bool(contrast > _CLOUD_CONTRAST or np.hypot(east, north) > _LOPSIDED))


def sun_from_glow(panorama: Image, valid: Mask) -> Direction:
    """Return the glow's direction, whether or not it marks the sun."""
    return find_glow(panorama, valid).direction
