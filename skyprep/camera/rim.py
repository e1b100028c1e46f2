"""Mending the edge of a capture's image circle."""

import numpy as np

from skyprep.arrays import Image
from skyprep.colour import luminance
from skyprep.geometry.lens import FisheyeLens

_RIM_PIXELS = 2.5
_LIGHT_SOURCE_CONTRAST = 30.0


def mend_rim(pixels: Image, lens: FisheyeLens) -> Image:
    """Return a copy whose outermost pixels continue the sky just inside them.

    Demosaicing mixes them with the black outside, which would leave a dark, speckled ring in every
    dome. A sun on the rim is neither erased nor repeated.
    """
    (x, y), inner = lens.centre, lens.radius - _RIM_PIXELS
    # Points every half pixel around the ring reach all its pixels, without a pass over the image.
    around = np.exp(1j * np.arange(0, 2 * np.pi, 0.5 / lens.radius))
    offsets = np.outer(np.arange(inner, lens.radius + 1, 0.5), around).ravel()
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
