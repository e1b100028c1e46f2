"""Finding the spot that the sun makes in an image, be it a disc, a plateau or a faint dot."""

from dataclasses import dataclass

import cv2
import numpy as np

from skyprep.colour import WHITE_LUMINANCE, luminance
from skyprep.geometry.directions import Direction, angle_between
from skyprep.geometry.lens import FisheyeLens
from skyprep.geometry.projections import LatLong
from skyprep.radiance_map import Sky
from skyprep.sky.disc import SUN_SOLID_ANGLE
from skyprep.sky.reduced import geometry_of, reduced
from skyprep.sky.window import whole_cone
from skyprep.support.arrays import Floats

SEARCH_ROWS = 512
_CORE_DEG, _WIDEST_CORE_DEG, _WIDEST_PLATEAU_DEG = 1.0, 35.0, 6.0
# A disc stands this far above the sky around it, and holds this share of the sky's light. That
# leaves out silver linings, the moon at dusk and hot pixels.
_DISC_CONTRAST, _DISC_SHARE = 10.0, 0.002
# A fainter spot must stand this far above nearly all of the ring around it, which no streak does.
_SPOT_CONTRAST = 2.0
_MIN_LUX = 20.0
# The RMS length of what lies above that share of the peak. Rendered silver linings that are 3° from
# the sun have more, and real veiled discs half as much.
_SMEARED_DEG, _SMEAR_FROM = 1.45, 0.2
# A flat top lies above this share of the peak. It and a blunt spot's half cover more than these
# many suns, and pixels.
_TOP, _FLAT_AREA, _BLUNT_AREA = 0.9, (2, 4.5), (4, 5.5)
# ln(most / least) of the channels in a coloured flank, and the share of it that a bleached
# top keeps. Whole real suns keep over 0.2.
_COLOURED, _BLEACHED = 0.35, 0.18


@dataclass(frozen=True)
class Spot:
    """Luminances and energies are on the image's own scale."""

    centre: Direction
    core_deg: float
    """The radius that holds it."""
    peak: float
    around: float
    """The luminance at twice that radius."""
    energy: float
    """Σ luminance × solid angle above that."""
    capped: bool
    """Whether its top is one value, as a clamp leaves it."""
    flat_topped: bool
    """Whether it is capped, or its top is a plateau wider than the sun."""
    blunt: bool
    """Whether it is far wider at half its height than the sun, as a roll-off leaves it."""
    smeared: bool
    """Whether it is degrees long, as a cloud's silver lining is."""
    bleached: bool
    """Whether its top is white and its flanks are not, as a curve on each channel leaves it."""

    def is_disc(self, sky_energy: float) -> bool:
        return self.peak > _DISC_CONTRAST * self.around and self.energy >= _DISC_SHARE * sky_energy


