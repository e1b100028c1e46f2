"""Telling from the top of a sky's range that it was clamped or tone-mapped.

The thresholds were set on clamped, tone-mapped and merely scaled copies of the real skies.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skyprep.colour import luminance
from skyprep.geometry.projections import LatLong
from skyprep.radiance_map import Sky
from skyprep.support.arrays import Image

_SAMPLE_ROWS = 256
# A clamp leaves one value in a channel. One on luminance is then rounded in three, as by RGBE.
_SAME_VALUE, _SAME_LUMINANCE = 0.002, 0.008
_NEAR_THE_TOP = 15  # times those
# A plateau of this share of the sky reaches past the glare that is taken out with the sun.
_WIDEST_PLATEAU = 0.005
_SUN_PIXELS = 16  # A few pixels of a coarse image are wide too, but are the sun.
_ONLY_THE_SUN = 1000  # times the median. Nothing else reaches so high a ceiling.
_BRIGHTEST_CURVED = 15  # A curve on luminance leaves a red sun's channel above 1.
# A curve's top lies above the first, and above the second if the sky has a sun.
_CURVE_TOP, _CURVED_SUN = 0.8, 0.98
_NO_ACCIDENT = 0.9995  # Only a curved sun, and hardly ever chance, leaves a top so near 1.
_MOST_CONTRAST = 20  # of such a top over the median
# Its shoulder keeps a tenth of the sky above this share of the top. Real skies have up to 0.41,
# but for flat overcasts.
_SHOULDER = 0.45
_ONE_HUE = 0.2  # the range of ln(red / blue) in fog
_WHITE, _PALE = 0.99, 0.9  # the lowest of the channels' tops over the highest


class Ceiling(NamedTuple):
    reached: bool
    """Whether values pile up at the image's highest."""
    cuts_the_sky: bool
    """Whether more than the sun has surely lost light."""
    like_a_display: bool
    """Whether the values crowd under 1, as a tone curve leaves them. Closed cloud may do so too."""


def find_ceiling(sky: Sky) -> Ceiling:
    """Check the top of the range above the horizon, on values that no resampling has mixed."""
    grid = sky.grid
    step = max(1, grid.shape[0] // _SAMPLE_ROWS)
    rows = grid.width // 4 if isinstance(grid, LatLong) else None
    sample: np.ndarray = cv2.resize(
        sky.pixels[:rows], None, None, 1 / step, 1 / step, cv2.INTER_NEAREST
    )
    channels: Sequence[np.ndarray] = cv2.split(sample)
    brightest, brightness = reduce(np.maximum, channels), luminance(sample)
    top = float(brightest.max())
    at_top = max(_piled_up(brightest, _SAME_VALUE), _piled_up(brightness, _SAME_LUMINANCE), key=len)
    reached = len(at_top) > 0
    low = sky.metadata.scale == "relative" and top < _BRIGHTEST_CURVED
    # Dividing by the peak leaves it at 1. A curve gets there only with many values.
    curved = low and (reached or not _is_normalised(sky.pixels[:rows]))
    telling = low and top > _CURVE_TOP and _has_hues(channels)
    cut = (
        low and _CURVED_SUN < top <= 1 and (reached or (telling and _is_squeezed(channels, curved)))
    )
    zenith_angles = (at_top * step + 0.5) * np.pi / grid.shape[0]
    area = np.pi / 2 * np.sin(zenith_angles).sum() if rows else len(at_top)
    cut |= area > max(_WIDEST_PLATEAU * brightest.size, _SUN_PIXELS)
    cut = cut and top < _ONLY_THE_SUN * np.median(brightest[::7, ::7])
    shoulder = max(_shoulder(brightest), _shoulder(brightness)) if curved else 0
    return Ceiling(reached, bool(cut or shoulder > _NO_ACCIDENT), telling and shoulder > 0)


def _is_normalised(pixels: Image) -> bool:
    return any(abs(peak - 1) < 1e-6 for peak in (pixels.max(), luminance(pixels).max()))


def _piled_up(values: Image, tolerance: float) -> NDArray[np.intp]:
    """Return the rows of the highest values, if they outnumber those that are a little lower."""
    top = values.max()
    at_top = np.flatnonzero(values >= (1 - tolerance) * top)
    if len(at_top) > 3:
        near = np.count_nonzero(values >= (1 - _NEAR_THE_TOP * tolerance) * top)
        if len(at_top) > near / 2:
            return at_top // values.shape[1]
    return at_top[:0]


def _has_hues(channels: Sequence[Image]) -> bool:
    """Fog has a white top and little contrast too, but one hue."""
    red, _, blue = (channel[::7, ::7] for channel in channels)
    lit = (red > 0) & (blue > 0)
    hues = np.log(red[lit] / blue[lit])
    return bool(lit.any() and np.ptp(np.quantile(hues, [0.02, 0.98])) > _ONE_HUE)


def _is_squeezed(channels: Sequence[Image], curved: bool) -> bool:
    """Whether the top is white, or is pale in a sky without contrast."""
    tops, blue = [channel.max() for channel in channels], channels[2][::7, ::7]
    flat = curved and max(tops) < 2 * np.median(blue[blue > 0])
    return bool(min(tops) > (_PALE if flat else _WHITE) * max(tops))


def _shoulder(values: Image) -> float:
    """Return the top if much of the sky crowds under 1, or else 0. Scaling leaves a lone peak."""
    top = float(values.max())
    if not _CURVE_TOP < top < 1.0001:
        return 0
    holds_a_sun = _NO_ACCIDENT < top < _MOST_CONTRAST * np.median(values[::7, ::7])
    return top if holds_a_sun or np.mean(values > _SHOULDER * top) > 0.1 else 0
