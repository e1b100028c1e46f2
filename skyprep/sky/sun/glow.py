"""A best guess at the direction of a sun that shows no disc.

The thresholds were set on simulated skies, with the real ones in view.
"""

from typing import NamedTuple

import cv2
import numpy as np

from skyprep.colour import luminance
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import LatLong
from skyprep.sky.labels import SET_SUN_ELEVATION, STAND_IN_SUN
from skyprep.sky.reduced import geometry_of, resized
from skyprep.support.arrays import Floats, Image, Mask

_GRID = LatLong(256)
_ROWS = _GRID.width // 4
# Red and blue over green, overhead, in real skies with the sun at the horizon and below it.
_SETTING_TINT, _SET_TINT = 1.15, 1.25
# Rendered cloudy skies exceed this tint only with the sun far below that elevation.
_DUSK_TINT, _ABOVE_DUSK_DEG = 1.1, 6.0
_WARMER, _PAST_WHITE = 1.25, 1.15  # A warm glow's red / blue: over the sky's, and outright.
_LOW_DEG = 18.0
_HIGHEST_WARM_DEG = 35.0  # A higher sun is white, so a warm glow up there is cloud in a low sun.
_GAPS_DEG = 22.0  # Up to here, gaps under the cloud can still tip the light to one side.
# The length of the mean light vector's level part. Closed cloud stays under it by chance.
_LOPSIDED = 0.08
# A patch's peak over the mean within that angle, and the share of the peak that outlines it.
_PATCH_CONTRAST, _PATCH_DEG, _PATCH_EDGE = 2.2, 12, 0.7
_CLOUD_CONTRAST, _CLOUD_DEG = 3.5, 30  # Sunlit cloud stays under this contrast.
_LEAST_LEAD, _ELSEWHERE_DEG = 2.2, 45  # the peak over the brightest sky beyond that angle
_WIDE_DEG = 25.0  # A veiled sun's glow reaches this far.
_DAZZLING = 12.0  # The peak over the median. Most rendered suns behind cloud have more.
_HILL_QUANTILE = 0.85  # A broad glow is what stands above this much of the sky.
_FINEST_CLIMB_DEG = 10
_CLIMB_DEG = 60, 40, 25, 15, *[_FINEST_CLIMB_DEG] * 12
_HIGHEST_AFTERGLOW_DEG = 25
# A sun at the horizon has (red - blue) / red over the first, and the second outlines it.
_RED_SUN, _RED_SUN_EDGE = 0.7, 0.85
_LEAST_SEEN = 0.3  # of a pixel


class Glow(NamedTuple):
    direction: Direction
    marks_the_sun: bool
    """False where it is only the brightest cloud, or a gap under the clouds."""
    compact: bool = False
    """Whether it is a patch, not a broad hill."""
    warm: bool = False
    """Whether it is much redder than the sky overhead, as only a low sun makes it."""
    unrivalled: bool = False
    """Whether nothing elsewhere is nearly as bright. Closed cloud has thin places anywhere."""
    dazzling: bool = False
    """Whether it is brighter than a cloud that the sun lights from the side."""
    dusky: bool = False
    """Whether the sky overhead has begun to turn purple."""

    def bears_out(self, spot: Direction) -> bool:
        """Whether a bright spot there is part of this glow, and the sky has no other."""
        return self.marks_the_sun and self.unrivalled and self.direction.angle_to(spot) < _WIDE_DEG


