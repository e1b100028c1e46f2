"""Turning radiance along rays into the mean over each pixel."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from skyprep.geometry.directions import unit_vectors
from skyprep.geometry.projections import LatLong, Projection
from skyprep.support.arrays import Floats, Image
from skyprep.support.threads import in_threads

Radiance = Callable[[Floats, float], Image]
_BAND_RAYS = 1 << 16
_RING_SURPLUS = 1.05  # a row near the zenith takes this many rays for each pixel's height
_SIDEWAYS = 2 / 3  # clouds are foreshortened, so rings need fewer extra rays than columns do


def pixel_means(radiance: Radiance, projection: Projection, samples: int) -> Iterator[Image]:
    """Yield bands of rows down to the horizon, from `samples` rays along each side of a pixel."""
    rows, width = projection.sky_rows, projection.width
    step = max(min(_BAND_RAYS // (width * samples**2), -(-rows // 8)), 1)
    band = _rings if isinstance(projection, LatLong) else _squares
    return in_threads(
        lambda top: band(radiance, projection, top, min(top + step, rows), samples),
        range(0, rows, step),
    )


def _rings(radiance: Radiance, grid: Projection, top: int, bottom: int, samples: int) -> Image:
    """Short rings of a lat-long take fewer rays than they have pixels."""
    step = 2 * np.pi / grid.width / samples
    zenith_angles = (np.arange(top * samples, bottom * samples)[:, None] + 0.5) * step
    share = min(_RING_SURPLUS * np.sin(min(zenith_angles.max(), np.pi / 2)), 1)
    count = max(round(grid.width * max(samples * _SIDEWAYS, 1) * share), 16)
    azimuths = (np.arange(count) + 0.5) * 2 * np.pi / count
    values = radiance(unit_vectors(azimuths.astype("f4"), zenith_angles.astype("f4")), step)

    weights = (np.sin(zenith_angles) * (zenith_angles < np.pi / 2 + 1e-9)).reshape(-1, samples)
    weights = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
    rings = np.einsum("rsxc,rs->rxc", values.reshape(-1, samples, count, 3), weights)
    if count >= grid.width:
        return np.asarray(cv2.resize(rings, (grid.width, len(rings)), interpolation=cv2.INTER_AREA))
    left, part = np.divmod((np.arange(grid.width) + 0.5) * count / grid.width - 0.5, 1)
    before, after = (rings.take(left.astype(int) + side, 1, mode="wrap") for side in (0, 1))
    return before + (after - before) * part.astype(np.float32)[:, None]


def _squares(radiance: Radiance, grid: Projection, top: int, bottom: int, samples: int) -> Image:
    fine, rows = type(grid)(grid.width * samples), slice(top * samples, bottom * samples)
    weights = fine.solid_angles(rows).astype(np.float32)
    energy = np.zeros((*weights.shape, 3), np.float32)
    energy[weights > 0] = radiance(fine.directions(rows)[weights > 0], fine.pixel_angle)
    blocks = bottom - top, samples, grid.width, samples, -1
    total = weights.reshape(blocks).sum((1, 3))
    return (energy * weights[..., None]).reshape(blocks).sum((1, 3)) / np.maximum(total, 1e-30)
