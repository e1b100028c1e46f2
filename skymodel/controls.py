"""What an artist asks of a sky."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from skymodel.cloud_mask import CloudMask
from skymodel.presets import PRESETS, Layers, name_among, preset_name
from skyprep import CLOUD_KINDS, Direction, Site, SkyError, Weather, Wind, sun_position

CONDITION_STREAM = 1
"""With a seed, the random stream that picks the sun and the cover."""
Clouds = str | Sequence[str | tuple[str, float | None]] | Mapping[str, float | None]

_MOST_DRIFT_KM, _MOST_SECONDS = 1e6, 1e9
_OTHER_KIND_NAMES = {
    "cumulonimbus": "storm",
    "cumulus congestus": "congestus",
    "towering cumulus": "congestus",
    "mackerel": "altocumulus",
}


@dataclass(frozen=True, kw_only=True)
class Controls:
    """The preset, and then the seed, pick whatever is left as None."""

    sun: Direction | None = None
    at: datetime | None = None
    site: Site | None = None
    cloud_cover: float | None = None
    cloud_mask: CloudMask | None = None
    clouds: Clouds | None = None
    """Up to three layers: "cumulus:0.3,cirrus", or {"cumulus": 0.3, "cirrus": None}."""
    haze: float | None = None
    """The aerosol's optical depth at 500 nm."""
    wind: Wind | tuple[float, float] | None = None
    """The azimuth that it blows from, and its speed in m/s."""
    open_sun: bool | None = None
    """Whether to keep clouds away from the sun."""
    preset: str | None = None
    seed: int = 0
    blend_seed: int | None = None
    blend: float = 0.0
    truncation: float = 1.0
    seconds: float = 0.0
    """For how long the clouds have drifted and changed."""
    drift_km: float = 0.0
    """The same, as a distance that the wind has carried them. The two add up."""

    def __post_init__(self) -> None:
        if (self.at is None) != (self.site is None):
            raise SkyError("a time needs a site, and a site a time. Give both --at and --site.")
        if self.at and not self.at.tzinfo:
            raise SkyError(f"{self.at.isoformat()} has no time zone. Give the time a tzinfo.")
        for name, most in ("drift_km", _MOST_DRIFT_KM), ("seconds", _MOST_SECONDS):
            if not abs(value := getattr(self, name)) <= most:
                raise SkyError(f"{name} must be within ±{most:g}, not {value}.")
        if self.sun and self.at:
            raise SkyError("give the sun with --sun, or with --at and --site, but not both.")
        if self.cloud_cover is not None and self.cloud_mask:
            raise SkyError("give --cloud-cover or --cloud-mask, but not both.")
        if self.blend and self.blend_seed is None:
            raise SkyError("--blend needs a second seed. Give it with --blend-seed.")
        if self.preset is not None:
            object.__setattr__(self, "preset", preset_name(self.preset))
        layers = self._layers()
        if self.cloud_mask and layers and layers[0][1] is not None:
            raise SkyError(f"the mask says where the {layers[0][0]} goes. Leave out its cover.")
        Weather(clouds=layers, haze=self.haze, wind=self._wind())  # it refuses bad values

    def sun_direction(self) -> Direction | None:
        """Return the sun that is asked for, directly, by a time and a site, or by the preset."""
        if self.at and self.site:
            return sun_position(self.at, self.site)
        place = PRESETS[self.preset].sun if self.preset else None
        return self.sun or (Direction(*place) if place else None)

    def weather(self) -> Weather:
        """Return all but the sun and the time, as the engine takes it."""
        self.check_ranges()
        asked, mask = self._with_preset(), self.cloud_mask
        return Weather(
            seed=self.seed,
            cover=asked.cloud_cover,
            clouds=asked._layers(),
            mask=(mask.values, mask.projection) if mask else None,
            haze=asked.haze,
            wind=self._wind(),
            open_sun=bool(asked.open_sun),
            blend_seed=self.blend_seed,
            blend=self.blend,
            truncation=self.truncation,
        )

    def cloud_options(self) -> list[str]:
        """Return the options in use that only the engine's clouds can follow."""
        options = {"--clouds": self.clouds, "--wind": self.wind, "--open-sun": self.open_sun}
        return [name for name, value in options.items() if value]

    def air_options(self) -> list[str]:
        """Return the options in use that only the engine's air can follow."""
        options = {"--preset": self.preset, "--haze": self.haze}
        return [name for name, value in options.items() if value is not None]

    def check_ranges(self) -> None:
        sun = self.sun or Direction(0, 0)
        for name, value, low, high in [
            ("seed", self.seed, 0, math.inf),
            ("blend seed", self.blend_seed or 0, 0, math.inf),
            ("blend", self.blend, 0, 1),
            ("cloud cover", self.cloud_cover or 0, 0, 1),
            ("truncation", self.truncation, 0, 2),
            ("sun's azimuth", sun.azimuth, -720, 720),
            ("sun's elevation", sun.elevation, -90, 90),
        ]:
            if not low <= value <= high:
                raise SkyError(f"the {name} must be from {low} to {high}, not {value}.")

    def check_sun(self, sun: Direction, lowest: float, drawer: str) -> None:
        """Refuse a sun below the lowest elevation that `drawer` knows."""
        if sun.elevation < lowest:
            when = f"at {self.at.isoformat(timespec='seconds')} " if self.at else ""
            raise SkyError(
                f"{when}the sun is {-sun.elevation:.3g}° below the horizon, and {drawer} stops "
                f"at {abs(lowest):.3g}° below. Choose a time or a sun nearer to daylight."
            )

    def _with_preset(self) -> Self:
        """Fill in the preset's weather. How much cloud there is comes from one side alone."""
        if not self.preset:
            return self
        preset, layers, cover = PRESETS[self.preset], self._layers(), self.cloud_cover
        amount_given = cover is not None or self.cloud_mask is not None
        if layers is None and preset.clouds:
            layers = tuple((kind, None if amount_given else own) for kind, own in preset.clouds)
        if not amount_given and all(own is None for _, own in layers or ()):
            cover = (preset.total_cover or None) if self.clouds else preset.cover
        return replace(
            self,
            clouds=layers,
            cloud_cover=cover,
            haze=preset.haze if self.haze is None else self.haze,
            open_sun=preset.open_sun if self.open_sun is None else self.open_sun,
        )

    def _layers(self) -> Layers | None:
        clouds = self.clouds
        if isinstance(clouds, str):
            clouds = re.split("[,+;]", clouds.strip(", "))
        if isinstance(clouds, Mapping):
            clouds = list(clouds.items())
        return None if clouds is None else tuple(map(_layer, clouds))

    def _wind(self) -> Wind | None:
        try:
            return None if self.wind is None else Wind(*map(float, self.wind))
        except (TypeError, ValueError) as error:
            raise SkyError(f"a wind is an azimuth and m/s, not {self.wind!r}.") from error


def _layer(asked: str | tuple[str, float | None]) -> tuple[str, float | None]:
    try:
        if isinstance(asked, str):
            kind, _, text = (part.strip() for part in asked.replace("=", ":").partition(":"))
            cover = float(text.removesuffix("%")) / (100 if "%" in text else 1) if text else None
        else:
            kind, cover = asked[0], None if asked[1] is None else float(asked[1])
    except (TypeError, ValueError, IndexError) as error:
        raise SkyError(
            f"expected a kind of cloud and its cover, such as cumulus:0.3, not {asked!r}."
        ) from error
    return name_among(CLOUD_KINDS, kind, "kind of cloud", _OTHER_KIND_NAMES), cover
