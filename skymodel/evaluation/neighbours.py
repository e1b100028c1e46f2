"""Memorisation and coverage: nearest neighbours over rotations, both ways (thesis 5.2.1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skymodel.evaluation.patches import dome_picture
from skymodel.evaluation.skies import turn_matrix
from skymodel.training.data import SkySet
from skyprep.arrays import Floats
from skyprep.batch.progress import progress
from skyprep.image import Sky
from skyprep.preview import Picture

COPY_RATIO = 0.8
Describe = Callable[[Sequence[Picture]], Floats]


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Each query against each training sky, at the turn that fits best: queries × skies."""

    distances: Floats
    turns: NDArray[np.intp]

    @property
    def nearest(self) -> Floats:
        return self.distances.min(1)

    def copy_share(self, groups: Sequence[str]) -> float:
        """Return the share of queries that are far nearer to one group than to any other.

        A blurred copy is not near its original, but it is still nearer to that than to the rest.
        """
        names = np.array(groups)
        elsewhere = names != names[self.distances.argmin(1), None]
        if not elsewhere.any():
            return np.nan
        runner_up = np.where(elsewhere, self.distances, np.inf).min(1)
        return float((self.nearest < COPY_RATIO * runner_up).mean())


def turn_matrices(count: int = 12, *, mirrored: bool = False) -> Floats:
    """Return equal turns about the zenith, and optionally their mirror images too."""
    turns = np.stack([turn_matrix(360 * step / count) for step in range(count)])
    return np.concatenate([turns, turns * [-1, 1]]) if mirrored else turns


def turned_pictures(skies: SkySet, position: int, turns: Floats) -> list[Picture]:
    """Return one sky as the network saw it, with its obstacles filled in, at each turn."""
    radiance = skies.batch([position] * len(turns), turns).radiance.permute(0, 2, 3, 1).numpy()
    return [dome_picture(Sky(pixels, skies.projection)) for pixels in radiance]


def search(
    query_sets: Sequence[Sequence[Picture]], training: SkySet, describe: Describe, turns: Floats
) -> list[Neighbours]:
    """Compare each set of pictures with every turn of every training sky, one sky at a time."""
    queries = describe([picture for pictures in query_sets for picture in pictures])
    lengths = np.einsum("qd,qd->q", queries, queries)[:, None]
    distances = np.empty((len(queries), len(training)))
    best = np.empty(distances.shape, np.intp)
    with progress("Searching the training skies", len(training)) as show:
        for position in range(len(training)):
            views = describe(turned_pictures(training, position, turns))
            squared = lengths + (views * views).sum(1) - 2 * queries @ views.T
            distances[:, position] = np.sqrt(squared.min(1).clip(0))
            best[:, position] = squared.argmin(1)
            show(position + 1)
    cuts = np.cumsum([len(pictures) for pictures in query_sets])[:-1]
    return list(map(Neighbours, np.split(distances, cuts), np.split(best, cuts)))
