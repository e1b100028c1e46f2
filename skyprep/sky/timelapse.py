"""Obstacles from what stays fixed while a fixed camera's sky changes."""

from collections.abc import Iterable

import cv2
import numpy as np

from skyprep.colour import luminance
from skyprep.radiance_map import Sky
from skyprep.sky.labels import FEWEST_FRAMES
from skyprep.sky.masks.obstacles import enclosed_from_ground, with_margin, wrapped
from skyprep.sky.reduced import LABEL_ROWS, panorama_of, reduced
from skyprep.support.arrays import Floats, Image, Mask

# An edge is fixed if it has this much contrast, in ln per pixel, in this share of the frames.
_FAINTEST_EDGE, _PERSISTENCE = 0.025, 0.75
# Among few frames, clouds' edges line up by chance: the share starts here, and falls by frame.
_PERSISTENCE_OF_FEWEST, _RELIEF_PER_FRAME = 0.98, 0.04
_SHORTEST_EDGE, _SHORTEST_WIRE, _SHORTEST_SKYLINE = 6, 12, 24  # pixels
_MIN_CHANGE = 0.03
_HIGHEST_SKYLINE_DEG = 35


def fixed_obstacles(skies: Iterable[Sky]) -> Mask | None:
    """Return what stands still in a time-lapse, as a mask for `analyse`.

    Clouds' edges come and go, so a much fainter edge can be trusted than in a single image: a
    hazy ridge, a white wall, a wire. Give frames of one grid, spread over a day. The result is
    the top half of a lat-long image, or None if there are too few frames or nothing moved.
    """
    frames, slopes = [], []
    for sky in skies:
        panorama, seen = panorama_of(reduced(sky, LABEL_ROWS))
        brightness = luminance(panorama)
        level = np.median(brightness[seen]) if seen.any() else 0
        if level > 0:
            logs = wrapped(np.log(brightness / level + np.float32(0.01)))
            frames.append(logs[::4, ::4])
            slopes.append(_local_slopes(logs) * _away_from_edges(wrapped(seen)))
    if len(frames) < FEWEST_FRAMES or np.median(np.std(frames, axis=0)) < _MIN_CHANGE:
        return None

    across, down = np.stack(slopes, axis=1)
    across /= _narrowing(np.arange(len(across[0]))[:, None] + 0.5, len(across[0]))
    # A wall's edge keeps its orientation, even when the light turns its contrast around.
    strong, turn = np.hypot(across, down) > _FAINTEST_EDGE, 2 * np.arctan2(down, across)
    aligned = np.hypot(*(np.mean(strong * wave(turn), axis=0) for wave in (np.cos, np.sin)))
    # A ridge is darker than whatever passes behind it.
    darker_below = np.mean(down < -_FAINTEST_EDGE, axis=0)
    relief = _RELIEF_PER_FRAME * (len(frames) - FEWEST_FRAMES)
    needed = max(_PERSISTENCE, _PERSISTENCE_OF_FEWEST - relief)
    edges = _longer_than(np.maximum(aligned, darker_below) > needed, _SHORTEST_EDGE)
    skyline = _longer_than(edges, _SHORTEST_SKYLINE)
    skyline[: round(len(edges) * (1 - _HIGHEST_SKYLINE_DEG / 90))] = False
    barrier = edges | np.logical_or.accumulate(skyline, axis=0)
    return with_margin(_longer_than(edges, _SHORTEST_WIRE) | enclosed_from_ground(barrier))


def _local_slopes(logs: Image) -> Image:
    """Return the slopes across and down, less the clear sky's own broad gradient."""
    logs = cv2.GaussianBlur(logs, (3, 3), 0).astype(np.float32, copy=False)
    slopes = (cv2.Sobel(logs, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    return np.stack([slope - cv2.blur(slope, (11, 11)) for slope in slopes])


def _away_from_edges(seen: Mask) -> Mask:
    return cv2.erode(seen.view(np.uint8), np.ones((5, 5))) > 0


def _narrowing(rows: Floats, height: int) -> Floats:
    """Return a pixel's width over its height. Near the zenith, every edge looks long and level."""
    return np.sin(np.pi / 2 * rows / height)


def _longer_than(edges: Mask, pixels: int) -> Mask:
    _, regions, statistics, centres = cv2.connectedComponentsWithStats(edges.view(np.uint8))
    widths = statistics[:, cv2.CC_STAT_WIDTH] * _narrowing(centres[:, 1] + 0.5, len(edges))
    extents = np.maximum(widths, statistics[:, cv2.CC_STAT_HEIGHT])
    return edges & (extents > pixels).take(regions.astype(np.intp))
