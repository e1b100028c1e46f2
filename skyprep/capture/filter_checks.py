"""Refusing a bracket whose radiance could be stops off, because a filter is not as declared."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from skyprep.camera.file import Camera
from skyprep.capture.exposure import is_absolute, tagged_exposures
from skyprep.capture.grouping.captures import Capture
from skyprep.capture.scene_level import CONTRADICTION, Level, conflict, tagged_level
from skyprep.colour import WHITE_LUMINANCE
from skyprep.errors import SkyError
from skyprep.metadata import Site
from skyprep.sky.ephemeris import sun_position
from skyprep.sky.illuminance import illuminance
from skyprep.support.arrays import Floats

WRONGEST_TAG = 2**4.5
"""A frame that is further from its tags than this had a filter, whose colour is not known."""
BRIGHTEST_SKY = 10.0
"""100,000 cd/m². Sunlit snow and the brightest clouds stay under a third of it."""
OVER_A_CLEAR_SKY = 6.0
"""Real skies' brighter parts reach 1.6 times its mean. The rest allows for model and clock."""
BRIGHTEST_NIGHT = 1e-4
"""1 cd/m², as of low cloud over a city."""
RELATIVE_SLACK = 10.0
"""How far an assumed f/8 may put the level out."""
DAYLIGHT = 0.05
"""No filter of six stops or more lets this much of a sky through."""
FASTEST_DUSK = 0.5 / 60
"""Stops a second by which twilight fades at most, with room to spare."""


def check_corrections(paths: Sequence[Path], corrections: Floats, levels: Sequence[Level]) -> None:
    """Refuse frames that contradict their tags, unless a lone one is outvoted by the others.

    `levels` are what the frames show once they are corrected.
    """
    factors = np.maximum(corrections, 1 / corrections)
    if conflict(levels) > CONTRADICTION:
        dark = int(np.argmin([level.most for level in levels]))
        bright = int(np.argmax([level.least for level in levels]))
        factor = f"over {conflict(levels):,.0f}"
    elif factors.max() > (WRONGEST_TAG if _outvoted(factors) else CONTRADICTION):
        dark, bright = int(corrections.argmin()), int(corrections.argmax())
        factor = f"{corrections[bright] / corrections[dark]:,.0f}"
    else:
        return
    raise SkyError(
        f"{paths[dark]}: {factor} times darker than {paths[bright].name} in the same bracket, after"
        " allowing for their settings and any declared filter. Make [filter] in camera.toml fit"
        f" this bracket's {len(paths)} frames, or move the stray ones away."
    )


def _outvoted(factors: Floats) -> bool:
    return len(factors) > 2 and np.sum(factors > CONTRADICTION) == 1


def check_filter(
    bracket: Sequence[Capture],
    level: Level,
    camera: Camera,
    neighbour: Sequence[Capture],
    time: datetime | None,
    site: Site | None,
) -> None:
    """Refuse a bracket whose frames agree, but may all have had a filter, or all have lacked it."""
    path, passed = bracket[0].path, [camera.transmission(n + 1)[1] for n in range(len(bracket))]
    # Without an aperture the level is only relative, unless the camera's scale makes up for it.
    absolute = camera.scale or is_absolute([capture.exif for capture in bracket])
    least, slack = level.least * (camera.scale or 1), 1 if absolute else RELATIVE_SLACK
    if max(passed) < 1:
        if least == 0 and camera.filter and camera.filter.frames:
            raise SkyError(
                f"{path}: its bracket has only the frames behind the filter, and they are black."
                " Add the frames that were taken without it."
            )
        if least > BRIGHTEST_SKY * slack:
            raise SkyError(
                f"{path}: with the declared filter its bracket is brighter than any sky, so it had"
                " none. Add its missing frames, or merge it without [filter] in camera.toml."
            )
        if site and time and time.tzinfo:
            brightest = _brightest_sky(time, site) * slack
            # Where it is too bright either way, the fault is the clock's.
            if least * max(passed) <= brightest < least:
                raise SkyError(
                    f"{path}: with the declared filter its bracket is brighter than any sky at"
                    f" {time.isoformat(' ', 'minutes')}, so it had none. Add its missing frames,"
                    " merge it without [filter] in camera.toml, or correct the zone or the site."
                )
    elif min(passed) == 1 and least < DAYLIGHT:
        if camera.filter and least / camera.filter.transmission[1] < BRIGHTEST_SKY:
            _check_frames_exist(bracket, camera.filter.frames or ())
        _check_against_neighbour(bracket, level, neighbour)


def _brightest_sky(time: datetime, site: Site) -> float:
    mean = illuminance(sun_position(time, site).elevation).total / np.pi / WHITE_LUMINANCE
    return max(OVER_A_CLEAR_SKY * mean, BRIGHTEST_NIGHT)


def _check_frames_exist(bracket: Sequence[Capture], frames: Sequence[int]) -> None:
    """Frames before a missing one move up, so the filtered ones could be all that is left."""
    if len(bracket) <= len(frames):
        raise SkyError(
            f"{bracket[0].path}: its bracket has {len(bracket)} frames and filter.frames starts at"
            f" {min(frames)}, so whether they had the filter cannot be told. Add the missing"
            " frames, or merge it alone with its own [filter]."
        )


def _check_against_neighbour(
    bracket: Sequence[Capture], level: Level, neighbour: Sequence[Capture]
) -> None:
    tagged = [other for other in neighbour if other.exif.shutter]
    if not tagged:
        return
    seconds = abs(tagged[0].start - bracket[0].start)
    too_bright = level.most * CONTRADICTION**2 * 2 ** (FASTEST_DUSK * seconds)
    if len(tagged) == len(bracket):  # One frame will do: the longest that would not clip.
        fills = tagged_exposures([other.exif for other in tagged]) * too_bright
        tagged = [tagged[np.argmax(np.where(fills < 0.5, fills, -fills))]]
    seen, other = max(((tagged_level(other), other) for other in tagged), key=lambda pair: pair[0])
    if seen.least > too_bright:
        raise SkyError(
            f"{bracket[0].path}: its bracket is over {seen.least / level.most:,.0f} times darker"
            f" than {other.path.name}, taken {seconds:.0f} s from it, as if through a filter."
            " Declare [filter] in camera.toml, or if there was none, merge it from its own folder."
        )
