"""Trees, buildings, masts and hills in a single image.

The sky is whatever can be reached from overhead without crossing a sharp edge or a colour that
no sky has. Clouds have a soft side to get in by; things that stand on the ground do not. All
images here are panoramas: the top half of a lat-long.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from skyprep.arrays import Image, Mask
from skyprep.sky.reduced import PANORAMA_WIDTH

_SQUARE = np.ones((3, 3), np.uint8)
_MARGIN_DEG = 1.0
_REACH_DEG = 7.0


def find_obstacles(panorama: Image, valid: Mask) -> Mask:
    """Return what hides the sky in a sunless panorama, with a margin around it."""
    rows, width = valid.shape
    sample = panorama[::4, ::4, 2][valid[::4, ::4]]
    if not sample.any():
        return np.zeros_like(valid)
    level = np.median(sample) or sample.max()
    red, green, blue = cv2.split(cv2.log(wrapped(panorama) / level + np.float32(0.01)))
    valid = wrapped(valid)
    elevation = (90 * (1 - (np.arange(rows) + 0.5) / rows))[:, None]

    # Blue shows obstacles best: the sky has most of it, and leaves, brick and soil have least.
    edge = cv2.morphologyEx(blue, cv2.MORPH_GRADIENT, _SQUARE) * (width / PANORAMA_WIDTH) ** 0.5
    sharp = edge > np.interp(elevation, [0, 10, 30], [0.25, 0.3, 0.35]).astype(np.float32)
    dark = np.maximum(blue, red - 0.5) < np.log(0.3)
    leafy = (green - np.maximum(red, blue) > 0.12) & (blue < 0)
    # Sunlit clouds have sharp edges too, but are bright on both sides and far from anything dim.
    broken_cloud = sharp[: rows // 2].mean() > 0.02  # Then even the blue between counts as dim.
    dim = (dark | leafy | (sharp & (blue < np.log(0.55 if broken_cloud else 0.85)))) & valid
    dim[-1] = True
    from_dim = cv2.distanceTransform((~dim).view(np.uint8), cv2.DIST_L2, 3) * (360 / width)
    sharp &= (from_dim < _REACH_DEG) | ((edge > 0.7) & (elevation < 15))

    barrier = sharp | dark | leafy | _masts(red, valid)
    obstacles = enclosed_from_ground(barrier & valid, ~valid) & valid
    if obstacles[-2:].any(axis=0).mean() > 0.1:  # Land somewhere means hazy land all around.
        obstacles[-max(1, rows // 90) :] = True
    return with_margin(obstacles)


def _masts(red: NDArray[Any], valid: Mask) -> Mask:
    """Return thin upright lines, light or dark, with their arms. Distant clouds lie flat."""

    def standing_out(shape: tuple[int, int], contrast: float) -> NDArray[np.uint8]:
        lighter = cv2.morphologyEx(red, cv2.MORPH_TOPHAT, np.ones(shape))
        darker = cv2.morphologyEx(red, cv2.MORPH_BLACKHAT, np.ones(shape))
        return ((np.maximum(lighter, darker) > contrast) & valid).view(np.uint8)

    rows = len(red)
    thin = standing_out((5, 5), 0.1)
    if rows < PANORAMA_WIDTH // 4 or thin[: 2 * rows // 3].mean() > 0.01:
        return np.zeros_like(valid)  # Masts are lost among pixels this coarse, or cloud this fine.
    upright = cv2.erode(standing_out((1, 5), 0.15), np.ones((7, 1)))
    with_arms = cv2.bitwise_and(thin, cv2.dilate(upright, np.ones((29, 25))))
    return cv2.dilate(with_arms, _SQUARE) > 0


def wrapped(panorama: NDArray[Any]) -> NDArray[Any]:
    """Continue a panorama past its seam on both sides. `with_margin` cuts that off again."""
    pad = len(panorama) // 4
    return np.concatenate([panorama[:, -pad:], panorama, panorama[:, :pad]], axis=1)


def enclosed_from_ground(barrier: Mask, unknown: Mask | bool = False) -> Mask:
    """Return the barrier and what it shuts off from the open sky, where they reach the horizon."""
    rows = len(barrier)
    closed = cv2.morphologyEx(barrier.view(np.uint8), cv2.MORPH_CLOSE, _SQUARE)
    count, regions = cv2.connectedComponents(1 - closed, connectivity=4)
    is_sky = np.bincount(regions[: rows // 2].ravel(), minlength=count) > 0.005 * regions.size
    is_sky[0] = False
    count, regions = cv2.connectedComponents(
        (~is_sky.take(regions.astype(np.intp)) | unknown).view(np.uint8)
    )
    grounded = np.bincount(regions[-max(2, rows // 64) :].ravel(), minlength=count) > 0
    grounded[0] = False
    return grounded.take(regions.astype(np.intp))


def with_margin(obstacles: Mask) -> Mask:
    """Widen a wrapped mask to take in twigs and blur, and cut it back to one turn."""
    rows = len(obstacles)
    side = 2 * max(1, round(_MARGIN_DEG * rows / 90)) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    return cv2.dilate(obstacles.view(np.uint8), disc)[:, rows // 4 : -(rows // 4)] > 0
