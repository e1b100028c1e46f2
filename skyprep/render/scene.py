"""The sky engine: one sky at one moment, to be had in any direction and at any size."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from threading import RLock

import numpy as np

from skyprep.errors import SkyError
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Dome, Projection
from skyprep.metadata import SUN_RADIUS_DEG, Metadata, Sun
from skyprep.radiance_map import Sky
from skyprep.render.air.model import Air
from skyprep.render.cover import clearness
from skyprep.render.forecast import layers_at
from skyprep.render.layer import Layer
from skyprep.render.raster import pixel_means
from skyprep.render.trace import Tracer, depth_through
from skyprep.render.weather import Weather
from skyprep.sky.window import tangent_axes
from skyprep.support.arrays import Floats, Image

LOWEST_SUN_DEG = -12.0
_HIDDEN = 14.0  # the optical depth behind which the disc is dimmer than the cloud around it
_FOOTPRINTS = 0.0016, 0.007  # final and draft. Wider ones would change the sky's energy or cover.
# Radians between rays: the most that a picture is drawn with, and the least worth supersampling to.
_COARSEST, _FINEST, _DRAFT_COARSEST = 0.006, 0.00125, 0.03


class Scene:
    """Clouds and air under a sun, `seconds` into their drift. The light is solved on first use.

    A `draft` has the same clouds, with coarser light.
    """

    def __init__(
        self, weather: Weather, sun: Direction, *, seconds: float = 0.0, draft: bool = False
    ) -> None:
        if not (LOWEST_SUN_DEG <= sun.elevation <= 90 and math.isfinite(sun.azimuth + seconds)):
            raise SkyError(
                f"the sun must be from {LOWEST_SUN_DEG:g}° to 90° high, at a finite azimuth and "
                f"time, not at {sun.azimuth:g}°, {sun.elevation:g}° after {seconds:g} s."
            )
        self._asked, self._towards, self.seconds, self.draft = weather, sun, seconds, draft
        self._lock = RLock()
        self._made: list[Layer] | None = None
        self._lit: Tracer | None = None
        day = weather.picked()
        other = (
            day
            if weather.blend_seed is None
            else replace(weather, seed=weather.blend_seed).picked()
        )
        assert day.haze is not None and other.haze is not None
        self.air = Air(day.haze + weather.blend * (other.haze - day.haze))
        self.weather = replace(day, haze=self.air.haze)
        """As the seed picked it."""

    @cached_property
    def sun(self) -> Sun:
        """The sun as the air and the clouds leave it. Hidden or set, it has no light."""
        turns = np.arange(32) * np.pi * (3 - np.sqrt(5))
        radii = SUN_RADIUS_DEG * np.sqrt((np.arange(32) + 0.5) / 32)
        towards = self._towards
        offsets = np.stack([np.cos(turns), np.sin(turns)], axis=1) @ tangent_axes(towards)
        disc = towards.vector + np.radians(radii)[:, None] * offsets
        depth = depth_through(self._layers, disc, 0.0005, _HIDDEN)
        passed = np.mean(np.maximum(np.exp(-depth) - np.exp(-_HIDDEN), 0) / -np.expm1(-_HIDDEN))
        red, green, blue = (self.air.sunlight(0.0, towards.vector[2]) * passed).tolist()
        return Sun(towards, (red, green, blue))

    @cached_property
    def cover(self) -> float:
        return float(1 - clearness(self._layers).mean())

    def radiance(self, directions: Floats, pixel_angle: float = 0.0) -> Image:
        """Return the sunless RGB radiance along unit vectors; below the horizon, the horizon's.

        Detail too fine for rays `pixel_angle` radians apart is left out, so that it cannot alias.
        """
        return self._tracer.radiance(directions, pixel_angle)

    def opacity(self, directions: Floats, pixel_angle: float = 0.0) -> Image:
        """Return the share of the light from behind that the clouds stop."""
        return -np.expm1(-depth_through(self._layers, directions, pixel_angle))

    def bands(self, projection: Projection) -> Iterator[Image]:
        """Yield the sunless pixels in bands of rows. A lat-long stops at the horizon."""
        angle = projection.pixel_angle
        if self.draft:
            samples = math.ceil(angle / _DRAFT_COARSEST)
        else:
            samples = max(math.ceil(angle / _COARSEST), min(round(angle / _FINEST), 2), 1)
        tracer, widest = self._tracer, _FOOTPRINTS[self.draft]

        def radiance(directions: Floats, spacing: float) -> Image:
            return tracer.radiance(directions, min(spacing, widest), each=map)

        return pixel_means(radiance, projection, samples)

    def dome(self, projection: Dome) -> Sky:
        """Return the sunless dome, with its sun in the metadata."""
        metadata = Metadata(scale="calibrated", sun=self.sun)
        return Sky(np.concatenate(list(self.bands(projection))), projection, metadata)

    # Not `cached_property`: in Python 3.11 its one lock would make every scene wait for this one.
    @property
    def _layers(self) -> list[Layer]:
        with self._lock:
            if self._made is None:
                self._made = layers_at(self._asked, self._towards, self.seconds)
            return self._made

    @property
    def _tracer(self) -> Tracer:
        with self._lock:
            self._lit = self._lit or Tracer(self._layers, self._towards, self.air, self.draft)
            return self._lit
