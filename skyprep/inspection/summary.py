"""What `inspect` says about one sky."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import numpy as np

from skyprep.colour import WHITE_LUMINANCE, luminance
from skyprep.geometry.directions import Direction
from skyprep.metadata import Scale, Site, Sun
from skyprep.sky.labels import GUESSED

_MOSTLY_OBSTRUCTED = 0.4


@dataclass(frozen=True, kw_only=True)
class Summary:
    """One sky. What needs directions is None where the image has no projection."""

    name: str
    projection: str | None
    width: int
    height: int
    captured_at: str | None
    site: Site | None
    scale: Scale
    sun_clipped: bool
    sun_restored_by: float | None = None
    repaired_pixels: int = 0
    dynamic_range_stops: float | None = None
    """From the darkest hundredth of the open sky to the sun's disc, or the brightest pixel."""
    irradiance: tuple[float, ...] | None = None
    """RGB on level ground, sun included, on the file's own scale."""
    anchor_gain: float | None = None
    cloud_cover: float | None = None
    weather: str | None = None
    obstructed: float | None = None
    disc: Sun | None = None
    """The sun as measured in the pixels."""
    sun_direction: Direction | None = None
    sun_source: str | None = None
    sun_visibility: float | None = None
    ephemeris_disagrees: bool = False

    @property
    def lux(self) -> float | None:
        """The horizontal illuminance: anchored to the daylight model if the scale is relative."""
        if self.irradiance is None or self.anchor_gain is None:
            return None
        return float(luminance(np.array(self.irradiance))) * self.anchor_gain * WHITE_LUMINANCE

    @property
    def known_sun(self) -> Direction | None:
        """The sun's direction, unless that is only a stand-in."""
        return None if self.sun_source == "unknown" else self.sun_direction

    def attention(self) -> list[str]:
        """Return what a person should know before training on this sky."""
        concerns = {
            "It has no image circle, so its directions are unknown.": not self.projection,
            "It holds no light.": self.irradiance is not None and not any(self.irradiance),
            "The sun is clipped, so part of its energy is missing.": (
                self.sun_clipped and self.sun_restored_by is None
            ),
            "The sky is clear but the sun is dim: clipped, veiled, or behind an obstacle.": (
                self._sun_is_dim_for_a_clear_sky()
            ),
            "The sun is not where the ephemeris puts it. Check clock, zone, site and north.": (
                self.ephemeris_disagrees
            ),
            "Its anchor rests on a guess at the sun's height. Check sun_elevation.": (
                self.scale == "relative" and self._height_is_guessed()
            ),
            "Nothing shows where the sun is. Training gets a stand-in for its direction.": (
                self.sun_source == "unknown" and any(self.irradiance or ())
            ),
            f"Obstacles hide over {_MOSTLY_OBSTRUCTED:.0%} of the sky.": (
                (self.obstructed or 0) > _MOSTLY_OBSTRUCTED
            ),
            "NaN, infinite or negative pixels were repaired.": self.repaired_pixels > 0,
        }
        return [concern for concern, applies in concerns.items() if applies]

    def _height_is_guessed(self) -> bool:
        time = self.captured_at and datetime.fromisoformat(self.captured_at)
        timed = self.site and time and time.tzinfo
        return self.sun_source in GUESSED and not timed and any(self.irradiance or ())

    def _sun_is_dim_for_a_clear_sky(self) -> bool:
        high = self.sun_direction is not None and self.sun_direction.elevation > 10
        dim = (self.sun_visibility or 0) < 0.25 and not self.sun_clipped
        return self.weather == "clear" and high and dim and any(self.irradiance or ())

    def caption(self) -> str:
        """Return the labels in one line."""
        if self.sun_direction is None:
            return "no projection"
        about = "about " if self.sun_source == "glow" else ""
        sun = self.known_sun
        place = f"{about}{round(sun.azimuth)}°, {round(sun.elevation)}°" if sun else "unknown"
        return f"{self.weather}, {self.cloud_cover:.0%} cloud, sun {place}"

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        disc, direction = fields.pop("disc"), fields.pop("sun_direction")
        source, visibility = fields.pop("sun_source"), fields.pop("sun_visibility")
        del fields["sun_restored_by"], fields["ephemeris_disagrees"]
        sun = None
        if direction and (disc or self.sun_clipped):
            sun = direction | {
                "clipped": self.sun_clipped,
                "restored_by": self.sun_restored_by,
                "visibility": visibility,
                "irradiance": disc and disc["irradiance"],
                "measured": disc and disc["direction"],
            }
        return fields | {
            "lux": self.lux,
            "sun": sun,
            "sun_direction": direction and direction | {"source": source},
            "attention": self.attention(),
        }
