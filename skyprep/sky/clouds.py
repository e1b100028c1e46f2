"""Telling cloud from clear sky by colour and texture, at any exposure.

Cloud is less blue than clear sky, with blueness = ln(blue / red): the red-to-blue ratio threshold
of sky imagers (as in Lothon et al. 2019). But a clear sky also pales towards the horizon and the
sun, and reddens at sunset. What it never has is texture. So a textured pixel is cloud below an
ordinary limit of blueness, and a smooth one only below that of the palest clear sky, unless its
surroundings are cloud. Both limits drop where the image's own clear parts are pale. Cloud in shade
is bluer than either, and is left to `shade`.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import LatLong
from skyprep.radiance_map import Sky
from skyprep.sky.masks.blueness import Angles, of_one_colour, own_clear_sky, palest_clear_sky, ramp
from skyprep.sky.masks.blur import Blur
from skyprep.sky.masks.shade import deck, shaded_patches
from skyprep.sky.reduced import geometry_of, resized, usable
from skyprep.support.arrays import Image

# Texture is the mean absolute detail in ln radiance. Each pair runs from "no" to "yes".
_SMOOTH, _TEXTURED = (0.0055, 0.003), (0.005, 0.011)
_LOW_SUN_DEG = 40, 30  # Generous, because a hidden sun's elevation is a guess.
# Losses of blueness, and the angles in which they fall by e. They were set on rendered clear skies
# with aerosol depths up to 0.25, and checked on real ones.
_CORE, _CORE_DEG, _WARM_HORIZON, _HORIZON_DEG = 0.6, 6, 1.0, 12
_SOFTNESS = 0.15
_OVERCAST_AT_DUSK = 1.0  # The bluest that a cloud deck gets.


@dataclass(frozen=True)
class CloudThresholds:
    """The three numbers that are tuned on labelled images, all in units of blueness."""

    limit: float = 0.72
    """Far from the sun and the horizon, anything less blue than this is cloud."""
    aureole: float = 0.6
    """How much lower the limit is beside the sun."""
    shade: float = 0.16
    """How much higher it is for a pixel e times darker than its surroundings: shade is bluish."""


DEFAULT_THRESHOLDS = CloudThresholds()


def cloud_probability(
    sky: Sky, sun: Direction, thresholds: CloudThresholds = DEFAULT_THRESHOLDS
) -> Image:
    """Return the probability of cloud in each pixel of a sunless sky, and 0 where it is invalid.

    The light must be linear and balanced for daylight. Its scale does not matter.
    """
    probability = np.zeros(sky.grid.shape, np.float32)
    rows = slice(sky.grid.width // 4 + 1 if isinstance(sky.grid, LatLong) else None)
    seen = usable(sky)[rows]
    if not seen.any():
        return probability
    geometry = geometry_of(sky.grid)
    blur = Blur(seen, sky.grid.pixel_deg)
    pixels = sky.pixels[rows]
    dark = np.float32(1e-3 * np.median(pixels[..., 2][seen][::17]) + 1e-30)
    red, blue = (np.log(np.maximum(pixels[..., channel], 0) + dark) for channel in (0, 2))
    blueness, red = blur(blue - red, 0.25), blur(red, 0.4)

    areas = geometry.solid_angles[rows] * seen
    angles = Angles.of(geometry.directions[rows], sun)
    texture = _texture(red, blur)
    # The horizon and the sun bend even a clear sky's brightness sharply enough to pass for texture.
    steady = ramp(angles.elevation, 0, 12 + 5 * blur.pixel_deg) * ramp(angles.from_sun, 6, 14)
    sure_texture = texture * resized(steady, seen.shape)
    textured = ramp(sure_texture, *_TEXTURED)

    own = own_clear_sky(blueness, areas, _smooth(red, texture, blur), angles)
    ordinary, palest = (resized(each, seen.shape) for each in _limits(angles, thresholds, *own))
    shaded, paler = blur(red, 10) - red, blur(blueness, 10) - blueness
    ordinary += (thresholds.shade * shaded + 0.1 * paler) * textured

    clear = ramp(blueness - ordinary, 0, 0.1)
    cloud = (blueness < ordinary) * np.maximum(textured, blueness < palest - 0.1)
    all_clear, all_cloud = (float(np.vdot(each, areas) / areas.sum()) for each in (clear, cloud))
    # Where in doubt, go by the neighbourhood. The whole sky has a say too.
    for_cloud = blur(cloud, 8) + 0.5 * (all_cloud + 0.05)
    among_cloud = ramp(for_cloud / (for_cloud + blur(clear, 8) + 0.5 * all_clear), 0.5, 0.8)
    limit = palest + np.maximum(textured, among_cloud) * (ordinary - palest)
    limit += 0.15 * ramp(all_clear, 0.15, 0.03)  # With no blue anywhere, doubt less.
    limit += (_OVERCAST_AT_DUSK - limit) * of_one_colour(blueness, areas)
    if low_sun := ramp(sun.elevation, *_LOW_SUN_DEG):
        limit += (_OVERCAST_AT_DUSK - limit) * low_sun * deck(blue, blueness, sure_texture, blur)
    found = _below(limit, blueness)
    if low_sun:
        patches = shaded_patches(blue, blueness, sure_texture, found > 0.5, angles, blur)
        found = np.maximum(found, low_sun * patches)
    probability[rows] = found * seen
    return probability


def cloud_cover(probability: Image, sky: Sky) -> float:
    """Return the share of the valid sky's solid angle where cloud is more likely than not."""
    weights = geometry_of(sky.grid).solid_angles * usable(sky)
    cloudy = (weights * (probability > 0.5)).sum(dtype=np.float64)
    return min(1.0, float(cloudy / max(weights.sum(dtype=np.float64), 1e-30)))


