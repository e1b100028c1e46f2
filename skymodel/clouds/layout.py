"""Laying clouds out over the dome, to a cover or a painted mask."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from skymodel.clouds.march import highest_thresholds, march
from skymodel.clouds.volume import Volume
from skyprep.arrays import Floats, Image
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Equisolid, Projection
from skyprep.threads import run_in_threads

_SURVEY = Equisolid(72)
_VISIBILITY = 24.0  # in heights of the cloud base
_EDGE = 0.14  # a ray must go this far into cloud to be half stopped
_CLOSED, _OPEN = 1.0, 2.0  # how far past the surveyed thresholds full and no cover lie


@dataclass(frozen=True, eq=False)
class Layout:
    """Maps over the whole square of a dome, continued past its rim."""

    opacity: Image
    sunlit: Image
    """How much sunlight and skylight reach what each ray sees, each about 1 on average."""
    skylit: Image

    def picture(self, clear: Image, cloud: Image, sunlight: Floats) -> Image:
        """Return a rough sky from the clear sky and the clouds' mean radiance, both smooth.

        `sunlight` is the colour of the sun's part in the clouds' light, from 0 to 1.
        """
        share = sunlight.astype(np.float32)
        shade = self.sunlit[..., None] * share + self.skylit[..., None] * (1 - share)
        return clear + self.opacity[..., None] * (cloud * shade - clear)


def lay_out(volume: Volume, dome: Projection, sun: Direction, cover: Image | float) -> Layout:
    """Return the volume as seen from below. `cover` is one share, or one for each pixel."""
    survey = rays_of(_SURVEY)[_SURVEY.directions()[..., 2] > 0]
    levels = np.sort(highest_thresholds(volume, survey))[::-1] - _EDGE
    covers = np.concatenate([[0], np.linspace(0.005, 0.97, len(levels)), [1]])
    levels = np.concatenate([[levels[0] + _OPEN], levels, [levels[-1] - _CLOSED]])
    cover = np.broadcast_to(np.float32(cover), dome.shape)
    thresholds = np.interp(cover, covers, levels).astype(np.float32)

    rays, seen = rays_of(dome), np.zeros((*dome.shape, 4), np.float32)
    near_dome = _near_dome(dome) & (cover > 0)

    def band(rows: slice) -> None:
        wanted = near_dome[rows]
        found = np.empty((wanted.sum(), 4), np.float32)
        march(volume, rays[rows][wanted], thresholds[rows][wanted], sun.vector, found)
        seen[rows][wanted] = found

    run_in_threads(band, dome.bands(1 << 14))
    opacity, sunlit, skylit, distance = np.moveaxis(seen, -1, 0)
    # Haze hides distant clouds: it is blue under a broken layer, and grey under a closed one.
    near = np.exp(-((distance / _VISIBILITY) ** 2))
    weights = opacity * near * (rays[..., 2] > 0)
    veil = cover**4

    def relative(light: Image) -> Image:
        mean = (np.vdot(light, weights) + 50 * 0.6) / (weights.sum() + 50)
        return 1 + (light / np.float32(mean) - 1) * np.exp(-2 * distance / _VISIBILITY)

    hazed = np.where(near_dome, opacity * (near + (1 - near) * veil), veil)
    return Layout(hazed, relative(sunlit), relative(skylit))


@lru_cache(maxsize=4)
def rays_of(dome: Projection) -> Image:
    return dome.directions().astype(np.float32)


def _near_dome(dome: Projection) -> np.ndarray:
    return rays_of(dome)[..., 2] > -2 * dome.pixel_angle
