"""Telling whether a spot is the sun, and whether it has the light that it should."""

import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.metadata import Findings, SunState
from skyprep.sky import defects
from skyprep.sky.illuminance import air_mass, illuminance
from skyprep.sky.labels import CLEAR_BELOW, CUT_DOWN
from skyprep.sky.sun.hidden import by_aureole
from skyprep.sky.sun.spot import Spot
from skyprep.sky.sun.view import View

# A sun's strength is its light over what the model expects beside such a sky. Whole real suns in
# the open have 0.45 to 3. One has lost light under the first with a flat top, under the second with
# a blunt or bleached one, and without cloud under the third, less what thick haze takes for each
# further air mass.
_FULL_STRENGTH, _WHOLE_STRENGTH, _LEAST_STRENGTH, _THICK_HAZE = 1.5, 0.45, 0.33, 0.3
_MOST_SUN_OVER_SKY = 300.0  # Clean mountain air gives 30.
# Over the sky's median: a blunt sun under the first has lost its aureole too, and no cloud spreads
# the sun into a blur as bright as the second. Real ones reach 850.
_LEAST_CONTRAST, _BRIGHTEST_VEIL = 12.0, 1000.0
_BRIGHTEST_PLATEAU, _BRIGHTEST_LINING = 100.0, 200.0  # of cloud with no disc. Real ones reach 150.
_BRIGHTEST_PINHOLE = 30.0  # in rendered closed cloud. Real discs show through it with over 70.
# Over the median too: only the sun has so bright a surround.
_BRIGHT_AUREOLE, _ELSEWHERE_DEG = 6.0, 25.0
# A veil that takes a disc's light takes its aureole's too. Amid one of over the first times the
# median, real discs have a strength of 0.0007 times that or more.
_BLAZING_AUREOLE, _STRENGTH_PER_AUREOLE = 40.0, 0.0004


def visible_sun(spot: Spot, view: View, skylight: float, *, faint: bool) -> Findings | None:
    """Return None if the spot is not the sun. `skylight` is `median_skylight`."""
    sun, strength, contrast = spot.centre, _strength(spot, skylight), np.pi * spot.peak / skylight
    dim = strength < _least_strength(sun)
    aureole = np.pi * spot.around / skylight
    rolled_off = (
        (spot.blunt and strength < _WHOLE_STRENGTH and contrast > _BRIGHTEST_VEIL)
        or (spot.bleached and strength < _WHOLE_STRENGTH)
        or (aureole > _BLAZING_AUREOLE and is_outshone(spot, skylight))
    )
    brightest_cloud = _BRIGHTEST_PLATEAU if spot.flat_topped else _BRIGHTEST_LINING
    cut = spot.capped or spot.bleached or contrast > brightest_cloud
    if (spot.smeared or (faint and spot.blunt)) and not cut and view.is_cloudy_near(sun):
        return None
    if contrast < _BRIGHTEST_PINHOLE and not cut and view.is_overcast():
        return None
    # After sunset, the undersides of far clouds still shine, and make spots at the horizon.
    slight = strength < _LEAST_STRENGTH and not spot.capped
    if slight and view.glow.direction.elevation < 0 and view.is_overcast():
        return None
    clipped = spot.flat_topped and strength < _FULL_STRENGTH
    # An aureole with its centre elsewhere shows up a window or a lamp.
    if (dim or clipped) and aureole < _BRIGHT_AUREOLE:
        other = by_aureole(view)
        if other and other.sun_direction.angle_to(sun) > _ELSEWHERE_DEG:
            return None
    state: SunState = "measured"
    if dim and not spot.capped and view.is_blocked(sun):
        state = "obstructed"
    elif clipped:
        state = "clipped"
    elif rolled_off:
        state = "weak"
    elif dim and not view.is_cloudy_near(sun):
        # Among clouds, one too small to show may dim a sun. It leaves the disc sharp.
        state = "weak" if spot.blunt or view.cover < CLEAR_BELOW else "measured"
    defect = None
    if state in CUT_DOWN and spot.blunt and contrast < _LEAST_CONTRAST:
        defect = defects.TONE_MAPPED
    if spot.energy > _MOST_SUN_OVER_SKY * skylight:
        defect = defects.IMPOSSIBLE_VALUES
    return Findings(
        sun_direction=sun, sun_source="disc", sun_state=state, sure_of_elevation=True, defect=defect
    )


def _strength(spot: Spot, skylight: float) -> float:
    model = illuminance(max(spot.centre.elevation, 0))
    return spot.energy / skylight * model.diffuse / model.direct_normal


def is_outshone(spot: Spot, skylight: float) -> bool:
    """Whether the spot has less light than any veil leaves a disc amid such an aureole."""
    return _strength(spot, skylight) < _STRENGTH_PER_AUREOLE * np.pi * spot.around / skylight


def _least_strength(sun: Direction) -> float:
    return _LEAST_STRENGTH * float(np.exp(-_THICK_HAZE * (air_mass(max(sun.elevation, 0)) - 1)))