def find_glow(panorama: Image, valid: Mask) -> Glow:
    """Return where the sun probably is, from the top half of a lat-long image.

    A bright patch marks a veiled sun, and a warm glow on the horizon a low one. Under a purple
    sky, that one has set. The sky's colour alone tells nothing, as white balance moves it too.
    """
    shape = _ROWS, _GRID.width
    seen = resized(valid.astype(np.float32), shape)
    colours = resized(panorama * valid[..., None], shape) / np.maximum(seen, 1e-3)[..., None]
    geometry = geometry_of(_GRID)
    directions, weights = geometry.directions[:_ROWS], geometry.solid_angles[:_ROWS] * seen
    shown = seen > _LEAST_SEEN
    brightness = cv2.GaussianBlur(luminance(colours) * shown, (3, 3), 0)
    if not np.any(brightness * weights > 0):
        return Glow(STAND_IN_SUN, False)

    def cap(centre: Image, radius_deg: float) -> Image:
        return weights * (directions @ centre > np.cos(np.radians(radius_deg)))

    def centroid(shares: Image) -> Direction:
        return Direction.from_vector(np.tensordot(shares, directions, 2))

    def colour(shares: Image) -> Floats:
        return np.tensordot(shares, colours, 2) + 1e-30

    peak = brightness.max()
    around = cap(directions[np.unravel_index(brightness.argmax(), shape)], _PATCH_DEG)
    patch = peak * around.sum() > _PATCH_CONTRAST * np.sum(brightness * around) > 0
    glow = around * np.maximum(brightness - _PATCH_EDGE * peak, 0)
    if not (patch and glow.any()):
        bright = np.quantile(brightness[shown], _HILL_QUANTILE) if shown.any() else 0
        glow = whole = weights * np.maximum(brightness / peak - 0.999 * bright / peak, 0) ** 2
        for radius_deg in _CLIMB_DEG:  # Climb the broadest hill to its top.
            nearby = whole * (cap(centroid(glow).vector.astype(np.float32), radius_deg) > 0)
            if radius_deg == _FINEST_CLIMB_DEG and np.array_equal(nearby, glow):
                break
            glow = nearby if nearby.any() else glow
    centre = centroid(glow)

    red, _, blue = colour(glow)
    sky_red, sky_green, sky_blue = colour(weights * directions[..., 2])
    # After sunset, ozone takes the green out of the sky, and nothing whitens its brightest part.
    tint = np.sqrt(sky_red) * np.sqrt(sky_blue) / sky_green
    purple = tint > _SET_TINT
    # A clear day's horizon is paler than its zenith too, but hardly gets past white.
    warmer = red / blue > _WARMER * sky_red / sky_blue
    warm = bool(warmer and (purple or red > _PAST_WHITE * blue))
    if warm and centre.elevation <= _LOW_DEG and tint > _SETTING_TINT:
        # A sun at the horizon is where the light is reddest, even if that was masked as land.
        redness = resized(panorama[..., 0] - panorama[..., 2], shape)
        redness *= directions @ centre.vector > 0.5
        if redness.max() > _RED_SUN * resized(panorama[..., 0], shape).flat[redness.argmax()]:
            reddest = directions[np.unravel_index(redness.argmax(), shape)]
            red_sun = redness > _RED_SUN_EDGE * redness.max()
            centre = centroid((directions @ reddest > 0.99) * red_sun)
    elsewhere = brightness[directions @ centre.vector < np.cos(np.radians(_ELSEWHERE_DEG))]
    unrivalled = bool(peak > _LEAST_LEAD * elsewhere.max())
    median = np.quantile(brightness, 0.5, weights=weights, method="inverted_cdf")
    dazzling = bool(peak > _DAZZLING * median)
    dusky = bool(tint > _DUSK_TINT)
    found = Glow(centre, warm, bool(patch), warm, unrivalled, dazzling, dusky)
    # Where cloud hides the horizon, twilight shows only as a dull glow above it.
    dull = not unrivalled and (centre.elevation > _ABOVE_DUSK_DEG or not dazzling)
    over_a_bank = dusky and dull and centre.elevation <= _LOW_DEG
    if warm and (over_a_bank or (purple and centre.elevation < _HIGHEST_AFTERGLOW_DEG)):
        return found._replace(direction=Direction(centre.azimuth, SET_SUN_ELEVATION), compact=False)
    if centre.elevation <= _LOW_DEG:  # Grey light at the horizon is a gap under the cloud.
        return found
    near = cap(centre.vector.astype(np.float32), _CLOUD_DEG)
    contrast = near.sum() / max(np.sum(brightness / peak * near), 1e-30)
    light = weights * brightness / peak
    east, north, _ = np.tensordot(light, directions, 2) / light.sum()
    lopsided = np.hypot(east, north) > _LOPSIDED and (warmer or centre.elevation > _GAPS_DEG)
    lit_from_below = warm and centre.elevation > _HIGHEST_WARM_DEG
    marks = contrast > _CLOUD_CONTRAST or (lopsided and not lit_from_below)
    return found._replace(marks_the_sun=bool(marks))


def sun_from_glow(panorama: Image, valid: Mask) -> Direction:
    """Return the glow's direction, whether or not it marks the sun."""
    return find_glow(panorama, valid).direction
