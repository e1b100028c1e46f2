"""Placing the sun of a mostly cloudless sky by the symmetry of its aureole.

A clear sky's radiance is nearly a function of elevation times a function of the angle to the sun,
the gradation and indicatrix of the CIE standard general sky (ISO 15469:2004). So the sun can be
placed where it does not show. The fit is robust: least squares, reweighted by Cauchy's loss.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyprep.colour import luminance
from skyprep.geometry.directions import Direction, unit_vectors
from skyprep.radiance_map import Sky
from skyprep.sky.reduced import geometry_of, usable
from skyprep.sky.window import local_frame
from skyprep.support.arrays import Floats

_SAMPLES, _FEWEST_SAMPLES = 600, 60
_LOWEST_UP = 0.1  # Below this sine of elevation, haze and land outweigh the aureole.
_STEPS_DEG = (12.0, 12.0, 6.0, 6.0, 3.0, 3.0, 1.5, 0.75)
_OUTLIER = 0.15


class Aureole(NamedTuple):
    centre: Direction
    misfit: float
    """The median distance of ln luminance from the fit."""
    rise: float
    """How much higher ln luminance is 10° from the centre than 60° from it."""


def fit_aureole(sky: Sky) -> Aureole | None:
    """Return the best fit to the valid pixels of a small sky, or None if they are too few."""
    directions = geometry_of(sky.grid).directions
    seen = usable(sky) & (directions[..., 2] > _LOWEST_UP) & (sky.pixels[..., 1] > 0)
    # The order is the grid's own, so that a pixel more in a mask changes one sample and not all.
    order = _shuffled(seen.size)
    chosen = order[seen.ravel()[order]][:_SAMPLES]
    if len(chosen) < _FEWEST_SAMPLES:
        return None
    directions = directions.reshape(-1, 3)[chosen]
    logs = np.log(luminance(sky.pixels.reshape(-1, 3)[chosen]), dtype=float)
    weights = np.ones(len(logs))

    brightest = logs >= np.quantile(logs, 0.95)
    centre = Direction.from_vector(directions[brightest].sum(axis=0))
    across = np.mgrid[-1:2, -1:2].reshape(2, -1).T
    for step in np.radians(_STEPS_DEG):
        offsets = unit_vectors(np.arctan2(*across.T), step * np.hypot(*across.T))
        suns = offsets @ local_frame(centre)
        design = _terms(suns.astype(np.float32) @ directions.T, directions[:, 2])
        weighted = design * weights
        normal = weighted @ design.transpose(0, 2, 1) + 1e-6 * np.eye(design.shape[1])
        fits = np.linalg.solve(normal, weighted @ logs[:, None])[..., 0]
        errors = (fits[:, None] @ design)[:, 0] - logs
        best = np.argmin(errors**2 @ weights)
        centre = Direction.from_vector(suns[best])
        weights = 1 / (1 + (errors[best] / _OUTLIER) ** 2)
    near, far = fits[best] @ _terms(np.cos(np.radians([[10.0, 60.0]])), np.full(2, 0.5))[0]
    return Aureole(centre, float(np.median(np.abs(errors[best]))), float(near - far))


@lru_cache(maxsize=4)
def _shuffled(count: int) -> NDArray[np.int64]:
    return np.random.default_rng(0).permutation(count)


def _terms(cosines: Floats, up: Floats) -> Floats:
    """Return suns × terms × samples, from cosines to the sun (suns × samples) and to the zenith."""
    chord = np.sqrt(np.maximum(2 - 2 * cosines, 0))
    terms = np.empty((len(cosines), 6, len(up)))
    for at, term in enumerate((1, np.log(up + 0.15), up, np.log(chord + 0.1), chord, cosines**2)):
        terms[:, at] = term
    return terms