def _below(limit: Image, blueness: Image) -> Image:
    return np.asarray(0.5 + 0.5 * np.tanh((limit - blueness) / _SOFTNESS), np.float32)


def _limits(
    angles: Angles, thresholds: CloudThresholds, own_blue: Image, trust: float
) -> tuple[Image, Image]:
    """Return the limits of blueness for textured and smooth pixels, lowered in a pale sky."""
    aureole = (thresholds.aureole + 0.6 * angles.sunset) * angles.aureole
    ordinary, palest = thresholds.limit - aureole - 0.2 * angles.haze**3, palest_clear_sky(angles)
    ordinary -= trust * np.maximum(ordinary - np.maximum(0.7 * own_blue, own_blue - 0.25), 0)
    palest -= trust * np.maximum(palest - (own_blue - 0.25), 0)
    # Dust gives the aureole's core the sun's own colour, and a low sun warms the whole horizon.
    core = _CORE * (1 + 2 * angles.sunset) * np.exp(-angles.from_sun / _CORE_DEG)
    ordinary -= core / 2
    palest -= core + _WARM_HORIZON * angles.sunset * np.exp(-angles.elevation / _HORIZON_DEG)
    return ordinary, np.minimum(palest, ordinary)


def _smooth(log_radiance: Image, texture: Image, blur: Blur) -> Image:
    """Return, from 0 to 1, where there is no detail. A closer look finds narrow gaps in cloud."""
    near = max(0.6, 0.8 * blur.pixel_deg)
    fine = blur(np.abs(log_radiance - blur(log_radiance, near)), near)
    return np.maximum(ramp(texture, *_SMOOTH), ramp(fine, *_SMOOTH) * ramp(texture, 0.01, 0.015))


def _texture(log_radiance: Image, blur: Blur) -> Image:
    """Return the strength of detail about a degree across, less any steady slope or curve."""
    scale = max(1.0, 1.2 * blur.pixel_deg)
    detail = log_radiance - blur(log_radiance, scale)
    # A blur that is cut off by an edge turns a slope into detail, so leave the edges out.
    inner = cv2.erode(blur.weight, np.ones((2 * round(2 * scale / blur.pixel_deg) + 1,) * 2))
    strength = np.abs(detail - blur(detail, 1.5 * scale)) * inner
    share = np.maximum(blur(inner, 1.5 * scale), 0.02)
    return (blur(strength, 1.5 * scale) / share).astype(np.float32, copy=False)