def brightest_direction(sky: Sky) -> Direction:
    """Return where the sky is brightest. Among equals, that is the middle of the largest patch."""
    small = reduced(sky, SEARCH_ROWS)
    grid = small.grid
    brightness = luminance(small.pixels[: grid.width // 4 if isinstance(grid, LatLong) else None])
    if isinstance(grid, FisheyeLens):
        brightness *= geometry_of(grid).above
    smoothed = cv2.GaussianBlur(brightness, (3, 3), 0)
    if np.count_nonzero(smoothed > 0.99 * smoothed.max()) > 1:
        smoothed = smoothed + 0.01 * cv2.blur(brightness, (15, 15))
    x, y = cv2.minMaxLoc(smoothed, (brightness > 0).view(np.uint8))[3]
    return Direction.from_vector(grid.to_directions(np.array(x + 0.5), np.array(y + 0.5)))


def spot_near(sky: Sky, guess: Direction) -> Spot | None:
    """Return the compact peak at about this direction, if there is one."""
    core_deg = min(max(_CORE_DEG, 2.3 * sky.grid.pixel_deg), _WIDEST_CORE_DEG)
    while True:
        cone = whole_cone(sky.grid, guess, 3.5 * core_deg)
        colours = sky.pixels[cone.rows, cone.columns]
        brightness = luminance(colours)
        if not brightness.any():
            return None
        top = (brightness > _TOP * brightness.max()) * cone.solid_angles
        top_deg = float(np.degrees(np.sqrt(top.sum() / np.pi)))
        if not 0.8 * core_deg < top_deg < _WIDEST_PLATEAU_DEG:
            break
        guess, core_deg = Direction.from_vector(top @ cone.directions), 1.5 * top_deg

    centre = guess
    for _ in range(3):
        angles = angle_between(cone.directions, centre.vector)
        core, near = angles < core_deg, angles < 2.5 * core_deg
        ring = near & (angles > 1.5 * core_deg)
        if not (core.any() and ring.any()):
            return None
        peak, ranked = brightness[core].max(), np.sort(brightness[ring])
        around, most = (ranked[round(share * (len(ranked) - 1))] for share in (0.6, 0.95))
        if peak <= _SPOT_CONTRAST * around:
            return None
        excess = np.maximum(brightness[core] - around - 0.002 * peak, 0) * cone.solid_angles[core]
        centre = Direction.from_vector(excess @ cone.directions[core])
    too_faint = sky.metadata.scale != "relative" and excess.sum() * WHITE_LUMINANCE < _MIN_LUX
    if too_faint or peak <= min(_SPOT_CONTRAST * most, _DISC_CONTRAST * around):
        return None

    pixel = max(cone.solid_angles[core].max(), sky.grid.pixel_angle**2)
    plateau, half = (cone.solid_angles[brightness > part * peak].sum() for part in (_TOP, 0.5))
    units = np.array([SUN_SOLID_ANGLE, pixel])
    smear = np.maximum(brightness - _SMEAR_FROM * peak, 0) * cone.solid_angles * near
    capped = _is_capped(colours[core], cone.solid_angles[core])
    return Spot(
        centre,
        core_deg,
        float(peak),
        float(around),
        float(excess.sum()),
        capped=capped,
        flat_topped=bool(capped or plateau > max(_FLAT_AREA * units)),
        blunt=bool(half > max(_BLUNT_AREA * units)),
        smeared=_length_deg(cone.directions, smear) > max(_SMEARED_DEG, sky.grid.pixel_deg),
        bleached=_is_bleached(colours[core], around),
    )


def _length_deg(directions: Floats, weights: Floats) -> float:
    """Return the standard deviation of some light along its longest axis."""
    spread = np.cov(directions.T, aweights=weights, bias=True)
    return float(np.degrees(np.sqrt(max(np.linalg.eigvalsh(spread)[-1], 0))))


def _is_capped(colours: Floats, solid_angles: Floats) -> bool:
    """Whether the highest value recurs as chance and a true disc's even face do not explain."""
    at_top = colours == colours.max()
    channels = at_top.sum(axis=1)
    wide = (
        np.count_nonzero(channels) > 2 and solid_angles[channels > 0].sum() > 1.1 * SUN_SOLID_ANGLE
    )
    if wide or channels.max() == 3 or np.count_nonzero(channels == 2) > 1:
        return True
    # A clamp on luminance keeps each pixel's hue. RGBE then rounds the plateau by under 1%.
    brightness = luminance(colours)
    exact, rounded = (brightness >= part * brightness.max() for part in (0.99999, 0.99))
    plateau = np.count_nonzero(rounded) > 3 and solid_angles[rounded].sum() > 2 * SUN_SOLID_ANGLE
    return bool(plateau or np.ptp(colours[exact], axis=0).max() > 0.002 * colours.max())


def _is_bleached(colours: Floats, around: float) -> bool:
    brightness = luminance(colours)
    on_flank = (brightness > 3 * around) & (brightness < 0.3 * brightness.max())
    both = np.stack([colours[brightness.argmax()], colours[on_flank].sum(axis=0)])
    if not (both > 0).all():
        return False
    top, flank = np.ptp(np.log(both), axis=1)
    return bool(flank > _COLOURED and top < _BLEACHED * flank)
