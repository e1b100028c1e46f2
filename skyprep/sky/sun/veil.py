"""Telling whether cloud may lie in front of a clipped sun, from the sky around it.

Haze, glare and an aperture's spikes look the same on opposite sides of the sun, and cloud does not.
Thin cloud is brightest just there: an optical depth of 0.1 about doubles the aureole.
"""

import numpy as np

from skyprep.geometry.directions import Direction, unit_vectors
from skyprep.radiance_map import Sky
from skyprep.sky.window import local_frame
from skyprep.support.arrays import Floats, Mask

# The rings that are compared, for pixels up to `_COARSE_DEG`. Coarser pixels widen them all.
_INNERMOST_DEG, _NEAR_DEG, _FAR_DEG, _STEP_DEG, _COARSE_DEG = 1.2, 4.25, 9.0, 0.25, 0.6
_SPOKES = 36
_CORE_SHARE = 0.4
_LEAST_UP, _FEWEST_PAIRS = 0.03, 120
# The most lopsidedness by the sun's elevation, near which cloud fades and shrinks below a pixel.
# Haze beyond the usual drowns cloud in proportion. Chosen on 2,400 simulated skies.
_USUAL_HAZE, _NOISE = 0.15, 0.007
_BLINDING_HAZE = 1.0
_ELEVATIONS = (10, 15, 20, 40)
_CLOUDLESS_FAR = (0.007, 0.010, 0.015, 0.035)
_CLOUDLESS_BESIDE = (0.0, 0.0, 0.012, 0.018)
_COARSEST_AMONG_CLOUDS_DEG = 1.05
"""For the zenith. A lower pixel spans more of a cloud layer, and a wisp can hide within it."""
_MOST_FLARE = 0.06
"""With no cloud further out, the near rings may be this lopsided. Real lenses give up to 0.052."""


def may_be_veiled(sky: Sky, sun: Direction, haze: float = 0.0) -> bool:
    """Return False only where the sky right beside the sun is seen to be free of cloud.

    Where there is cloud further out, the closest rings must be as even as noise allows.
    `haze` is the aerosol's optical depth along the beam.
    """
    pixel_deg = sky.grid.pixel_deg
    widening = max(pixel_deg / _COARSE_DEG, 1)
    first = max(_INNERMOST_DEG, 2.5 * pixel_deg)
    radii = np.arange(first, min(_FAR_DEG * widening, 60), _STEP_DEG * widening)
    inner = radii < _NEAR_DEG * widening
    if inner.all():
        return True
    logs, up, usable = _opposite_sides(sky, sun, radii)
    before = np.cumsum(usable.sum(axis=1)) - usable.sum(axis=1)
    closest = inner & usable.any(axis=1) & (before < _FEWEST_PAIRS)
    beside, near, far = (
        _lopsidedness(radii[part], logs[:, part], up[:, part], usable[part])
        for part in (closest, inner, ~inner)
    )
    contrast = _USUAL_HAZE / max(haze, _USUAL_HAZE)
    most_beside, most_far = (
        contrast * float(np.interp(sun.elevation, _ELEVATIONS, limits))
        for limits in (_CLOUDLESS_BESIDE, _CLOUDLESS_FAR)
    )
    if far < max(most_far, _NOISE):
        if near == np.inf:  # Clipping hides the near rings, and only thick haze excuses that.
            return haze < _BLINDING_HAZE
        return near > max(contrast * _MOST_FLARE, 3 * _NOISE)
    resolved = widening == 1 and pixel_deg < _COARSEST_AMONG_CLOUDS_DEG * sun.vector[2] ** 1.5
    return not resolved or beside >= most_beside


def _opposite_sides(sky: Sky, sun: Direction, radii: Floats) -> tuple[Floats, Floats, Mask]:
    """Return log green and the sine of elevation, 2 × rings × spokes, and the pairs that count.

    Demosaicing leaves false colours beside the clipped core, so what touches that is left out.
    """
    turns = np.arange(2 * _SPOKES).reshape(2, 1, _SPOKES) * np.pi / _SPOKES
    around = unit_vectors(turns, np.radians(radii)[:, None])
    directions = around @ local_frame(sun)
    colours, weights, seen = _neighbourhoods(sky, directions)
    peak = _neighbourhoods(sky, sun.vector)[0].max()
    spoilt = (colours.max(axis=-1) > _CORE_SHARE * peak) | ~seen
    spoilt |= (colours.min(axis=-1) <= 0) & (weights > 0)
    green = np.maximum((weights * colours[..., 1]).sum(axis=(-2, -1)), 1e-30)
    up = directions[..., 2]
    return np.log(green), up, np.all(~spoilt.any(axis=(-2, -1)) & (up > _LEAST_UP), axis=0)


def _neighbourhoods(sky: Sky, directions: Floats) -> tuple[Floats, Floats, Mask]:
    """Return the 4×4 pixels at each direction, weights to interpolate them, and their validity."""
    x, y = (np.asarray(along)[..., None] - 0.5 for along in sky.grid.to_pixels(directions))
    columns, rows = (np.floor(along).astype(np.intp) + np.arange(-1, 3) for along in (x, y))
    # A wider reach averages fine pixels' noise.
    reach = np.clip(np.radians(_STEP_DEG) / sky.grid.pixel_angle, 1, 2)
    across, down = (np.maximum(reach - np.abs(gap), 0) for gap in (columns - x, rows - y))
    weights = down[..., :, None] * across[..., None, :]
    height, width = sky.grid.shape
    at = np.clip(rows, 0, height - 1)[..., :, None], (columns % width)[..., None, :]
    seen = np.ones(weights.shape, bool) if sky.valid is None else sky.valid[at]
    return sky.pixels[at], weights / weights.sum(axis=(-2, -1), keepdims=True), seen


def _lopsidedness(radii: Floats, logs: Floats, up: Floats, usable: Mask) -> float:
    """Return the RMS of half the difference between the sides, less what a clear sky explains.

    That is the air's thickening towards the horizon, a shaded lens, and a misplaced centre.
    """
    if usable.sum() < _FEWEST_PAIRS:
        return np.inf

    def odd(values: Floats) -> Floats:
        return (values[0] - values[1]) / 2

    profile = np.median(logs, axis=(0, 2))
    slope, sky_share = np.gradient(profile, radii)[:, None], np.exp(profile[-1] - profile)[:, None]
    turns, height = np.arange(_SPOKES) * np.pi / _SPOKES, np.log(np.maximum(up, 0) + 0.05)
    terms = [slope * np.sin(turns), slope * np.cos(turns), radii[:, None] * np.sin(turns)]
    terms += [odd(height), odd(height**2), odd(height) * sky_share]
    design, differences = np.stack(terms, axis=-1)[usable], odd(logs)[usable]
    left = differences - design @ np.linalg.lstsq(design, differences)[0]
    return float(np.sqrt(np.mean(left**2)))
