"""The labels that were worked out from others, worked out again from the user's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skyprep.colour import luminance
from skyprep.metadata import SunState
from skyprep.pyramid.catalogue import Entry
from skyprep.sky.illuminance import illuminance
from skyprep.sky.labels import CLEAR_BELOW, CUT_DOWN, relative_level_source, weather_for
from skyprep.sky.level import anchor_gain, sun_visibility

_OKTAS = {"clear": (0, 1), "partly": (2, 6), "overcast": (7, 8)}
_BEAR_ON_THE_LIGHT = {"cloud_cover", "sun_elevation", "sun_state", "sun_clipped"}


def consequences(computed: Entry, labels: Mapping[str, Any]) -> dict[str, Any]:
    """Return the labels that change with those that the user sets."""
    wanted, follow = replace(computed, **labels), dict[str, Any]()
    oktas = _OKTAS.get(labels.get("weather", ""))
    if oktas and "cloud_cover" not in labels and wanted.weather != weather_for(wanted.cloud_cover):
        follow["cloud_cover"] = min(max(wanted.cloud_cover, oktas[0] / 8), oktas[1] / 8)
        wanted, labels = replace(wanted, **follow), {**labels, **follow}
    elif "cloud_cover" in labels:
        follow["weather"] = weather_for(wanted.cloud_cover)
    if "sun_elevation" in labels or ("sun_azimuth" in labels and not computed.sun_is_guessed):
        follow["sun_source"] = "labels"
    if labels.keys() & _BEAR_ON_THE_LIGHT:
        state = _sun_state(wanted, labels)
        if "sun_state" in labels or state != computed.sun_state:
            follow |= {"sun_state": state, "sun_clipped": state in CUT_DOWN}
        if computed.scale == "relative":
            follow |= _level(computed, replace(wanted, sun_state=state), "sun_elevation" in labels)
    return follow


def _sun_state(wanted: Entry, labels: Mapping[str, Any]) -> SunState:
    state = wanted.sun_state
    if "sun_state" in labels:
        return state
    if labels.get("sun_clipped"):
        return state if state in CUT_DOWN else "clipped"
    if "sun_clipped" in labels and state == "clipped":
        state = "measured"
    if wanted.sun or not labels.keys() & {"sun_elevation", "cloud_cover"}:
        return state
    if wanted.sun_elevation < 0:
        return "measured"
    # With no cloud to hide it, a risen sun that does not show is behind something.
    return "obstructed" if state == "measured" and wanted.cloud_cover < CLEAR_BELOW else state


def _level(computed: Entry, wanted: Entry, elevation_given: bool) -> dict[str, Any]:
    """Anchor a sky of relative scale anew."""
    elevation, cover = wanted.sun_elevation, wanted.cloud_cover
    beam, whole = float(luminance(np.array(wanted.sun_irradiance))), wanted.sun_state == "measured"
    gain = computed.anchor_gain
    if computed.skylight:
        gain = anchor_gain(computed.skylight, elevation, cover, beam, whole=whole)
    elif not beam:  # version 1 keeps no skylight, but without a disc it cancels out
        before = illuminance(computed.sun_elevation, computed.cloud_cover)
        gain *= illuminance(elevation, cover).diffuse / before.diffuse
    guessed = not computed.level_trusted or (computed.sun_is_guessed and not computed.time)
    source = relative_level_source(
        elevation,
        cover,
        whole_disc=bool(beam) and whole,
        guessed=guessed and not (beam or elevation_given),
        sure=computed.level_trusted,
    )
    level = {"anchor_gain": gain, "level_source": source}
    if beam:
        level["sun_visibility"] = sun_visibility(beam, elevation, gain)
    return level
