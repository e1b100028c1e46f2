"""Named skies, and finding a name as people type it. `--help` reads this, so it has no NumPy."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from skyprep import SkyError

Layers = tuple[tuple[str, float | None], ...]
"""Kinds of cloud, each with its own cover or None."""


@dataclass(frozen=True, kw_only=True)
class Preset:
    """Values for the controls that are not given. The seed picks what is None here too."""

    sun: tuple[float, float] | None = None
    cover: float | None = None
    clouds: Layers | None = None
    haze: float | None = None
    open_sun: bool = False

    @property
    def total_cover(self) -> float:
        return cover_of(self.clouds or ()) if self.cover is None else self.cover


# Chosen by eye, from sheets of twelve seeds.
PRESETS = {
    "clear": Preset(cover=0.0, haze=0.05),
    "fair": Preset(clouds=(("cumulus", None),), cover=0.3, haze=0.08, open_sun=True),
    "towering": Preset(clouds=(("congestus", None),), cover=0.4, haze=0.1, open_sun=True),
    "wispy": Preset(clouds=(("cirrus", None),), cover=0.3, haze=0.06),
    "mackerel": Preset(clouds=(("altocumulus", None),), cover=0.5, haze=0.07),
    "hazy": Preset(clouds=(("cumulus", None),), cover=0.1, haze=0.5, open_sun=True),
    "overcast": Preset(clouds=(("stratocumulus", None),), cover=1.0),
    "storm": Preset(clouds=(("storm", None),), cover=0.85),
    "sunrise": Preset(sun=(90, 1.5), clouds=(("altocumulus", 0.25), ("cirrus", 0.15)), haze=0.07),
    "golden-hour": Preset(
        sun=(260, 6), clouds=(("cumulus", 0.2), ("cirrus", 0.15)), haze=0.12, open_sun=True
    ),
    "sunset": Preset(sun=(270, 1), clouds=(("altocumulus", 0.3), ("cirrus", 0.2)), haze=0.1),
    "afterglow": Preset(sun=(273, -2), clouds=(("altocumulus", 0.15), ("cirrus", 0.35)), haze=0.06),
    "blue-hour": Preset(sun=(278, -6), clouds=(("cumulus", None),), cover=0.1, haze=0.06),
}
_OTHER_NAMES = {
    "cloudless": "clear",
    "fair weather": "fair",
    "partly cloudy": "fair",
    "mares' tails": "wispy",
    "haze": "hazy",
    "stormy": "storm",
    "thunderstorm": "storm",
    "dawn": "sunrise",
    "golden": "golden-hour",
    "magic hour": "golden-hour",
    "dusk": "blue-hour",
    "twilight": "blue-hour",
}


def cover_of(layers: Layers) -> float:
    """Return what layers with covers of their own hide together, if they overlap at random."""
    return 1 - math.prod(1 - (own or 0) for _, own in layers)


def preset_name(typed: str) -> str:
    return name_among(PRESETS, typed, "preset", _OTHER_NAMES)


def name_among(names: Iterable[str], typed: str, what: str, other_names: Mapping[str, str]) -> str:
    """Return the name that is meant, whatever its case and spacing, and with or without "sky"."""
    own = {name: name for name in names}
    meant = {_letters(other): name for other, name in {**other_names, **own}.items()}
    if name := meant.get(_letters(str(typed))):
        return name
    raise SkyError(f"unknown {what} {typed!r}. Choose from {', '.join(own)}.")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()).removesuffix("sky")
