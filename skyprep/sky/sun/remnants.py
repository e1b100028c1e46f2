"""What a clamp or a roll-off leaves of a sun that no longer makes a spot: a plateau, or a halo.

The thresholds were set on copies of the real skies of half of the sites.
"""

from typing import NamedTuple

import numpy as np

from skyprep.colour import luminance
from skyprep.geometry.directions import Direction, angle_between
from skyprep.radiance_map import Sky
from skyprep.sky.reduced import geometry_of
from skyprep.sky.window import whole_cone

_PLATEAU_FROM = 0.985  # of the highest luminance, which allows for RGBE's rounding
# A disc's spread is 0.71 of its radius, and that of one which the land cuts in half 0.83.
_ROUND = 0.9
_RINGS_DEG = (0.6, 1.2), (2.0, 3.0), (9.0, 12.0)
# The middle ring's darker quarter, over the outer's brighter quarter and over the sky's median.
_HALO_RISE, _FAINTEST_HALO = 2.0, 8.0
# The inner ring over the middle one. Haze around a low sun that a far cloud hides gives 1.4.
_CORE_RISE = 1.5


class Plateau(NamedTuple):
    centre: Direction
    spread_deg: float
    """The RMS angle of its parts from the centre."""
    round: bool


def find_plateau(searched: Sky) -> Plateau:
    """Measure the top of a clamped sky: where most channels clipped, which is nearest the sun."""
    geometry = geometry_of(searched.grid)
    brightness = luminance(searched.pixels) * geometry.above
    top = brightness >= _PLATEAU_FROM * brightness.max()
    areas, directions = geometry.solid_angles[top].astype(float), geometry.directions[top]
    centre = Direction.from_vector(areas @ directions)
    spread = np.sqrt(np.average(angle_between(directions, centre.vector) ** 2, weights=areas))
    radius = np.degrees(np.sqrt(areas.sum() / np.pi))
    return Plateau(centre, float(spread), bool(spread < _ROUND * radius))


def has_halo(searched: Sky, centre: Direction, skylight: float) -> bool:
    """Whether the sky rises steeply to this direction from all sides.

    So narrow a glow is light that was scattered once or twice, in the air or the lens. Broken
    cloud that hides the disc is lit unevenly.
    """
    cone = whole_cone(searched.grid, centre, _RINGS_DEG[-1][1] + searched.grid.pixel_deg)
    angles = angle_between(cone.directions, centre.vector)
    brightness = luminance(searched.pixels[cone.rows, cone.columns])
    rings = [np.sort(brightness[(a <= angles) & (angles < b)]) for a, b in _RINGS_DEG]
    if not all(map(len, rings)):
        return False
    (_, core, _), (darker, middle, _), (_, _, outer) = (
        ring[np.arange(1, 4) * len(ring) // 4] for ring in rings
    )
    least = max(_HALO_RISE * outer, _FAINTEST_HALO * skylight / np.pi)
    return bool(darker > least and core > _CORE_RISE * middle)
