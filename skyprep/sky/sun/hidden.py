"""Placing a sun that makes no spot, and telling what hides it."""

from dataclasses import replace

import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.metadata import Findings, SunState
from skyprep.sky.labels import CLEAR_BELOW, SET_SUN_ELEVATION, STAND_IN_SUN
from skyprep.sky.sun.aureole import fit_aureole
from skyprep.sky.sun.remnants import Plateau
from skyprep.sky.sun.view import ABOVE_LAND_DEG, View

# Clear real skies fit their aureole this well, and cloudy ones do not.
_MOST_MISFIT, _LEAST_RISE = 0.075, 0.9
# The fitted centre sinks faster than the sun, in real and simulated skies alike. It is at the first
# elevation or below once the sun has set, and true from the second up.
_FIT_SET, _FIT_TRUE = -15.0, 8.0
# A low sun's aureole is strong. A weak one there is twilight's arch, whose centre is ill defined.
_LOW_DEG, _LOW_RISE, _FIT_HORIZON = 17.0, 1.45, -10.0
_MOST_COVER = 0.5  # Under more, the glow places a risen sun better.
_FIT_ERROR_DEG = 6.0
_CLOUDLESS_MISFIT = 1.3  # A fit without the clouds is preferred up to this many times the misfit.
_SAME_SIDE = 0.8  # the cosine between the azimuths of a set sun's fit and its afterglow
_IN_VIEW = 0.02  # the most of a low aureole that may be hidden for its weakness to count
# Below this, daylight halves within the error of a glow's elevation.
_SURE_FROM_DEG = 12.0
# An obstacle is tall above the first elevation, or above the second if it is near the glow.
_TALL_DEG, _TALL_NEARBY_DEG, _NEAR_DEG, _LEAST_BLOCKED = 20.0, 10.0, 15.0, 0.01
# Light gets under distant cloud at the horizon from a sun that is anywhere up to 10° high. From
# this elevation, daylight is within a stop for suns of 1° to 8°.
_GAP_SUN_DEG = 3.0
# The centre of a ragged plateau errs by about half its spread.
_WIDEST_SPREAD_DEG = 4.5


def hidden_sun(view: View, blur: Direction | None, plateau: Plateau | None) -> Findings:
    """Place the sun: at `blur` if a bright spot in cloud shows it, or on a clamp's `plateau`."""
    fitted = None if blur else by_aureole(view)
    found = fitted or (_by_blur(view, blur) if blur else _by_glow(view))
    if not fitted and view.cover >= CLEAR_BELOW:
        found = _among_clouds(view, found, cut=bool(plateau))
    if not plateau or found.sun_source == "unknown" or found.sun_state == "obstructed":
        return found
    sun = found.sun_direction
    if sun.elevation > SET_SUN_ELEVATION:
        narrow = plateau.round or (not fitted and plateau.spread_deg < _WIDEST_SPREAD_DEG)
        if narrow and plateau.centre.angle_to(sun) < _NEAR_DEG:
            found = _glow_at(plateau.centre)
        elif not (fitted or blur):  # The glow has lost its top, and its slopes are only clouds.
            found = _unknown(sun)
    return replace(found, sun_state="clipped")


def _by_blur(view: View, blur: Direction) -> Findings:
    glow = view.glow
    # A gap at the horizon can outshine the cloud that veils a higher sun.
    higher = glow.direction.elevation - blur.elevation > _FIT_ERROR_DEG
    gap = blur.elevation < _SURE_FROM_DEG and higher and glow.compact and glow.bears_out(blur)
    return _glow_at(glow.direction if gap else blur)


def _among_clouds(view: View, found: Findings, *, cut: bool) -> Findings:
    """Allow for what else glows: a gap under the clouds, or a sunlit cloud far above the sun."""
    sun, glow = found.sun_direction, view.glow
    if 0 <= sun.elevation < _GAP_SUN_DEG and not glow.dusky:
        return replace(found, sun_direction=Direction(sun.azimuth, _GAP_SUN_DEG))
    if not (cut or (glow.unrivalled and glow.dazzling)):
        return replace(found, sure_of_elevation=False)
    return found


