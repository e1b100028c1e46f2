"""Mending the edge of a capture's image circle."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyprep.arrays import Image
from skyprep.colour import luminance
from skyprep.errors import SkyError
from skyprep.geometry.lens import FisheyeLens

_RIM_PIXELS, _PIXELS_PAST_RIM = 2.5, 1.0
_LIGHT_SOURCE_CONTRAST = 30.0
# The slope is a median over about 15 pixels of the rim, and at most this share in a pixel.
_SLOPE_SAMPLES, _STEEPEST = 65, 0.15


def is_tree_line(found: tuple[float, float, float], known: tuple[float, float, float]) -> bool:
    """Whether a frame's outline lies within the lens's known circle, as a ring of trees does."""
    return 0.7 < found[2] / known[2] < 0.97


def past_rim(lens: FisheyeLens) -> FisheyeLens:
    """Return the same mapping with a circle one pixel wider, which `mend_rim` has filled.

    Sensor pixels count whole or not at all, so the circle's edge is a staircase. Its steps would
    leave black specks along a dome's horizon.
    """
    growth = 1 + _PIXELS_PAST_RIM / lens.radius
    curve = tuple(term * growth ** (2 * n + 1) for n, term in enumerate(lens.curve))
    try:
        return replace(lens, radius=lens.radius * growth, curve=curve)
    except SkyError:  # a curve that turns back at its rim
        return lens


def mend_rim(pixels: Image, lens: FisheyeLens) -> Image:
    """Return a copy whose outermost pixels continue the sky just inside them, and its slope.

    Demosaicing mixes them with the black outside, which would leave a dark, speckled ring in every
    dome. A sun on the rim is neither erased nor repeated.
    """
    from scipy.ndimage import map_coordinates, median_filter

    inner = lens.radius - _RIM_PIXELS
    rows, columns, outwards = _ring(lens, inner, lens.radius + _PIXELS_PAST_RIM + 1)
    if not rows.size:
        return pixels

    def sky_at(radius: float) -> Image:
        at = complex(*lens.centre) - (0.5 + 0.5j) + radius * outwards / np.abs(outwards)
        planes = np.moveaxis(pixels, -1, 0)
        return np.transpose(
            [map_coordinates(p, (at.imag, at.real), order=1, mode="nearest") for p in planes]
        )

    inside = sky_at(inner)
    near, deeper = (np.maximum(luminance(rgb), 1e-20) for rgb in (inside, sky_at(inner - 1)))
    slope = median_filter(np.log(near) - np.log(deeper), _SLOPE_SAMPLES, mode="wrap")
    beyond = np.minimum(np.abs(outwards), lens.radius) - inner
    continued = inside * np.exp(np.clip(slope, -_STEEPEST, _STEEPEST) * beyond)[:, None]
    brightness = np.maximum(near, luminance(pixels[rows, columns]))
    sky = brightness <= _LIGHT_SOURCE_CONTRAST * np.quantile(brightness, 0.75)
    mended = pixels.copy()
    mended[rows[sky], columns[sky]] = continued[sky]
    return mended


def _ring(lens: FisheyeLens, inner: float, outer: float) -> tuple[NDArray[Any], ...]:
    """Return the rows, columns and complex offsets of a ring's pixels, in order around it."""
    centre = complex(*lens.centre)
    # Points every half pixel reach all of them, without a pass over the image.
    around = np.exp(1j * np.arange(0, 2 * np.pi, 0.5 / lens.radius))
    points = centre + np.outer(np.arange(inner, outer, 0.5), around).ravel()
    x, y = np.floor(points.real), np.floor(points.imag)
    corners = np.unique((x + 1j * y)[(x >= 0) & (x < lens.width) & (y >= 0) & (y < lens.height)])
    offsets = corners + (0.5 + 0.5j) - centre
    order = np.argsort(np.angle(offsets))
    order = order[np.abs(offsets[order]) > inner]
    return corners.imag[order].astype(np.intp), corners.real[order].astype(np.intp), offsets[order]
