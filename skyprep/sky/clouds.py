"""The cloud detector."""

import numpy as np

from skyprep.arrays import Image
from skyprep.geometry.directions import Direction
from skyprep.image import Sky
from skyprep.sky.reduced import geometry_of, usable


def cloud_probability(sky: Sky, sun: Direction) -> Image:
    blueness = np.log((sky.pixels[..., 2] + 1e-20) / (sky.pixels[..., 0] + 1e-20))
    return ((0.5 + 0.5 * np.tanh((0.5 - blueness) / 0.15)) * usable(sky)).astype(np.float32)


def cloud_cover(probability: Image, sky: Sky) -> float:
    """Return the share of the valid sky's solid angle where cloud is more likely than not."""
    weights = geometry_of(sky.grid).solid_angles * usable(sky)
    return float(weights[probability > 0.5].sum() / max(weights.sum(), 1e-30))
