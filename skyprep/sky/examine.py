"""Judging a sky at its source: where its sun is, whether that is whole, and whether it is junk.

Resampling blurs a plateau, loses a faint spot and drops the ground. So this is done once, and the
findings travel in the metadata.
"""

from dataclasses import replace

import numpy as np

from skyprep.colour import luminance
from skyprep.geometry.directions import Direction
from skyprep.metadata import Findings, SunState
from skyprep.provenance import Merged
from skyprep.radiance_map import Sky
from skyprep.sky import defects
from skyprep.sky.ceiling import find_ceiling
from skyprep.sky.illuminance import air_mass, illuminance
from skyprep.sky.labels import CLEAR_BELOW, CUT_DOWN, STAND_IN_SUN
from skyprep.sky.level import median_skylight
from skyprep.sky.reduced import reduced
from skyprep.sky.sun.hidden import by_aureole, hidden_sun
from skyprep.sky.sun.remnants import find_plateau, has_halo
from skyprep.sky.sun.separation import energy_above_horizon
from skyprep.sky.sun.spot import SEARCH_ROWS, Spot, brightest_direction, spot_near
from skyprep.sky.sun.view import View, cap

_ROWS = 128
# Resampling keeps a sky's energy. One that has changed by more than this factor was edited.
_EDITED = 1.15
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
# Over the median too: only the sun has so bright a surround.
_BRIGHT_AUREOLE, _ELSEWHERE_DEG = 6.0, 25.0
# A veil that takes a disc's light takes its aureole's too. Amid one of over the first times the
# median, real discs have a strength of 0.0007 times that or more.
_BLAZING_AUREOLE, _STRENGTH_PER_AUREOLE = 40.0, 0.0004
_BRIGHTEST_SUNLIT_CLOUD = 15.0  # Real ones reach 10 times the median.


def examined(sky: Sky) -> Sky:
    """Return the sky with `metadata.findings`, and `sun_clipped` if its sun shows but lacks light.

    Earlier findings stand unless the pixels have since been edited.
    """
    metadata, earlier = sky.metadata, sky.metadata.findings
    if defect := defects.out_of_range(sky.pixels):
        findings = Findings(sun_direction=STAND_IN_SUN, sun_source="unknown", defect=defect)
    else:
        searched = reduced(sky, SEARCH_ROWS)
        small = reduced(searched, _ROWS)
        energy = energy_above_horizon(small)
        if earlier and earlier.energy and 1 / _EDITED < energy / earlier.energy < _EDITED:
            return sky
        findings = _examine(sky, searched, small, energy)
        if earlier:
            kept = earlier if _still_holds(earlier, findings, metadata.sun_clipped) else findings
            findings = replace(kept, defect=earlier.defect or findings.defect)
        findings = replace(findings, energy=energy)
    lacking = findings.sun_source == "disc" and findings.sun_state in CUT_DOWN
    marked = replace(metadata, findings=findings, sun_clipped=metadata.sun_clipped or lacking)
    return replace(sky, metadata=marked)


def _still_holds(earlier: Findings, now: Findings, clipped: bool) -> bool:
    """Whether a loss that was found before an edit stays marked. Only a new sun undoes one."""
    new_sun = now.sun_source == "disc" and earlier.sun_source != "disc"
    return earlier.sun_state != "measured" and (clipped or not new_sun)


def _examine(sky: Sky, searched: Sky, small: Sky, energy: float) -> Findings:
    defect = defects.not_a_sky(small)
    if defect == defects.NO_LIGHT:
        return Findings(sun_direction=STAND_IN_SUN, sun_source="unknown", defect=defect)
    ceiling = find_ceiling(sky)
    brightest = brightest_direction(searched)
    spot = spot_near(sky, brightest)
    skylight = max(median_skylight(small), 1e-30)
    # A faint spot is the sun only amid its own glow. Elsewhere it is the moon, a lamp or a glint.
    if spot and not (spot.is_disc(energy) or spot.around > 2 * skylight / np.pi):
        spot = None
    view = View(_without(spot, small) if spot else small)
    findings = _visible_sun(spot, view, skylight, faint=not spot.is_disc(energy)) if spot else None
    # A merge is linear and says if it clipped, so there a blunt or dim sun is the lens or the air.
    linear = sky.metadata.went_through(Merged) and not sky.metadata.sun_clipped
    if linear and spot and not spot.capped and findings and findings.sun_state != "obstructed":
        findings = replace(findings, sun_state="measured")
    stray = defects.stray_light(view.unmasked if findings else small)
    # A blunt spot amid a halo may be a thin place in a cloud deck.
    faint = not spot or (_is_outshone(spot, skylight) and not spot.blunt)
    rolled_off = (
        faint and not (linear or sky.metadata.sun) and has_halo(searched, brightest, skylight)
    )
    if findings is None:
        plain = spot and np.pi * spot.peak > _BRIGHTEST_SUNLIT_CLOUD * skylight
        blur = spot.centre if spot and plain else brightest if rolled_off else None
        findings = hidden_sun(view, blur, find_plateau(searched) if ceiling.reached else None)
    if rolled_off and findings.sun_state == "measured":
        findings = replace(findings, sun_state="weak")
    cut = defects.TONE_MAPPED if ceiling.cuts_the_sky else None
    defect = defect or cut or findings.defect or stray
    flattened = ceiling.like_a_display and findings.sun_state != "obstructed"
    if flattened and (view.glow.warm or not view.is_overcast()):
        defect = defect or defects.TONE_MAPPED
    return replace(findings, defect=defect)


def _visible_sun(spot: Spot, view: View, skylight: float, *, faint: bool) -> Findings | None:
    """Tell whether a spot has the light that it should, or return None if it is not the sun."""
    sun, strength, contrast = spot.centre, _strength(spot, skylight), np.pi * spot.peak / skylight
    dim = strength < _least_strength(sun)
    aureole = np.pi * spot.around / skylight
    rolled_off = (
        (spot.blunt and strength < _WHOLE_STRENGTH and contrast > _BRIGHTEST_VEIL)
        or (spot.bleached and strength < _WHOLE_STRENGTH)
        or (aureole > _BLAZING_AUREOLE and _is_outshone(spot, skylight))
    )
    brightest_cloud = _BRIGHTEST_PLATEAU if spot.flat_topped else _BRIGHTEST_LINING
    cut = spot.capped or spot.bleached or contrast > brightest_cloud
    if faint and spot.blunt and not cut and view.is_cloudy_near(sun):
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


def _is_outshone(spot: Spot, skylight: float) -> bool:
    return _strength(spot, skylight) < _STRENGTH_PER_AUREOLE * np.pi * spot.around / skylight


def _least_strength(sun: Direction) -> float:
    return _LEAST_STRENGTH * float(np.exp(-_THICK_HAZE * (air_mass(max(sun.elevation, 0)) - 1)))


def _without(spot: Spot, small: Sky) -> Sky:
    """Return a small sky with its sun cut down to the aureole."""
    radius_deg = spot.core_deg + 1.5 * small.grid.pixel_deg
    near = cap(small, spot.centre, radius_deg)
    pixels = small.pixels.copy()
    pixels[near] *= spot.around / np.maximum(luminance(pixels[near]), spot.around + 1e-30)[:, None]
    return replace(small, pixels=pixels)
