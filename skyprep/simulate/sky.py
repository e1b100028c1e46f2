"""A sky whose truth is known: the engine's air and clouds, a true-size sun, and level ground."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from skyprep.colour import luminance
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Equisolid, Projection
from skyprep.metadata import Metadata, Sun
from skyprep.radiance_map import Sky
from skyprep.render.scene import LOWEST_SUN_DEG, Scene
from skyprep.render.weather import Weather
from skyprep.simulate.clouds import one_layer
from skyprep.sky.disc import sun_disc
from skyprep.support.arrays import Image

_RIM_MARGIN = np.ones((5, 5), np.uint8)
_GROUNDS_VIEW = Equisolid(16)


class Outdoors:
    """All that a camera sees at one moment. Under a sun too low for the engine, it only fades."""

    def __init__(self, weather: Weather, sun: Direction, seconds: float = 0.0) -> None:
        lit_by = Direction(sun.azimuth, max(sun.elevation, LOWEST_SUN_DEG))
        self.scene = Scene(weather, lit_by, seconds=seconds, draft=True)
        self._towards, self._lit_by = sun, lit_by
        self._drawn: dict[Projection, Image] = {}

    @cached_property
    def sun(self) -> Sun | None:
        """The sun as the clouds leave it, or None when it has set or no disc shows."""
        return (
            self.scene.sun
            if self._towards.elevation >= 0 and any(self.scene.sun.irradiance)
            else None
        )

    def render(self, projection: Projection, *, sun: bool = True) -> Sky:
        pixels = self.sunless(projection) * projection.covered()[..., None]
        metadata = Metadata(scale="calibrated", north_known=True)
        if sun and self.sun:
            sun_disc(projection, self.sun).draw(pixels)
            metadata = replace(metadata, sun=self.sun)
        return Sky(pixels, projection, metadata)

    def sunless(self, projection: Projection) -> Image:
        """Return read-only pixels that run a little past the rim, for a lens to blur."""
        if projection not in self._drawn:
            pixels = np.zeros((*projection.shape, 3), np.float32)
            wanted = cv2.dilate(projection.covered().astype(np.uint8), _RIM_MARGIN) > 0
            for rows in projection.bands(1 << 18):
                directions, band = projection.directions(rows), pixels[rows]
                # A pixel that the horizon crosses keeps the sky's value, as a dome's rim must.
                below = wanted[rows] & (directions[..., 2] < -projection.pixel_angle)
                if (above := wanted[rows] & ~below).any():
                    band[above] = self.scene.radiance(directions[above], projection.pixel_angle)
                if below.any():
                    band[below] = self._ground
            pixels *= self._fading
            pixels.flags.writeable = False
            self._drawn[projection] = pixels
        return self._drawn[projection]

    @cached_property
    def _ground(self) -> Image:
        view = _GROUNDS_VIEW
        irradiance = Sky(
            self.scene.radiance(view.directions(), view.pixel_angle), view
        ).irradiance()
        irradiance += np.multiply(self.scene.sun.irradiance, max(self._towards.vector[2], 0))
        return (irradiance * self.scene.air.ground_albedo / np.pi).astype(np.float32)

    @property
    def _fading(self) -> float:
        ups = np.array([self._towards.vector[2], self._lit_by.vector[2]])
        true, drawn = luminance(self.scene.air.skylight(0.0, ups))
        return float(true / drawn)


def analytic_sky(
    projection: Projection,
    sun: Direction,
    *,
    cover: float = 0.0,
    aerosol: float = 0.1,
    time: float = 0.0,
    seed: int = 0,
    draw_sun: bool = True,
) -> Sky:
    """Return a sky with this share of cloud and aerosol depth, `time` seconds into its drift."""
    return Outdoors(one_layer(cover, aerosol, seed), sun, time).render(projection, sun=draw_sun)