def _glow_at(sun: Direction) -> Findings:
    sure = sun.elevation > _SURE_FROM_DEG
    return Findings(sun_direction=sun, sun_source="glow", sure_of_elevation=sure)


def _unknown(brightest: Direction) -> Findings:
    stand_in = Direction(brightest.azimuth, STAND_IN_SUN.elevation)
    return Findings(sun_direction=stand_in, sun_source="unknown")


def by_aureole(view: View) -> Findings | None:
    """Place the sun by the aureole of the cloudless sky, where there is one."""
    if not view.glow.warm and view.is_overcast():
        return None
    fit = fit_aureole(view.sky)
    # A pale wall bends the fit without spoiling it, and passes for cloud. So does a low glow.
    doubtful = fit and (fit.misfit >= _MOST_MISFIT or fit.centre.elevation > _LOW_DEG)
    if fit and doubtful and not view.glow.warm:
        cloudless = fit_aureole(view.cloudless())
        fit = cloudless if cloudless and cloudless.misfit < _CLOUDLESS_MISFIT * fit.misfit else fit
    if not (fit and fit.misfit < _MOST_MISFIT):
        return None
    fitted, glow = fit.centre.elevation, view.glow
    if fitted > _FIT_SET:
        believed = fit.rise > _LEAST_RISE and view.cover < _MOST_COVER
    else:  # Such a centre lies out of view, so the afterglow must bear it out.
        apart = np.radians(fit.centre.azimuth - glow.direction.azimuth)
        believed = glow.warm and np.cos(apart) > _SAME_SIDE
    if not believed:
        return None
    in_view = view.blocked_share(fit.centre, _LOW_DEG, _SURE_FROM_DEG) < _IN_VIEW
    if fitted < _LOW_DEG and fit.rise < _LOW_RISE and in_view:
        fitted = min(fitted, _FIT_HORIZON)
    elevation = np.interp(fitted, [_FIT_SET, _FIT_TRUE, 90], [SET_SUN_ELEVATION, _FIT_TRUE, 90])
    sun = Direction(fit.centre.azimuth, float(elevation))
    state: SunState = "measured"
    if elevation > 0 and (view.is_blocked(sun, _FIT_ERROR_DEG) or view.is_walled(sun)):
        state = "obstructed"
    elif fitted > _FIT_SET:
        if glow.compact and glow.direction.angle_to(sun) < 2 * _FIT_ERROR_DEG:
            sun = glow.direction  # The aureole's top is in view, and is sharper than its slopes.
        in_the_clear = glow.compact and view.cover < CLEAR_BELOW
        if sun.elevation > ABOVE_LAND_DEG and (in_the_clear or fitted > _FIT_TRUE):
            state = "measured" if view.is_cloudy_near(sun) else "weak"
    # Cloud dims a dusk by stops, and only an afterglow that stands out shows that it is thin.
    open_dusk = fitted <= _FIT_SET and (glow.unrivalled or view.cover < CLEAR_BELOW)
    sure = open_dusk or fitted >= _SURE_FROM_DEG
    return Findings(sun_direction=sun, sun_source="glow", sun_state=state, sure_of_elevation=sure)


def _by_glow(view: View) -> Findings:
    glow, sun = view.glow, view.glow.direction
    # Among clouds, a glow beside something tall may be the edge of one that is behind it.
    near = view.blocked_share(sun, _NEAR_DEG, _TALL_NEARBY_DEG)
    around = 0 if glow.compact else view.blocked_share(sun, 90, _TALL_DEG)
    if sun.elevation > 0 and max(near, around) > _LEAST_BLOCKED:
        return replace(_unknown(sun), sun_state="measured" if view.is_overcast() else "obstructed")
    grey_patch = glow.compact and not (glow.warm or glow.dazzling)
    thin_place = sun.elevation > 0 and (grey_patch or not glow.unrivalled) and view.is_overcast()
    # A low sun lights towers of cloud all round, in its own colour.
    tower = glow.warm and not glow.unrivalled and sun.elevation > _SURE_FROM_DEG
    if thin_place or tower or not glow.marks_the_sun:
        return _unknown(sun)
    return _glow_at(sun) if glow.compact else Findings(sun_direction=sun, sun_source="glow")
