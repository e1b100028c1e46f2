"""Continuing a sky past its rim and past obstacles."""

import cv2
import numpy as np
from numpy.typing import NDArray

from skyprep.arrays import Floats, Image, Mask


def extend(pixels: Floats, known: Mask) -> Image:
    """Return the image with its unknown pixels filled smoothly from the known ones around them.

    Do this before a warp or a convolution, which would otherwise pull black into the rim. The
    filling is a local mean, so take logarithms or remove the sun first.
    """
    layers = pixels.reshape(*known.shape, -1)
    filled = _push_pull(np.where(known[..., None], layers, 0).astype(np.float32), known)
    return filled.reshape(pixels.shape)


def _push_pull(weighted: NDArray, weights: NDArray) -> Image:
    """Fill from a half-size image, itself filled in the same way. `weighted` is premultiplied."""
    height, width, channels = weighted.shape
    weights = weights.astype(np.float32)
    means = weighted / np.maximum(weights, 1e-12)[..., None]
    trust = np.minimum(4 * weights, 1)[..., None]
    if max(height, width) == 1 or trust.min() == 1:
        return means
    half = (width + 1) // 2, (height + 1) // 2
    coarse = _push_pull(
        cv2.resize(weighted, half, interpolation=cv2.INTER_AREA).reshape(*half[::-1], channels),
        cv2.resize(weights, half, interpolation=cv2.INTER_AREA),
    )
    guess = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)
    return means * trust + guess.reshape(means.shape) * (1 - trust)
