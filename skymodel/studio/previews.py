"""The three pictures on the page, and the sun's path across them."""

import os
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from skymodel.studio.messages import Composition, Look, Moment
from skymodel.studio.spheres import light_spheres
from skymodel.synthesis.exposure import exposure_for
from skymodel.synthesis.generator import Generator
from skymodel.synthesis.render import Render
from skyprep import (
    WHITE_LUMINANCE,
    LatLong,
    Sky,
    Stereographic,
    add_sun,
    jpeg_url,
    luminance,
    sun_track,
    tonemap,
)
from skyprep.support.arrays import Image

PATH_STEP_MINUTES = 5
_DRAFT_WIDTH, _FULL_WIDTH = 256, 512


@dataclass(frozen=True, eq=False)
class _Views:
    """Radiance, kept so that a change of exposure draws no new sky."""

    composition: Composition
    draft: bool
    images: dict[str, Image]
    gain: float
    lux: dict[str, float] | None


class _Outdated(Exception):
    """A full preview takes seconds, so it is given up when the composition changes."""


class Previewer:
    """Drafts and full previews have a thread each, so that a draft never waits in line."""

    def __init__(self, generator: Generator) -> None:
        self._generator = generator
        self._latest: dict[bool, _Views] = {}
        self._wanted: Composition | None = None
        self._threads = {
            True: ThreadPoolExecutor(1, "draft"),
            False: ThreadPoolExecutor(1, "full", _give_way),
        }

    def submit(self, look: Look) -> Future[dict[str, Any]]:
        self._wanted = look.composition
        return self._threads[look.draft].submit(self._answer, look)

    def close(self) -> None:
        self._wanted = None
        for thread in self._threads.values():
            thread.shutdown(cancel_futures=True)

    def _answer(self, look: Look) -> dict[str, Any]:
        try:
            views = self._views(look.composition, look.draft)
        except _Outdated:
            return {"outdated": True}
        gain = look.gain or views.gain
        exposure = gain * 2**look.stops
        images = {
            name: jpeg_url(tonemap(each, exposure), 95) for name, each in views.images.items()
        }
        return {"images": images, "draft": views.draft, "gain": gain, "lux": views.lux}

    def _views(self, composition: Composition, draft: bool) -> _Views:
        for kept in (self._latest.get(False), self._latest.get(draft)):
            if kept and kept.composition == composition:
                return kept
        self._latest[draft] = views = self._draw(composition, draft)
        return views

    def _draw(self, composition: Composition, draft: bool) -> _Views:
        sunless = self._generator.render(composition.controls(), draft=draft).sunless
        width, bands = min(sunless.grid.width, _DRAFT_WIDTH if draft else _FULL_WIDTH), []
        for band in sunless.bands(Stereographic(width)):
            if not draft and composition != self._wanted:
                raise _Outdated
            bands.append(band)
        shown = dome = Sky(np.concatenate(bands), Stereographic(width), sunless.metadata)
        render, sun = Render(dome, detail=None), dome.metadata.sun
        panorama = surroundings = render.sky(LatLong(2 * width), sun=False)
        if composition.ground != "plain":
            panorama = render.sky(panorama.grid, composition.ground, sun=False)
        if sun and sun.direction.elevation > 0:
            shown, panorama = add_sun(shown, sun), add_sun(panorama, sun)
        images = {
            "dome": shown.pixels,
            "panorama": panorama.pixels,
            "spheres": light_spheres(surroundings, sun, 384 if draft else 768),
        }
        return _Views(composition, draft, images, exposure_for(dome.pixels), _lux(dome))


def sun_path(moment: Moment) -> list[dict[str, float]]:
    """Return the sun's place through the moment's day, from midnight on."""
    midnight = moment.at.replace(hour=0, minute=0, second=0, microsecond=0)
    times = [midnight + timedelta(minutes=past) for past in range(0, 24 * 60, PATH_STEP_MINUTES)]
    return [asdict(place) for place in sun_track(times, moment.site)]


def _lux(dome: Sky) -> dict[str, float] | None:
    """What the sky and the sun each put on level ground, where both are known."""
    sun = dome.metadata.sun
    if sun is None or dome.metadata.scale == "relative":
        return None
    direct = np.multiply(sun.irradiance, max(sun.direction.vector[2], 0))
    parts = {"sky": dome.irradiance(), "sun": direct}
    return {name: float(luminance(part)) * WHITE_LUMINANCE for name, part in parts.items()}


def _give_way() -> None:
    if sys.platform == "linux":  # elsewhere this would slow the whole process, not one thread
        os.nice(5)
