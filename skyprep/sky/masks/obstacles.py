"""Trees, buildings, masts and hills in a single image.

Whatever stands behind a sharp edge and reaches the ground is a suspect, and that includes many
low clouds. But the air in front of a cloud keeps it about as bright as the sky beside it, so only
a suspect that is darker than the open sky nearby, or green, is certainly solid. Its paler parts
are taken with it as far as no cloud nearby could explain their edges.

All images here are panoramas: the top half of a lat-long. Contrasts are differences of ln radiance,
and 0 is the median of blue. They were set on the even-numbered WSISEG pictures and 57 HDR skies.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from skyprep.sky.masks.blueness import ramp
from skyprep.sky.reduced import PANORAMA_WIDTH, resized
from skyprep.support.arrays import Image, Mask

_SQUARE = np.ones((3, 3), np.uint8)
# A sharp edge's contrast over three pixels, by elevation in degrees. Haze softens low ones.
_SHARP = (0, 10, 30), (0.25, 0.3, 0.35)
_BLACK = 0.005  # of the median. Nothing was captured there, whether or not it reaches the ground.
_DIM, _DARK = -0.6, -1.2
_LEAFY = 0.12  # green over both other channels
_STEEPEST_FADE = 0.1  # per pixel, under a storm, or at a lens's rim
_NEARBY_DEG = 14
# These pairs run from a calm sky to one that is busy with clouds.
_BUSY_SHARE = 0.01, 0.04  # of the open sky that has an edge
_SOLID_CONTRAST = 0.1, 0.45
_REACH_DEG = 7.0, 1.0
_FRINGE_DEG = 4.0  # Edges this close to something solid say nothing about clouds.
_COARSE_ROWS = 32
_STEPS = 256  # per unit of contrast, since morphology is faster on integers
# The detail, at 64 rows, that a quarter of a featureless sky stays under. Thin cloud has 0.0034.
# These were set on the 57 HDR skies as domes of 128 and 256 pixels.
_FEATURELESS = 0.003
_TWIG_EDGE, _TWIG_SHADE, _ABOVE_HAZE_DEG = 0.15, 0.1, 6
# A wall's side is a step of this many times the slope beside it, and the second more. These were
# set on pale walls drawn into the HDR skies of half of the sites.
_CRISP, _FAINTEST_SIDE, _FAINTEST_ROOF = 1.5, 0.04, 0.1
_SHORTEST_SIDE_DEG, _FEWEST_SIDE_ROWS = 7, 7


def find_obstacles(panorama: Image, valid: Mask) -> Mask:
    """Return what hides the sky in a sunless panorama, with a margin around it."""
    rows = len(valid)
    sample = panorama[::4, ::4, 2][valid[::4, ::4]]
    if not sample.sum() > 0:
        return np.zeros_like(valid)
    level = np.median(sample[sample > _BLACK * sample.mean()])
    red, green, blue = (wrapped(np.log(each / level + 0.01)) for each in cv2.split(panorama))
    holes = wrapped(valid) & (np.maximum(np.maximum(red, green), blue) < np.log(0.01 + _BLACK))
    valid = wrapped(valid) & ~holes
    elevation = 90 * (1 - (np.arange(rows, dtype=np.float32)[:, None] + 0.5) / rows)

    # Blue shows obstacles best: the sky has most of it, and leaves, brick and soil have least.
    edge = np.maximum(_edges(blue), _edges(blue - red) / 2)
    sharp = edge > np.interp(elevation, *_SHARP).astype(np.float32)
    leafy = (green - np.maximum(red, blue) > _LEAFY) & (blue < 0)
    dark = _suddenly_dark(np.maximum(blue, red - 0.5))
    dark |= _blurred_twigs(blue, edge, valid) & (elevation > _ABOVE_HAZE_DEG)
    suspects = enclosed_from_ground((sharp | dark | leafy) & valid, ~valid, blue > _DIM)

    floor = _darkest_nearby(blue, valid & ~suspects)
    glare = np.maximum(floor, 0)  # Near the sun, a cloud's shade is far darker than its rim.
    plainly_solid = suspects & (floor - blue > _SOLID_CONTRAST[1] + glare)
    plainly_solid[-1] = True
    side = 2 * round(_FRINGE_DEG * rows / 90) - 1
    fringe = cv2.dilate(plainly_solid.view(np.uint8), np.ones((max(side, 1),) * 2)) > 0
    busy = _busy(blue, valid & ~(suspects & fringe))
    darker = floor - blue > _between(_SOLID_CONTRAST, busy) + busy * glare
    # Haze takes the blue out of a sunset, but leaves its red.
    red_floor = _darkest_nearby(red, valid & ~suspects)
    sunward = ramp(red_floor - np.median(red_floor[:, ::64], axis=1, keepdims=True), 0.3, 0.7)
    afterglow = (sunward > 0) & (red > np.maximum(red_floor - 0.3, 0.7)) & (elevation < 10)
    solid = ((darker & ~afterglow | leafy) & suspects | _walls(red, blue, edge)) & valid

    # Against the light, nothing on the ground is pale, and an edge in blue alone is haze.
    doubt = np.maximum(busy, sunward)
    sharp &= ~afterglow | (_edges(red) > _SHARP[1][0] / 2)
    pale_parts = sharp & (_degrees_from(solid) < _between(_REACH_DEG, doubt))
    barrier = solid | pale_parts | _masts(red, valid, calm=doubt < 0.5)
    obstacles = enclosed_from_ground(barrier & valid, ~valid) & valid
    if solid[-2:].any(axis=0).mean() > 0.1:  # Land somewhere means hazy land all around.
        obstacles[-max(1, rows // 90) :] = True
    # Among busy clouds, the sharp outline is margin enough.
    fringed = obstacles & (busy < 0.5) | cv2.dilate(holes.view(np.uint8), _SQUARE).view(bool)
    return with_margin(fringed) | unwrapped(obstacles)


def _between(ends: tuple[float, float], share: Image) -> Image:
    return ends[0] + (ends[1] - ends[0]) * share


def _degrees_from(solid: Mask) -> Image:
    """Return the distance to the nearest solid thing, or to the ground."""
    elsewhere = ~solid
    elsewhere[-1] = False
    pixels = cv2.distanceTransform(elsewhere.view(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(pixels * (90 / len(solid)), np.float32)


def _edges(logs: NDArray[Any]) -> Image:
    """Return the contrast across each pixel, less what coarse pixels add to a mere slope."""
    fineness = (4 * len(logs) / PANORAMA_WIDTH) ** 0.5
    return np.asarray(cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, _SQUARE) * fineness, np.float32)


def _suddenly_dark(logs: Image) -> Mask:
    """Return what is dark, unless the sky above fades to it."""
    fade = _STEEPEST_FADE * np.arange(len(logs), dtype=np.float32)[:, None]
    faded = np.maximum.accumulate(np.minimum(logs, -0.5) + fade) - fade
    return (logs < _DARK) & (logs < faded - 0.7)


def _blurred_twigs(blue: Image, edge: Image, valid: Mask) -> Mask:
    """Return the dim mottling that coarse pixels make of a bare tree, unless it could be cloud."""
    rows = len(blue)
    low = slice(rows // 3, None)
    if rows >= PANORAMA_WIDTH // 4 or not valid[low].any():
        return np.zeros_like(valid)
    detail = np.abs(blue - cv2.blur(blue, (5, 5)))[low][valid[low]]
    if np.quantile(detail, 0.25) * rows / 64 > _FEATURELESS:
        return np.zeros_like(valid)
    usual = np.minimum(np.median(blue, axis=1, keepdims=True), 0)
    return (edge > _TWIG_EDGE) & (blue < usual - _TWIG_SHADE)


def _coarse(values: NDArray[Any]) -> Image:
    step = max(1, len(values) // _COARSE_ROWS)
    shape = len(values) // step, values.shape[1] // step
    return resized(values.astype(np.float32, copy=False), shape)


def _darkest_nearby(logs: NDArray[Any], open_sky: Mask) -> Image:
    """Return the darkest patch of open sky around each pixel, or else around the nearest above."""
    share = _coarse(open_sky)
    patches = np.where(share > 0.3, _coarse(logs * open_sky) / np.maximum(share, 0.3), np.inf)
    reach = round(_NEARBY_DEG * len(share) / 90)
    darkest = cv2.erode(patches, np.ones((reach | 1, 2 * reach + 1)))
    known = darkest <= logs.max()
    above = np.maximum.accumulate(np.arange(len(share))[:, None] * known)
    return resized(np.take_along_axis(np.where(known, darkest, 0), above, axis=0), logs.shape)


def _busy(blue: NDArray[Any], open_sky: Mask) -> Image:
    """Return, from 0 to 1, whether the open sky around each pixel has clouds with edges."""
    inner = cv2.erode(open_sky.view(np.uint8), np.ones((5, 5)))
    edges = ramp(_edges(cv2.medianBlur(blue, 3)), 0.12, 0.25)  # The median drops wires.
    total, weight = (
        cv2.GaussianBlur(each, (0, 0), 20 * len(each) / 90)
        for each in (_coarse(edges * inner), _coarse(inner))
    )
    return resized(ramp(total / np.maximum(weight, 1e-4), *_BUSY_SHARE), blue.shape)


def _walls(red: Image, blue: Image, edge: Image) -> Mask:
    """Return what an outline shuts in between two upright edges. No cloud has straight sides."""

    def step(reach: int) -> Image:
        across = (cv2.absdiff(each[:, 2 * reach :], each[:, : -2 * reach]) for each in (red, blue))
        return np.pad(cv2.max(*across), ((0, 0), (reach, reach)))

    narrow = step(1)
    beside = cv2.max(np.roll(narrow, 2, axis=1), np.roll(narrow, -2, axis=1))
    # The sky is the same on both sides of a pole.
    crisp = (narrow > _CRISP * beside + _FAINTEST_SIDE) & (step(4) > narrow / 2)
    length = np.ones((max(round(_SHORTEST_SIDE_DEG * len(red) / 90), _FEWEST_SIDE_ROWS) | 1, 1))
    straight = cv2.erode(crisp.view(np.uint8), length, borderValue=0)
    if not straight.any():
        return np.zeros(red.shape, bool)
    # Where the sky has the wall's colour, a side has a gap.
    sides = cv2.dilate(straight, np.ones((3 * len(length), 1))) > 0
    outline = sides | (edge > _FAINTEST_ROOF)
    count, numbers = cv2.connectedComponents((~outline).view(np.uint8), connectivity=4)
    regions = numbers.astype(np.intp)
    y, x = np.nonzero(sides)
    left, right = (
        np.bincount(regions[y, (x + shift) % red.shape[1]], minlength=count) >= len(length) // 2
        for shift in (3, -3)
    )
    walled = left & right
    walled[0] = walled[regions[: len(red) // 9]] = False  # the outline, and the open sky
    # Sky that a cloud cuts off over a roof also meets both sides, but lies mostly beyond them.
    for number in np.flatnonzero(walled):
        areas = np.count_nonzero(regions == number, axis=0)
        first, last = (x[regions[y, (x + shift) % red.shape[1]] == number] for shift in (3, -3))
        walled[number] = 2 * areas[first.min() : last.max()].sum() > areas.sum()
    return cv2.dilate(walled[regions].view(np.uint8), np.ones((5, 5))) > 0


def _masts(red: NDArray[Any], valid: Mask, calm: Mask) -> Mask:
    """Return thin upright lines, light or dark, with their arms where the sky is calm."""

    def standing_out(shape: tuple[int, int], contrast: float) -> NDArray[np.uint8]:
        lighter = cv2.morphologyEx(steps, cv2.MORPH_TOPHAT, np.ones(shape))
        darker = cv2.morphologyEx(steps, cv2.MORPH_BLACKHAT, np.ones(shape))
        return ((np.maximum(lighter, darker) > int(contrast * _STEPS)) & valid).view(np.uint8)

    if len(red) < PANORAMA_WIDTH // 4:
        return np.zeros_like(valid)  # Masts are lost among pixels this coarse.
    steps = (red * _STEPS).astype(np.int16)
    upright = cv2.morphologyEx(standing_out((1, 5), 0.15), cv2.MORPH_OPEN, np.ones((7, 1)))
    thin = standing_out((5, 5), 0.1)
    if thin[: 2 * len(red) // 3].mean() > 0.01:
        return upright > 0  # Arms are lost among cloud this fine.
    arms = cv2.bitwise_and(thin & calm, cv2.dilate(upright, np.ones((23, 25))))
    return (cv2.dilate(arms, _SQUARE) > 0) | (upright > 0)


def wrapped(panorama: NDArray[Any]) -> NDArray[Any]:
    """Continue a panorama past its seam on both sides. `unwrapped` cuts that off again."""
    pad = len(panorama) // 4
    return np.concatenate([panorama[:, -pad:], panorama, panorama[:, :pad]], axis=1)


def unwrapped(mask: Mask) -> Mask:
    pad = len(mask) // 4
    return mask[:, pad:-pad]


def enclosed_from_ground(
    barrier: Mask, unknown: Mask | bool = False, bright: Mask | bool = True
) -> Mask:
    """Return the barrier and what it shuts off from the open sky, where they reach the horizon.

    Open sky is a region with many `bright` pixels above 45°. A tall, plain wall has few.
    """
    rows = len(barrier)
    closed = cv2.morphologyEx(barrier.view(np.uint8), cv2.MORPH_CLOSE, _SQUARE)
    count, regions = cv2.connectedComponents(1 - closed, connectivity=4)
    high = np.s_[: rows // 2, ::4]
    seen = (regions[high] * np.broadcast_to(bright, regions.shape)[high]).ravel()
    is_sky = np.bincount(seen, minlength=count) > 0.005 * regions.size / 4
    is_sky[0] = False
    count, regions = cv2.connectedComponents(
        (~is_sky.take(regions.astype(np.intp)) | unknown).view(np.uint8)
    )
    grounded = np.bincount(regions[-max(2, rows // 64) :].ravel(), minlength=count) > 0
    grounded[0] = False
    return grounded.take(regions.astype(np.intp))


def with_margin(obstacles: Mask) -> Mask:
    """Widen a wrapped mask by the pixels that its outline cuts, and trim it to one turn."""
    return unwrapped(cv2.dilate(obstacles.view(np.uint8), _SQUARE) > 0)
