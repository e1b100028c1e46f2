"""The conservative resampler: each result is the mean radiance over the pixel's solid angle."""

import math
import threading
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from skyprep.arrays import Floats, Image, Mask
from skyprep.geometry.nested import double, shrink
from skyprep.geometry.overlaps import Overlaps, can_trace, overlaps
from skyprep.geometry.projections import Dome, LatLong, Projection
from skyprep.geometry.sparse import Indices, gather, scatter, transposed
from skyprep.threads import core_count, in_threads, run_in_threads

_BLOCKY = 1.2  # a source pixel this much wider than the target's is doubled first
_MOST_CACHED_OVERLAPS = 48e6  # 8 bytes each
_BAND_PIXELS = 1 << 16
_building = threading.Lock()


def resample(pixels: Floats, source: Projection, target: Projection, rotate: float = 0.0) -> Image:
    """Return non-negative rows × columns × channels on another grid, with their energy kept.

    `rotate` adds degrees to every azimuth. A pixel holds the mean over the part of it that the
    source covers, and 0 if there is none.
    """
    return _means_and_areas(pixels, source, target, rotate % 360)[0]


def resample_bands(pixels: Floats, source: Dome, target: Projection) -> Iterator[Image]:
    """Yield the rows of `resample` from the top, without ever holding all of them."""
    image, grid = _fine_enough(pixels, source, target)

    def band(rows: slice) -> Image:
        if grid == target:
            return image[rows] * target.covered(rows)[..., None]
        return _target_band(image, grid, target, rows, 0.0)[0]

    return in_threads(band, target.bands(_BAND_PIXELS))


def share_covered(
    valid: Mask | None, source: Projection, target: Projection, rotate: float = 0.0
) -> Image:
    """Return the share of each target pixel that comes from valid source pixels."""
    mask = source.covered() if valid is None else valid
    means, areas = _means_and_areas(mask[..., None], source, target, rotate % 360)
    shares = means[..., 0]
    if areas is not None:
        for rows in target.bands():
            shares[rows] *= np.minimum(areas[rows] / (target.solid_angles(rows) + 1e-300), 1)
    return shares


def doublings_needed(source: Projection, target: Projection) -> int:
    """Return how often to double the source so that its pixels do not show as blocks."""
    return max(math.ceil(math.log2(source.pixel_angle / (_BLOCKY * target.pixel_angle))), 0)


def _flat(image: Image) -> Image:
    return image.reshape(-1, image.shape[2])


def _fine_enough(
    pixels: Floats | Mask, source: Projection, target: Projection
) -> tuple[Image, Projection]:
    if pixels.ndim != 3 or pixels.shape[:2] != source.shape:
        raise ValueError(f"pixels of shape {pixels.shape} do not fit {source}")
    image = np.ascontiguousarray(pixels, np.float32)
    for _ in range(doublings_needed(source, target)):
        image, source = double(image, source), source.doubled()
    return image, source


def _means_and_areas(
    pixels: Floats | Mask, source: Projection, target: Projection, rotate: float
) -> tuple[Image, Image | None]:
    """Also return the solid angle that each target pixel drew on, unless that is all of it."""
    image, source = _fine_enough(pixels, source, target)
    if source == target and not rotate:
        return np.where(target.covered()[..., None], image, np.float32(0)), None
    nested = isinstance(source, Dome | LatLong) and type(source) is type(target)
    if nested and not rotate and source.width % target.width == 0:
        return shrink(image, source, source.width // target.width), None

    means = np.zeros((*target.shape, image.shape[2]), np.float32)
    areas = np.zeros(target.shape, np.float32)
    sphere = 4 * np.pi if isinstance(source, LatLong) and nested else 2 * np.pi
    expected = sphere * (1 / source.pixel_angle + 1 / target.pixel_angle) ** 2
    if expected <= _MOST_CACHED_OVERLAPS:
        with _building:
            build = _small_weights if expected < 2e6 else _large_weights
            (starts, others, angles), order = build(source, target, rotate)

        def gather_part(span: tuple[int, int]) -> None:
            part = Overlaps(starts[span[0] : span[1] + 1], others, angles)
            gather(part, order[span[0] : span[1]], _flat(image), _flat(means), areas.ravel())

        parts = min(core_count(), 1 + len(angles) // 500_000)
        cuts = np.searchsorted(starts, np.arange(parts) * len(angles) // parts)
        run_in_threads(gather_part, pairwise([*cuts, len(order)]))
        return means, areas

    def fill(rows: slice) -> None:
        means[rows], areas[rows] = _target_band(image, source, target, rows, rotate)

    if can_trace(target, source):
        run_in_threads(fill, target.bands(_BAND_PIXELS))
        return means, areas
    bands = source.bands(_BAND_PIXELS)
    traced = in_threads(lambda rows: overlaps(source, rows, target, rotate), bands)
    for rows, found in zip(bands, traced, strict=True):
        scatter(found, _flat(image[rows]), _flat(means), areas.ravel())
    np.divide(means, areas[..., None], out=means, where=areas[..., None] > 0)
    return means, areas


def _target_band(
    image: Image, source: Projection, target: Projection, rows: slice, rotate: float
) -> tuple[Image, Image]:
    areas = np.empty((rows.stop - rows.start, target.width), np.float32)
    means = np.empty((*areas.shape, image.shape[2]), np.float32)
    order = np.arange(areas.size, dtype=np.uint32)
    found = overlaps(target, rows, source, -rotate)
    gather(found, order, _flat(image), _flat(means), areas.ravel())
    return means, areas


def _weights(source: Projection, target: Projection, rotate: float) -> tuple[Overlaps, Indices]:
    """Return the overlaps of the target's pixels, and which pixel each row of them belongs to."""
    forward = can_trace(target, source)
    traced, grid, turn = (target, source, -rotate) if forward else (source, target, rotate)
    bands = traced.bands(_BAND_PIXELS)
    parts = list(in_threads(lambda rows: overlaps(traced, rows, grid, turn), bands))
    counts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    others = np.concatenate([part.others for part in parts])
    whole = Overlaps(np.cumsum(counts), others, np.concatenate([part.angles for part in parts]))
    del parts
    pixels = target.shape[0] * target.width
    return (whole, np.arange(pixels, dtype=np.uint32)) if forward else transposed(whole, pixels)


_small_weights = lru_cache(maxsize=16)(_weights)
_large_weights = lru_cache(maxsize=2)(_weights)
