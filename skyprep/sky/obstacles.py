"""Trees, buildings, masts and hills in a single image.

The sky is whatever can be reached from overhead without crossing a sharp edge or a colour that
no sky has. Clouds always have a soft side to get in by; things that stand on the ground do not.
"""

import cv2
import numpy as np

from skyprep.arrays import Image, Mask
from skyprep.sky.reduced import PANORAMA_WIDTH


def find_obstacles(panorama: Image, valid: Mask) -> Mask:
    """Return what hides the sky in the top half of a sunless lat-long image, with a margin."""
    rows, width = valid.shape
    if not valid.any():
        return ~valid
    pad = width // 16
    wrapped = cv2.copyMakeBorder(panorama, 0, 0, pad, pad, cv2.BORDER_WRAP)
    valid = np.pad(valid, ((0, 0), (pad, pad)), mode="wrap")
    level = np.median(wrapped[::4, ::8, 2][valid[::4, ::8]]) if valid[::4, ::8].any() else 0
    red, green, blue = cv2.split(cv2.log(wrapped + np.float32(0.01 * level + 1e-30)))
    elevation = (90 * (1 - (np.arange(rows, dtype=np.float32) + 0.5) / rows))[:, None]

    coarseness = PANORAMA_WIDTH / width
    square = np.ones((3, 3), np.uint8)
    edge = cv2.morphologyEx(blue, cv2.MORPH_GRADIENT, square) / np.sqrt(coarseness)
    sharp = edge > np.interp(elevation, [0, 10, 30], [0.25, 0.3, 0.35]).astype(np.float32)
    dark = np.maximum(blue, red - 0.5) < np.log(0.3 * level + 1e-30)
    leafy = (green - np.maximum(red, blue) > 0.12) & (blue < np.log(level + 1e-30))
    barrier = ((sharp | dark | leafy) & valid).view(np.uint8)
    barrier = cv2.morphologyEx(barrier, cv2.MORPH_CLOSE, square)

    count, regions = cv2.connectedComponents(1 - barrier, connectivity=4)
    is_sky = np.bincount(regions[: rows // 2].ravel(), minlength=count) > 0.005 * regions.size
    is_sky[0] = False
    count, regions = cv2.connectedComponents((~is_sky[regions] | ~valid).view(np.uint8))
    grounded = np.bincount(regions[-max(2, rows // 64) :].ravel(), minlength=count) > 0
    grounded[0] = False
    obstacles = (grounded[regions] & valid).view(np.uint8)
    margin = 2 * max(1, round(3 / coarseness)) + 1
    obstacles = cv2.dilate(obstacles, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (margin,) * 2))
    return obstacles[:, pad:-pad] > 0
