"""Skies of the engine, and lat-long files, as subjects for camera views."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import skyprep
from benchmarks.views import GRID, Subject
from skyprep.errors import SkyError
from skyprep.geometry.directions import Direction
from skyprep.support.arrays import Floats
from skyprep.support.threads import in_threads

_RAYS_AT_ONCE = 1 << 14


def rendered(seed: int, sun: Direction, kind: str | None = None) -> Subject:
    """Return a seed's own weather, or its version of one kind of cloud."""
    weather = skyprep.Weather(seed=seed, clouds=((kind, None),) if kind else None)
    scene = skyprep.Scene(weather, sun)

    def trace(rays: Floats) -> Floats:
        return scene.radiance(rays, 2 * np.pi / GRID.width)

    def pixels_at(rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Floats:
        rays = GRID.to_directions(columns + 0.5, rows + 0.5)
        first, *rest = np.split(rays, range(_RAYS_AT_ONCE, len(rays), _RAYS_AT_ONCE))
        # The first call solves the light, which the threads then share.
        return np.concatenate([trace(first), *in_threads(trace, rest)])

    kinds = "+".join(name for name, _ in scene.weather.clouds or ())
    return Subject(f"{seed} {kinds}", sun, pixels_at)


def from_file(path: Path) -> Subject:
    """Return a sky from `skymodel generate`, or any other HDR lat-long of 4K."""
    sky = skyprep.read_sky(path)
    if sky.projection != GRID:
        raise SkyError(f"{path}: not a lat-long {GRID.width} px wide. Reproject it to one.")
    sun = sky.metadata.sun
    direction = sun.direction if sun else skyprep.analyse(sky).labels.sun_direction
    return Subject(path.stem, direction, lambda *at: sky.pixels[at])
