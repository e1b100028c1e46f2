"""Distances between two sets of feature vectors, each samples × dimensions."""

import numpy as np

from skyprep.arrays import Floats
from skyprep.errors import SkyError

_ROWS_AT_ONCE = 1024


def kid(first: Floats, second: Floats) -> float:
    """Return the kernel distance: the unbiased squared MMD under the kernel (x·y / d + 1)³.

    It uses every pair. Samples of one distribution score 0 on average, so it can be negative.
    """
    first, second = _checked(first), _checked(second)
    return _mean_within(first) + _mean_within(second) - 2 * _mean_kernel(first, second)


def fid(first: Floats, second: Floats) -> float:
    """Return the squared Fréchet distance between Gaussians fitted to the two sets.

    It grows as the sets shrink, so compare only figures from equal sample counts.
    """
    first, second = _checked(first), _checked(second)
    a, b = _covariance_factor(first), _covariance_factor(second)
    # tr √(AᵀA BᵀB) is the nuclear norm of ABᵀ, which stays exact for singular covariances.
    overlap = np.linalg.norm(a @ b.T, "nuc")
    shift = first.mean(0) - second.mean(0)
    return max(float(shift @ shift + (a * a).sum() + (b * b).sum() - 2 * overlap), 0.0)


def _checked(features: Floats) -> Floats:
    if len(features) < 2:
        raise SkyError(f"KID and FID need two or more samples a side, not {len(features)}.")
    return np.asarray(features, np.float64)


def _kernel(products: Floats, dimensions: int) -> Floats:
    base = products / dimensions + 1
    return base * base * base


def _mean_kernel(first: Floats, second: Floats) -> float:
    total = sum(
        _kernel(first[start : start + _ROWS_AT_ONCE] @ second.T, first.shape[1]).sum()
        for start in range(0, len(first), _ROWS_AT_ONCE)
    )
    return float(total) / (len(first) * len(second))


def _mean_within(features: Floats) -> float:
    count, dimensions = features.shape
    with_itself = float(_kernel((features * features).sum(1), dimensions).mean())
    return (count * _mean_kernel(features, features) - with_itself) / (count - 1)


def _covariance_factor(features: Floats) -> Floats:
    """Return a matrix R, at most square, whose RᵀR is the sample covariance."""
    return np.linalg.qr((features - features.mean(0)) / np.sqrt(len(features) - 1), mode="r")
