"""The simulator's clouds: one low, opaque layer, whose cover and edges are plain facts."""

import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Equisolid
from skyprep.render.scene import Scene
from skyprep.render.weather import Weather
from skyprep.support.arrays import Floats, Image

_KIND = "cumulus"
_SURVEY = Equisolid(80)


def one_layer(cover: float, haze: float = 0.1, seed: int = 0) -> Weather:
    return Weather(seed=seed, cover=cover, clouds=((_KIND, None),), haze=haze)


def cloud_density(
    directions: Floats, cover: float, time: float = 0.0, *, seed: int = 0, pixel_angle: float = 0.0
) -> Image:
    """Return 0 where unit vectors see no cloud, or only its fringe, and 1 where it is opaque.

    These are the clouds of `analytic_sky`. Detail finer than `pixel_angle` radians is left out.
    """
    scene = Scene(one_layer(cover, seed=seed), Direction(0, 90), seconds=time, draft=True)
    surveyed = scene.opacity(_SURVEY.directions()[_SURVEY.covered()], pixel_angle)
    # A cloud's outline lies at the opacity that encloses the cover.
    fringe = float(np.clip(np.quantile(surveyed, 1 - cover), 0.02, 0.98))
    return np.maximum(scene.opacity(directions, pixel_angle) - fringe, 0) / (1 - fringe)
