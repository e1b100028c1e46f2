"""The lower half of a lat-long (equirectangular) sky."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal, get_args

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from skymodel.synthesis.sunless import split_rows
from skyprep import Projection, Sun
from skyprep.support.arrays import Floats, Image

Ground = Literal["plain", "mirror", "black"]
GROUNDS = get_args(Ground)
ALBEDO = 0.20, 0.18, 0.15  # bare earth near the eye. The land that lights the clouds is darker.
# The rest was chosen by eye, on camera views from noon to dusk.
_HAZE_DEG = 0.12  # ground this far below the horizon is 63% hidden by haze
_GLOW_DEG = 4  # without this cut-off, a low sun's glow would lie on the ground as on water
_FAR_DEG, _NEAR_DEG = 1, 8  # between these, the ground comes out of the horizon's shade
_SKYLINE_BLUR_DEG = 2
_AIRLIGHT_MARGIN = 2.5  # over the mean light around, as haze throws a glow forwards


def ground_rows(target: Projection) -> list[slice]:
    """Return the rows below the horizon, in bands."""
    return split_rows(target, target.sky_rows, target.shape[0])


def with_plain_ground(
    sunless: Iterable[Image], target: Projection, sun: Sun | None
) -> Iterator[Image]:
    """Yield the sky's bands, and then level, matte earth in their light, fading into haze."""
    row_means = []
    for pixels in sunless:
        row_means.append(pixels.mean(axis=1, dtype=np.float64))
        last_row = pixels[-1].copy()
        yield pixels
    earth, airlight = _lit(np.concatenate(row_means), target, sun)

    skyline = _smooth_floor(last_row)
    # After sunset the horizon glows with far, high air, and the air before the land is dark.
    veil = np.minimum(skyline, airlight)
    # Land under a dark horizon lies in the shade of the clouds that darken it.
    far_earth = np.minimum(earth, skyline)
    earth, far_earth, veil = (each.astype(np.float32) for each in (earth, far_earth, veil))
    step = 360 / target.width
    for rows in ground_rows(target):
        depression = target.centres(rows)[1][..., None] * step - 90
        # The distance to the ground is the eye's height over the tangent of the depression.
        haze = -np.expm1(-np.radians(_HAZE_DEG) / np.tan(np.radians(depression)))
        haze *= np.exp(-((depression / _GLOW_DEG) ** 2))
        near = np.clip((depression - max(_FAR_DEG, step)) / (_NEAR_DEG - _FAR_DEG), 0, 1)
        land = far_earth + (near * near * (3 - 2 * near)).astype(np.float32) * (earth - far_earth)
        yield land + haze.astype(np.float32) * (veil - land)


def _lit(row_means: Floats, target: Projection, sun: Sun | None) -> tuple[Floats, Floats]:
    """Return the earth's radiance, and the most that low air can have."""
    step = 2 * np.pi / target.width
    heights = np.cos(np.minimum(np.arange(len(row_means) + 1) * step, np.pi / 2))
    mean_sky, irradiance = -np.diff(heights) @ row_means, -np.pi * np.diff(heights**2) @ row_means
    beam = np.array(sun.irradiance if sun else (0.0, 0.0, 0.0))
    sun_up = max(sun.direction.vector[2], 0) if sun else 0
    earth = np.multiply(ALBEDO, irradiance + beam * sun_up) / np.pi
    return earth, _AIRLIGHT_MARGIN * (mean_sky + earth) / 2 + beam


def _smooth_floor(row: Image) -> Floats:
    """Return a smooth curve that is nowhere above the row. Following it closely would streak."""
    reach = round(_SKYLINE_BLUR_DEG * len(row) / 360)
    floor = minimum_filter1d(row.astype(np.float64), 4 * reach + 1, axis=0, mode="wrap")
    for _ in range(2):
        floor = uniform_filter1d(floor, 2 * reach + 1, axis=0, mode="wrap")
    return np.clip(floor, 0, row) * (1 - 1e-6)  # whatever the rounding


def with_mirror(
    upper: Iterable[Image], target: Projection, scratch: Path | None
) -> Iterator[Image]:
    """Yield the bands and then their reflection. They wait in a nameless file in `scratch`."""
    height, width = target.shape
    row_bytes = width * 3 * 4
    with TemporaryFile(dir=scratch) as file:
        for pixels in upper:
            file.write(np.ascontiguousarray(pixels).data)
            yield pixels
        for rows in reversed(target.bands()):
            if (count := min(rows.stop, height // 2) - rows.start) > 0:
                file.seek(rows.start * row_bytes)
                yield np.frombuffer(file.read(count * row_bytes), "f4").reshape(-1, width, 3)[::-1]
