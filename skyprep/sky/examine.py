"""Judging a sky at its source: where its sun is, whether that is whole, and whether it is junk.

Resampling blurs a plateau, loses a faint spot and drops the ground. So this is done once, and the
findings travel in the metadata.
"""

from dataclasses import replace

import numpy as np

from skyprep.colour import luminance
from skyprep.metadata import Findings, Metadata
from skyprep.provenance import Merged
from skyprep.radiance_map import Sky
from skyprep.sky import defects
from skyprep.sky.ceiling import find_ceiling
from skyprep.sky.labels import CUT_DOWN, STAND_IN_SUN
from skyprep.sky.level import median_skylight
from skyprep.sky.reduced import reduced
from skyprep.sky.sun.hidden import hidden_sun
from skyprep.sky.sun.remnants import find_plateau, has_halo
from skyprep.sky.sun.separation import energy_above_horizon
from skyprep.sky.sun.spot import SEARCH_ROWS, Spot, brightest_direction, spot_near
from skyprep.sky.sun.view import View, cap
from skyprep.sky.sun.visible import is_outshone, visible_sun

_ROWS = 128
_NOTHING = Findings(sun_direction=STAND_IN_SUN, sun_source="unknown")
# Resampling keeps a sky's energy. One that has changed by more than this factor was edited.
_EDITED = 1.15
# Over the sky's median: a faint spot with a dimmer surround is the moon, a lamp or a glint.
_FAINTEST_GLOW = 2.0
# Real sunlit clouds reach 10 times the median, and thin places in rendered closed cloud 30.
_BRIGHTEST_SUNLIT_CLOUD, _BRIGHTEST_THIN_PLACE = 15.0, 35.0


def examined(sky: Sky) -> Sky:
    """Return the sky with `metadata.findings`, and `sun_clipped` if its sun shows but lacks light.

    Earlier findings stand unless the pixels have since been edited.
    """
    metadata, earlier = sky.metadata, sky.metadata.findings
    if defect := defects.out_of_range(sky.pixels):
        findings = replace(_NOTHING, defect=defect)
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
        return replace(_NOTHING, defect=defect)
    ceiling, brightest = find_ceiling(sky), brightest_direction(searched)
    skylight = max(median_skylight(small), 1e-30)
    spot = spot_near(sky, brightest)
    if spot and not (spot.is_disc(energy) or spot.around > _FAINTEST_GLOW * skylight / np.pi):
        spot = None
    view = View(_without(spot, small) if spot else small)
    findings = visible_sun(spot, view, skylight, faint=not spot.is_disc(energy)) if spot else None
    stray = defects.stray_light(view.unmasked if findings else small)

    linear = _is_vouched_for(sky.metadata, spot)
    if linear and spot and not spot.capped and findings and findings.sun_state != "obstructed":
        findings = replace(findings, sun_state="measured")
    # A blunt spot amid a halo may be a thin place in cloud, and an even veil leaves a halo too.
    sharp = spot and not (spot.blunt or spot.smeared)
    lacking = not linear and (not spot or (sharp and is_outshone(spot, skylight)))
    halo = lacking and has_halo(searched, brightest, skylight)
    rolled_off = halo and view.glow.unrivalled and not view.is_overcast()
    if findings is None:
        lone = spot and not view.glow.bears_out(spot.centre)
        thin_place = spot and spot.smeared and lone and view.is_overcast()
        least = _BRIGHTEST_THIN_PLACE if thin_place else _BRIGHTEST_SUNLIT_CLOUD
        plain = spot and np.pi * spot.peak > least * skylight
        blur = spot.centre if spot and plain else brightest if rolled_off else None
        findings = hidden_sun(view, blur, find_plateau(searched) if ceiling.reached else None)
    if rolled_off and findings.sun_state == "measured":
        findings = replace(findings, sun_state="weak")

    flattened = ceiling.like_a_display and findings.sun_state != "obstructed"
    if ceiling.cuts_the_sky or (flattened and (view.glow.warm or not view.is_overcast())):
        defect = defect or defects.TONE_MAPPED
    return replace(findings, defect=defect or findings.defect or stray)


def _is_vouched_for(metadata: Metadata, spot: Spot | None) -> bool:
    """Whether a blunt or dim sun is known to be the work of the lens or the air.

    A merge is linear and says if it clipped, and a rendered sky says what light its sun has.
    """
    if metadata.sun:
        drawn = float(luminance(np.array(metadata.sun.irradiance)))
        return not metadata.sun_clipped and (spot.energy if spot else 0) >= drawn / _EDITED
    return metadata.went_through(Merged) and not metadata.sun_clipped


def _without(spot: Spot, small: Sky) -> Sky:
    """Return a small sky with its sun cut down to the aureole."""
    radius_deg = spot.core_deg + 1.5 * small.grid.pixel_deg
    near = cap(small, spot.centre, radius_deg)
    pixels = small.pixels.copy()
    pixels[near] *= spot.around / np.maximum(luminance(pixels[near]), spot.around + 1e-30)[:, None]
    return replace(small, pixels=pixels)
