"""From the weather to its layers of cloud at one moment."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.render.cover import bias_for, opened, painted
from skyprep.render.kinds import CLOUD_KINDS, KINDS
from skyprep.render.layer import Layer
from skyprep.render.weather import Weather, Wind, picker

_LEAST_COVER = 0.001
_COVER_HELD_EVERY_S = 150.0
_STACKED_KM = 1.2  # between layers of one kind
_SHEAR_PER_KM = 0.15  # the wind's gain with height


class _Source(NamedTuple):
    """All that decides a layer, but for its cover."""

    seed: int
    kind: str
    repeat: int
    """How many layers of this kind come before it."""
    truncation: float
    wind: Wind

    def layer(self, seconds: float, lowest_km: float | None = None) -> Layer:
        rng = np.random.default_rng([self.seed, 1, CLOUD_KINDS.index(self.kind), self.repeat])
        recipe, grain = KINDS[self.kind](picker(rng, self.truncation)), rng.uniform(0, np.pi)
        recipe = replace(recipe, base=recipe.base + _STACKED_KM * self.repeat)
        above = max(recipe.base - (lowest_km or recipe.base), 0)
        km = -self.wind.speed * (1 + _SHEAR_PER_KM * above) * seconds / 1000
        east, north, _ = km * Direction(self.wind.azimuth, 0).vector
        return recipe.layer(rng, grain, (east, north), seconds)


def layers_at(weather: Weather, sun: Direction, seconds: float) -> list[Layer]:
    """In a blend, one seed's clouds thin out as the other's grow."""
    days = [(weather, 1.0)]
    if weather.blend_seed not in (None, weather.seed) and weather.blend:
        other = replace(weather, seed=weather.blend_seed or 0)
        days = [(weather, 1 - weather.blend), (other, weather.blend)]
    layers = [each for day, share in days if share for each in _day(day.picked(), share, seconds)]
    return [opened(layer, sun) for layer in layers] if weather.open_sun else layers


def _day(day: Weather, share: float, seconds: float) -> list[Layer]:
    assert day.clouds is not None and day.wind
    kinds = [kind for kind, _ in day.clouds]
    sources = [
        _Source(day.seed, kind, kinds[:index].count(kind), day.truncation, day.wind)
        for index, kind in enumerate(kinds)
    ]
    lowest = min((float(each.layer(0).field.form["base"][0]) for each in sources), default=0)
    owns = [(each, own) for each, (_, own) in zip(sources, day.clouds, strict=True)]
    fixed = tuple((each, _part(own, share)) for each, own in owns if own and own > _LEAST_COVER)
    layers = [_covering(each, cover, (), lowest, seconds) for each, cover in fixed]
    for source in (each for each, own in owns if own is None):
        if day.mask:
            if day.mask[0].max() > 0:
                layer = painted(source.layer(seconds, lowest), *day.mask)
                layers.append(layer.biased(-8 * layer.spread * (1 - share) ** 4, layer.field.paint))
        elif day.cover and day.cover > _LEAST_COVER:
            layers.append(_covering(source, _part(day.cover, share), fixed, lowest, seconds))
    return layers


def _part(cover: float, share: float) -> float:
    """Return what one of two overlapping skies must cover, for the two to give `cover`."""
    return max(1 - (1 - min(cover, 0.98)) ** share, cover * share)


_Others = tuple[tuple[_Source, float], ...]


def _covering(
    source: _Source, cover: float, others: _Others, lowest: float, seconds: float
) -> Layer:
    """The cover is measured at fixed times, so that sampling cannot make the clouds tremble."""
    key, part = divmod(seconds / _COVER_HELD_EVERY_S, 1)
    bias = _bias(source, cover, others, lowest, key)
    if part:
        bias += part**2 * (3 - 2 * part) * (_bias(source, cover, others, lowest, key + 1) - bias)
    return source.layer(seconds, lowest).biased(bias)


@lru_cache(maxsize=256)
def _bias(source: _Source, cover: float, others: _Others, lowest: float, key: float) -> float:
    seconds = key * _COVER_HELD_EVERY_S
    behind = [_covering(each, own, (), lowest, seconds) for each, own in others]
    return bias_for(source.layer(seconds, lowest), cover, behind)
