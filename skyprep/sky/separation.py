"""Finding the sun's disc, and taking it out of the sky together with its lens glare."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from skyprep.arrays import Floats, Image
from skyprep.colour import WHITE_LUMINANCE, luminance
from skyprep.geometry.directions import Direction, angle_between
from skyprep.geometry.projections import Dome
from skyprep.image import Sky
from skyprep.metadata import SUN_RADIUS_DEG, Sun
from skyprep.sky.reduced import geometry_of, reduced
from skyprep.sky.window import cone_windows

_SEARCH_ROWS = 512
_CORE_DEG = 1.0
_GLARE_DEG = (2.0, 6.0)
# A disc stands this far above the sky around it, and holds this share of the sky's light. That
# leaves out silver linings, the moon at dusk and hot pixels.
_MIN_CONTRAST, _MIN_SHARE = 10.0, 0.002
_MIN_LUX = 20.0
_RINGS = 10


@dataclass(frozen=True, eq=False)
class Separation:
    """The sun, and the sunless values of the pixels that it was taken from."""

    sun: Sun
    flat_topped: bool
    """Whether the peak is a plateau wider than the sun, which is what clipping leaves."""
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    sunless: Image

    def remove_from(self, pixels: Image) -> None:
        pixels[self.rows, self.columns] = self.sunless


@dataclass(frozen=True, eq=False)
class _Cone:
    """The pixels above the horizon around a direction, as flat arrays."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    directions: Floats
    solid_angles: Floats
    colours: Image


def separate_sun(sky: Sky) -> Separation | None:
    """Return the sun as a light, at the sky's own resolution, or None if there is no disc.

    The sun's irradiance is exactly what the changed pixels lose. Only the sky above the horizon
    is touched, so the balance also holds in any dome made from the result.
    """
    guess, sky_energy = _brightest_spot(sky)
    if sky_energy <= 0:
        return None
    pixel_deg = float(np.degrees(sky.grid.pixel_angle))
    core_deg = min(max(_CORE_DEG, 2.3 * pixel_deg), 40.0)
    cone = _cone(sky, guess, max(_GLARE_DEG[1], 2 * core_deg) * 1.3 + 1)
    brightness = luminance(cone.colours)

    centre = guess.vector
    for _ in range(3):
        angles = angle_between(cone.directions, centre)
        core, ring = angles < core_deg, (angles > 1.5 * core_deg) & (angles < 2.5 * core_deg)
        if not (core.any() and ring.any()):
            return None
        peak, around = brightness[core].max(), np.quantile(brightness[ring], 0.6)
        if peak <= _MIN_CONTRAST * around / np.clip(pixel_deg / 1.5, 1, 4):
            return None
        excess = np.maximum(brightness[core] - around - 0.002 * peak, 0) * cone.solid_angles[core]
        centre = Direction.from_vector(excess @ cone.directions[core]).vector
    share = excess.sum() / sky_energy
    too_faint = sky.metadata.scale != "relative" and excess.sum() * WHITE_LUMINANCE < _MIN_LUX
    if share < _MIN_SHARE or too_faint:
        return None

    # Glare falls off about as the cube of the angle, so a stronger sun's reaches further.
    glare_deg = max(float(np.clip(7 * np.cbrt(share), *_GLARE_DEG)), 2 * core_deg)
    angles = angle_between(cone.directions, centre)
    inside = angles < glare_deg
    sunless = _without_glare(cone.colours, angles, max(core_deg, 0.3 * glare_deg), glare_deg)
    taken = cone.solid_angles[inside] @ (cone.colours[inside].astype(np.float64) - sunless)
    sunless[:, taken < 0] = cone.colours[inside][:, taken < 0]  # A red sun may have no blue.
    red, green, blue = map(float, np.maximum(taken, 0))

    top = brightness > 0.9 * peak
    disc_area = np.pi * np.radians(SUN_RADIUS_DEG) ** 2
    plateau = cone.solid_angles[top].sum() > max(1.5 * disc_area, 4.5 * sky.grid.pixel_angle**2)
    sun = Sun(Direction.from_vector(centre), (red, green, blue))
    return Separation(sun, bool(plateau), cone.rows[inside], cone.columns[inside], sunless)


def _brightest_spot(sky: Sky) -> tuple[Direction, float]:
    """Return where the sky is brightest, and Σ luminance × solid angle above the horizon."""
    small = reduced(sky, _SEARCH_ROWS)
    geometry = geometry_of(small.grid)
    brightness = luminance(small.pixels)
    smoothed = cv2.GaussianBlur(brightness * geometry.above, (3, 3), 0)
    x, y = cv2.minMaxLoc(smoothed, geometry.above.view(np.uint8))[3]
    energy = float(np.vdot(brightness, geometry.solid_angles))
    return Direction.from_vector(geometry.directions[y, x]), energy


def _cone(sky: Sky, centre: Direction, radius_deg: float) -> _Cone:
    parts = []
    for rows, columns in cone_windows(sky.grid, centre, min(radius_deg, 85.0)):
        directions = sky.grid.directions(rows, columns)
        solid_angles = sky.grid.solid_angles(rows, columns)
        seen = solid_angles > 0
        if not isinstance(sky.grid, Dome):
            seen &= directions[..., 2] >= 0
        down, across = np.nonzero(seen)
        places = down + rows.start, across + columns.start
        parts.append((*places, directions[seen], solid_angles[seen], sky.pixels[places]))
    return _Cone(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _without_glare(colours: Image, angles: Floats, core_deg: float, glare_deg: float) -> Image:
    """Return the colours within `glare_deg`, with the peak replaced by a rounded aureole.

    The aureole meets the measured profile in value and slope at `glare_deg`. The picture's own
    detail, its ratio to that profile, fades in from `core_deg` outwards.
    """
    floor = np.float32(1e-6 * np.median(colours.max(axis=1)) + 1e-30)
    logs = np.log(np.maximum(colours, floor))
    edges = np.linspace(core_deg, 1.3 * glare_deg, _RINGS + 1)
    rings = np.digitize(angles, edges)
    members = [ring for index in range(_RINGS) if (ring := rings == index + 1).any()]
    members = members or [angles == angles.max()]
    radii = np.log([np.median(angles[ring]) for ring in members])
    levels = np.array([np.median(logs[ring], axis=0) for ring in members])

    def profile(degrees: Floats) -> Floats:
        return np.stack([np.interp(np.log(degrees), radii, level) for level in levels.T], axis=-1)

    before, rim, after = profile(glare_deg * np.array([0.85, 1.0, 1.2]))
    slope = np.clip(np.mean(before - after) / np.log(1.2 / 0.85), 0, 1.5)
    inside = angles < glare_deg
    near = np.maximum(angles[inside], 1e-6)
    aureole = rim + slope / 2 * (1 - (near[:, None] / glare_deg) ** 2)
    fade = np.clip((near[:, None] - core_deg) / (glare_deg - core_deg), 0, 1)
    filled = np.exp(aureole + fade**2 * (3 - 2 * fade) * (logs[inside] - profile(near)))
    # Sharpening leaves black rings right beside a sun. Further out, light is only ever removed.
    beside = near[:, None] < core_deg
    return np.where(beside, filled, np.minimum(filled, colours[inside])).astype(np.float32)
