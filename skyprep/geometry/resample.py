"""The conservative resampler: each result is the mean radiance over the pixel's solid angle."""

import threading
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numba import njit

from skyprep.arrays import Floats, Image, Mask
from skyprep.geometry.nested import double, shrink
from skyprep.geometry.overlaps import Overlaps, can_trace, overlaps
from skyprep.geometry.projections import Dome, LatLong, Projection
from skyprep.threads import in_threads, run_in_threads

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
        means = np.empty((rows.stop - rows.start, target.width, image.shape[2]), np.float32)
        _gather(overlaps(target, rows, grid, 0.0), 0, _flat(image), _flat(means), None)
        return means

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


def _flat(image: Image) -> Image:
    return image.reshape(-1, image.shape[2])


def _fine_enough(
    pixels: Floats | Mask, source: Projection, target: Projection
) -> tuple[Image, Projection]:
    if pixels.ndim != 3 or pixels.shape[:2] != source.shape:
        raise ValueError(f"pixels of shape {pixels.shape} do not fit {source}")
    image = np.ascontiguousarray(pixels, np.float32)
    while source.pixel_angle > _BLOCKY * target.pixel_angle:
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
    cached = None
    if expected <= _MOST_CACHED_OVERLAPS:
        with _building:
            build = _small_overlaps if expected < 2e6 else _large_overlaps
            cached = build(source, target, rotate)

    def gather(rows: slice) -> None:
        found = cached or overlaps(target, rows, source, -rotate)
        first = rows.start * target.width if cached else 0
        _gather(found, first, _flat(image), _flat(means[rows]), areas[rows].ravel())

    if cached or can_trace(target, source):
        run_in_threads(gather, target.bands(2 * _BAND_PIXELS))
        return means, areas
    bands = source.bands(_BAND_PIXELS)
    traced = in_threads(lambda rows: overlaps(source, rows, target, rotate), bands)
    for rows, found in zip(bands, traced, strict=True):
        _scatter(found, _flat(image[rows]), _flat(means), areas.ravel())
    np.divide(means, areas[..., None], out=means, where=areas[..., None] > 0)
    return means, areas


def _all_overlaps(source: Projection, target: Projection, rotate: float) -> Overlaps:
    """Return the overlaps of every target pixel."""
    forward = can_trace(target, source)
    traced, grid, turn = (target, source, -rotate) if forward else (source, target, rotate)
    bands = traced.bands(_BAND_PIXELS)
    parts = list(in_threads(lambda rows: overlaps(traced, rows, grid, turn), bands))
    counts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    others = np.concatenate([part.others for part in parts])
    whole = Overlaps(np.cumsum(counts), others, np.concatenate([part.angles for part in parts]))
    del parts
    return whole if forward else _transposed(whole, target.shape[0] * target.width)


_small_overlaps = lru_cache(maxsize=16)(_all_overlaps)
_large_overlaps = lru_cache(maxsize=2)(_all_overlaps)


@njit(cache=True, nogil=True)
def _transposed(found: Overlaps, rows: int) -> Overlaps:
    starts = np.zeros(rows + 2, np.int64)
    for other in found.others:
        starts[other + 2] += 1
    starts = np.cumsum(starts)
    others, angles = np.empty_like(found.others), np.empty_like(found.angles)
    for pixel in range(len(found.starts) - 1):
        for n in range(found.starts[pixel], found.starts[pixel + 1]):
            slot = starts[found.others[n] + 1]
            others[slot], angles[slot] = pixel, found.angles[n]
            starts[found.others[n] + 1] += 1
    return Overlaps(starts[:-1], others, angles)


@njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def _gather(found: Overlaps, first: int, source: Image, means: Image, areas: Image | None) -> None:
    starts, others, angles = found
    last = source.shape[1] - 1
    # Three channels at a time keeps the sums in registers.
    for c0 in range(0, last + 1, 3):
        c1, c2 = min(c0 + 1, last), min(c0 + 2, last)
        for pixel in range(len(means)):
            area = sum0 = sum1 = sum2 = 0.0
            for n in range(np.uint64(starts[first + pixel]), np.uint64(starts[first + pixel + 1])):
                angle, other = np.float64(angles[n]), others[n]
                area += angle
                sum0 += angle * source[other, np.uint64(c0)]
                sum1 += angle * source[other, np.uint64(c1)]
                sum2 += angle * source[other, np.uint64(c2)]
            scale = 1 / area if area > 0 else 0.0
            means[pixel, c0], means[pixel, c1] = sum0 * scale, sum1 * scale
            means[pixel, c2] = sum2 * scale
            if areas is not None:
                areas[pixel] = area


@njit(cache=True, nogil=True)
def _scatter(found: Overlaps, source: Image, energies: Image, areas: Image) -> None:
    starts, others, angles = found
    channels = source.shape[1]
    # Thousands of lat-long pixels meet in one at the zenith. Too many to add up in float32, so
    # each target's sums wait in a small float64 table until another target needs the slot.
    slots = 61
    owners, sums = np.zeros(slots, np.uint32), np.zeros((slots, channels + 1))

    def flush(slot: int) -> None:
        for c in range(channels):
            energies[owners[slot], c] += sums[slot, c]
            sums[slot, c] = 0
        areas[owners[slot]] += sums[slot, channels]
        sums[slot, channels] = 0

    for pixel in range(len(source)):
        for n in range(starts[pixel], starts[pixel + 1]):
            slot = others[n] % slots
            if owners[slot] != others[n]:
                flush(slot)
                owners[slot] = others[n]
            for c in range(channels):
                sums[slot, c] += np.float64(angles[n]) * source[pixel, c]
            sums[slot, channels] += angles[n]
    for slot in range(slots):
        flush(slot)
