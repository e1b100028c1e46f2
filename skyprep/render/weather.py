"""What is asked of the weather, and how a seed picks the rest."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skyprep.errors import SkyError
from skyprep.geometry.projections import Projection
from skyprep.render.kinds import CLOUD_KINDS, Pick
from skyprep.support.arrays import Image

MOST_LAYERS, MOST_HAZE, MOST_WIND = 3, 1.5, 100.0
Clouds = tuple[tuple[str, float | None], ...]
# How often each day comes, its main kind, and the others that go with it.
_DAYS = (
    (14, "cumulus"),
    (9, "cumulus", "cirrus"),
    (4, "cumulus", "altocumulus"),
    (4, "congestus"),
    (4, "congestus", "altocumulus", "cirrus"),
    (12, "stratocumulus"),
    (8, "stratocumulus", "altocumulus"),
    (10, "stratocumulus", "cirrus"),
    (6, "stratus", "altocumulus"),
    (6, "altocumulus"),
    (6, "altocumulus", "cirrus"),
    (9, "cirrus"),
    (8, "cirrus", "cumulus"),
)
_COVERS = {
    "stratus": (0.95, 1.0),
    "stratocumulus": (0.72, 1.0),
    "altocumulus": (0.4, 0.8),
    "storm": (0.65, 0.95),
    "cirrus": (0.12, 0.35),
}
_USUAL_COVER = 0.22, 0.72
_GOLDEN = 0x9E3779B9  # of 2³²: consecutive seeds step through the days evenly
_THIN = {"altocumulus": 0.8, "cirrus": 0.35}  # the most that each usually hides
_BESIDE_A_MASK = 0.25
_COVER_TOLERANCE = 0.05


class Wind(NamedTuple):
    azimuth: float
    """Where it blows from, in degrees."""
    speed: float
    """Metres a second, at the lowest clouds."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Weather:
    """The seed picks whatever is left as None."""

    seed: int = 0
    cover: float | None = None
    """The share of the hemisphere that cloud hides, all layers together."""
    clouds: Clouds | None = None
    """Up to three layers: each a kind, with its own cover or None."""
    mask: tuple[Image, Projection] | None = None
    """Where the first layer goes, from 0 to 1, instead of a cover."""
    haze: float | None = None
    """Aerosol optical depth at 500 nm."""
    wind: Wind | None = None
    open_sun: bool = False
    blend_seed: int | None = None
    blend: float = 0.0
    truncation: float = 1.0
    """Below 1, the seed picks more ordinary clouds of each kind; above 1, more extreme ones."""

    def __post_init__(self) -> None:
        clouds, wind = self.clouds or (), self.wind or Wind(0, 0)
        for kind, _ in clouds:
            if kind not in CLOUD_KINDS:
                raise SkyError(f"unknown cloud {kind!r}. Choose from {', '.join(CLOUD_KINDS)}.")
        for name, value, low, high in [
            ("seed", self.seed, 0, math.inf),
            ("blend seed", self.blend_seed or 0, 0, math.inf),
            ("blend", self.blend, 0, 1),
            ("cloud cover", self.cover or 0, 0, 1),
            ("haze", self.haze or 0, 0, MOST_HAZE),
            ("wind's azimuth", wind[0], -720, 720),
            ("wind's speed", wind[1], 0, MOST_WIND),
            ("truncation", self.truncation, 0, 2),
            ("number of cloud layers", len(clouds), 0, MOST_LAYERS),
            *((f"cover of {kind}", cover or 0, 0, 1) for kind, cover in clouds),
        ]:
            if not low <= value <= high:
                raise SkyError(f"the {name} must be from {low} to {high}, not {value}.")
        if self.cover is not None and self.mask:
            raise SkyError("give a cloud cover or a mask, but not both.")
        own = [cover for _, cover in clouds if cover is not None]
        hidden, open_ended = (
            1 - math.prod(1 - each for each in own),
            self.clouds is None or len(own) < len(clouds),
        )
        surplus = hidden - (hidden if self.cover is None else self.cover)
        if surplus > _COVER_TOLERANCE or (surplus < -_COVER_TOLERANCE and not open_ended):
            raise SkyError(
                f"the layers' own covers come to {hidden:.2g}, and cannot give a cloud cover of "
                f"{self.cover:g}. Leave out one or the other."
            )
        if self.mask and self.clouds == ():
            raise SkyError(
                "a mask needs a layer of cloud to paint. Name one, or leave it to the seed."
            )

    def picked(self) -> Self:
        """Return this seed's day. One layer may have no cover: it makes up the total."""
        rng = np.random.default_rng([self.seed, 0])
        pick = picker(rng, self.truncation)
        haze, wind = math.exp(pick(math.log(0.025), math.log(0.15))), pick(4, 11)
        azimuth, cloudiness = rng.uniform(0, 360), pick(0, 1)
        shares, odds = rng.uniform(0.25, 0.6, MOST_LAYERS), np.array([day[0] for day in _DAYS])
        place = (int(self.seed) * _GOLDEN % 2**32 / 2**32 + 0.15) % 1
        kinds = _DAYS[np.searchsorted(odds.cumsum() / odds.sum(), place)][1:]

        unset = ("cumulus",) if self.mask else kinds
        clouds = tuple((kind, None) for kind in unset) if self.clouds is None else self.clouds
        free = [index for index, (_, own) in enumerate(clouds) if own is None]
        owned = [own for _, own in clouds if own is not None]
        low, high = _COVERS.get(clouds[free[0]][0] if free else "", _USUAL_COVER)
        cover = 1 - (1 - low - (high - low) * cloudiness) * math.prod(1 - own for own in owned)
        cover = cover if self.cover is None else self.cover
        spare = max(cover - sum(owned), 0) / max(len(free) - 1, 1) ** 0.7
        if self.mask:
            free, spare = [0], _BESIDE_A_MASK
        covers = [
            spare * share * _THIN.get(kind, 1) ** 0.7 if own is None else own
            for (kind, own), share in zip(clouds, shares, strict=False)
        ]
        main, names = free[:1], [kind for kind, _ in clouds]
        if self.clouds is None and cover > (most := _THIN.get(names[0], 1)):
            # A thin kind can hide only so much, and low cloud comes in under it.
            if names[-1] in _THIN:
                names.append("stratocumulus")
                covers.append(0)
            main, covers[0] = (
                [len(names) - 1],
                1 - (1 - most) / (1 - min(sum(covers[1:]), most / 2)),
            )
        clouds = tuple(
            (kind, None if index in main else float(covers[index]))
            for index, kind in enumerate(names)
        )
        return replace(
            self,
            cover=cover if free and not self.mask else None,
            clouds=clouds,
            haze=haze if self.haze is None else self.haze,
            wind=Wind(*self.wind) if self.wind else Wind(azimuth, wind),
        )


def picker(rng: np.random.Generator, truncation: float) -> Pick:
    """Values stay in their range, and a high truncation pushes them to its ends."""
    return lambda low, high: (
        low + (high - low) * float(np.clip(0.5 + truncation * (rng.random() - 0.5), 0, 1))
    )
