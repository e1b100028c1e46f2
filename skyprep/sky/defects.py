"""Telling that an image is no usable sky. Each function returns the cause in a few words."""

import cv2
import numpy as np

from skyprep.colour import luminance
from skyprep.geometry.projections import LatLong
from skyprep.radiance_map import Sky
from skyprep.sky.reduced import geometry_of, usable
from skyprep.support.arrays import Image

NO_LIGHT, IMPOSSIBLE_VALUES = "no light", "impossible values"
TONE_MAPPED = "clamped or tone-mapped"
# In cd/m² the sun is 2e9. Outside these limits, products of two values leave float32's range.
_DIMMEST, BRIGHTEST = 1e-15, 1e15
_MOST_OBSTRUCTED = 0.75
# Overhead, real skies have blue / red over 0.9, and green under 1.2 times the others' mean.
_LEAST_BLUE, _MOST_GREEN = 0.55, 1.4
_OVERHEAD = 0.6  # the sine of the elevation
_EVEN = 0.01  # No real sky's range of values is this small a share of them.
_GREY_CONTRAST = 10  # Fog and closed cloud may be grey, but peak under this many medians.
# In a lat-long that is upside down, the lower half is this blue, as a share of the upper's blue /
# red. It is also brighter by the second factor, or has a peak of the third over the upper's.
_AS_BLUE, _BRIGHTER_BELOW, _PEAK_BELOW = 0.8, 1.5, 20
_SUN_CONTRAST, _LAMP_CONTRAST = 100, 30  # over the median of the sky, and of the nearest pixels
# No cloud or aureole 1° or 2° across gives this share of a sky's light. Real ones stay under 0.01.
_STRAY_SHARE = 0.05


def out_of_range(pixels: Image) -> str | None:
    """Check the values alone. Nothing else can be measured on an image that fails this."""
    peak = pixels.max()
    if not peak < BRIGHTEST:  # also true of NaN
        return IMPOSSIBLE_VALUES
    return NO_LIGHT if peak < _DIMMEST else None


def too_obstructed(share: float) -> str | None:
    return "nearly all obstructed" if share > _MOST_OBSTRUCTED else None


def not_a_sky(small: Sky) -> str | None:
    """Check a small copy, with its sun, for what no sky looks like."""
    step = 1 + len(small.pixels) // 48
    seen = usable(small)[::step, ::step]
    colours = small.pixels[::step, ::step][seen]
    if not colours.size or colours.max() < _DIMMEST:
        return NO_LIGHT
    if isinstance(small.grid, LatLong) and _sky_is_below(small.pixels):
        return "upside down"
    even = (np.ptp(colours.T.copy(), axis=1) <= _EVEN * colours.max()).all()
    if even and small.pixels.max() <= (1 + _EVEN) * colours.max():
        return "one colour throughout"
    grey = np.array_equal(colours[:, 0], colours[:, 2])
    if grey and small.pixels.max() > _GREY_CONTRAST * np.median(colours):
        return "no colour"
    overhead = colours[geometry_of(small.grid).directions[::step, ::step, 2][seen] > _OVERHEAD]
    if len(overhead) and not small.metadata.sun:  # A rendered sunset may be golden all over.
        red, green, blue = np.median(overhead, axis=0).astype(float)
        if blue < _LEAST_BLUE * red or green > _MOST_GREEN * np.sqrt(red * blue):
            return "no sky overhead"
    return None


def _sky_is_below(pixels: Image) -> bool:
    """Ground can be brighter than the sky, but only in sunlight, which makes it less blue."""
    half = len(pixels) // 2
    upper, lower = pixels[:half], pixels[-half:]
    (red, _, blue), (low_red, _, low_blue) = (
        np.median(part[half // 6 : half - half // 6 : 2, ::8].reshape(-1, 3), axis=0).astype(float)
        for part in (upper, lower)
    )
    peak, low_peak = float(upper.max()), float(lower.max())
    if peak > max(_SUN_CONTRAST * blue, low_peak) or low_blue * red < _AS_BLUE * blue * low_red:
        return False
    sun_below = low_peak > max(_PEAK_BELOW * peak, _SUN_CONTRAST * low_blue)
    return sun_below or low_blue > _BRIGHTER_BELOW * blue


def stray_light(sunless: Sky) -> str | None:
    """Check a small copy for a second sun: a lamp, or pixels with absurd values."""
    brightness = luminance(sunless.pixels)
    areas = geometry_of(sunless.grid).solid_angles * usable(sunless)
    around = cv2.medianBlur(brightness, 5)
    excess = np.where(brightness > _LAMP_CONTRAST * around, brightness * areas, 0)
    stray = excess[around > 0].sum() > _STRAY_SHARE * np.vdot(around, areas)
    return "lights besides the sun" if stray else None
