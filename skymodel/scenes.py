"""From controls to a scene of the sky engine."""

import numpy as np

from skymodel.controls import CONDITION_STREAM, Controls
from skymodel.presets import cover_of
from skyprep import LOWEST_SUN_DEG, Direction, Dome, Scene, SkyError, extend
from skyprep.support.arrays import Image

DOME_WIDTH, DRAFT_WIDTH = 512, 160
"""Of a scene's dome, where no size is asked for."""
_USUAL_SUNS = (0, 12), (360, 65)


def scene_of(controls: Controls, *, draft: bool = False) -> Scene:
    """Check the controls, and return their scene. Its light is solved only when it is used."""
    weather, seconds = controls.weather(), controls.seconds
    sun = _sun_of(controls)
    if controls.drift_km:
        wind = Scene(weather, sun).weather.wind
        if not (wind and wind.speed):
            raise SkyError("no wind carries the clouds drift_km away. Give a wind, or `seconds`.")
        seconds += 1000 * controls.drift_km / wind.speed
    return Scene(weather, sun, seconds=seconds, draft=draft)


def conditions_of(controls: Controls) -> tuple[Direction, float]:
    """Check the controls, and return their scene's sun and cover, without solving its light."""
    weather = scene_of(controls).weather
    cover = cover_of(weather.clouds or ()) if weather.cover is None else weather.cover
    return _sun_of(controls), cover


def opacity_on(dome: Dome, scene: Scene) -> Image:
    """Return the clouds' opacity at each pixel's centre, over the whole square of a dome."""
    seen, opacity = dome.covered(), np.zeros(dome.shape, np.float32)
    opacity[seen] = scene.opacity(dome.directions()[seen])
    return extend(opacity, seen)


def _sun_of(controls: Controls) -> Direction:
    controls.check_ranges()
    sun = controls.sun_direction() or _usual_sun(controls)
    controls.check_sun(sun, LOWEST_SUN_DEG, "the sky engine")
    return sun


def _usual_sun(controls: Controls) -> Direction:
    """Return a daytime sun, on the way from the first seed's to the second's."""
    seeds = controls.seed, controls.seed if controls.blend_seed is None else controls.blend_seed
    first, second = (
        np.random.default_rng([seed, CONDITION_STREAM]).uniform(*_USUAL_SUNS) for seed in seeds
    )
    return Direction(*(first + controls.blend * (second - first)).tolist())
