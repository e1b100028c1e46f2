"""Mending the edge of a capture's image circle."""

from dataclasses import replace

import numpy as np

from skyprep.arrays import Image
from skyprep.colour import luminance
from skyprep.errors import SkyError
from skyprep.geometry.lens import FisheyeLens

_RIM_PIXELS, _PIXELS_PAST_RIM = 2.5, 1.0
_LIGHT_SOURCE_CONTRAST = 30.0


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
    """Return a copy whose outermost pixels continue the sky just inside them.

    Demosaicing mixes them with the black outside, which would leave a dark, speckled ring in every
    dome. A sun on the rim is neither erased nor repeated.
    """
    (x, y), inner = lens.centre, lens.radius - _RIM_PIXELS
    # Points every half pixel around the ring reach all its pixels, without a pass over the image.
    around = np.exp(1j * np.arange(0, 2 * np.pi, 0.5 / lens.radius))
    offsets = np.outer(np.arange(inner, lens.radius + _PIXELS_PAST_RIM + 1, 0.5), around).ravel()
    ring = np.unique(np.floor(x + offsets.real) + 1j * np.floor(y + offsets.imag))
    outwards = ring + complex(0.5 - x, 0.5 - y)
    source = complex(x, y) + outwards / np.abs(outwards) * (inner - 0.5)
    places = np.floor([ring.imag, ring.real, source.imag, source.real]).astype(np.intp)
    in_frame = np.all((places >= 0) & (places < np.tile(lens.shape, 2)[:, None]), axis=0)
    if not in_frame.any():
        return pixels
    rows, columns, source_rows, source_columns = places[:, in_frame]
    inside = pixels[source_rows, source_columns]
    brightness = np.maximum(luminance(inside), luminance(pixels[rows, columns]))
    sky = brightness <= _LIGHT_SOURCE_CONTRAST * np.quantile(brightness, 0.75)
    mended = pixels.copy()
    mended[rows[sky], columns[sky]] = inside[sky]
    return mended
