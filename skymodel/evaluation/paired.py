"""Comparing each real sky with what the model draws for its sun and its cloud cover."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from skymodel.evaluation.histograms import BINNINGS
from skymodel.evaluation.lighting import (
    Light,
    LitDome,
    highlight,
    light_errors,
    measure_light,
    radiance_errors,
)
from skymodel.evaluation.patches import exposure_of, visible
from skymodel.evaluation.results import Figures, Sections, SkyResult, mean_figures, mean_sections
from skymodel.evaluation.skies import RealDomes, Split
from skyprep.arrays import Floats
from skyprep.batch.progress import progress
from skyprep.image import Sky, reproject
from skyprep.preview import Picture, tonemap
from skyprep.pyramid.catalogue import Entry

Draw = Callable[[int, Entry], Sky]
"""Returns the nth sample, for this sky's sun and cover if the model takes conditions."""

SHOWN = 8
_MOST_DRAWS = 4
_COVER_IN_DEGREES = 50
_VISIBLE_SUN = 0.25
_NEED_THE_SUN = (
    "irradiance_lux",
    "irradiance_stops",
    "sun_share",
    "dynamic_range_stops",
    "light_direction_deg",
)


@dataclass
class Pairs:
    skies: list[SkyResult] = field(default_factory=list)
    histograms: dict[str, list[Floats]] = field(default_factory=lambda: {"real": [], "model": []})
    """In logarithmic bins."""
    pictures: list[tuple[Picture, Picture]] = field(default_factory=list)
    """Some real skies, each with a generated one at the same exposure."""


def draw_each(draw: Draw, entries: Sequence[Entry]) -> Iterator[Sky]:
    """Yield one sample for each sky, showing progress."""
    with progress("Drawing samples", len(entries)) as show:
        for number, entry in enumerate(entries):
            yield draw(number, entry)
            show(number + 1)


def compare_pairs(split: Split, draw: Draw, samples: int) -> Pairs:
    real, training = RealDomes(split.judged), RealDomes(split.training)
    partners = _partners(split, draw, samples)
    pairs, shown = Pairs(), np.linspace(0, len(real) - 1, SHOWN).round()
    with progress("Comparing skies", len(real)) as show:
        for position, entry in enumerate(split.judged.entries):
            judge = _Judge(real.dome(position), entry, split, position)
            generated = [judge.lit(sky) for sky in partners(position)]
            scores, lights = zip(*map(judge.score, generated), strict=True)
            similar = _most_similar(training, entry)
            pairs.skies.append(
                SkyResult(
                    name=entry.name,
                    captured_at=entry.captured_at,
                    sun_elevation=entry.sun_elevation,
                    cloud_cover=entry.cloud_cover,
                    model=mean_sections(scores),
                    baseline=judge.score(judge.lit(similar))[0] if similar else None,
                    real_light=judge.describe(judge.light),
                    generated_light=mean_figures(lights),
                )
            )
            pairs.histograms["real"].append(judge.histograms["log_histogram"])
            pairs.histograms["model"].append(
                BINNINGS["log_histogram"].histogram(generated[0].whole, judge.where)
            )
            if position in shown:
                seen, gain = judge.real.whole, exposure_of(judge.real.whole)
                masked = seen.pixels * judge.where[..., None]
                pairs.pictures.append(
                    (tonemap(masked, gain), tonemap(generated[0].whole.pixels, gain))
                )
            show(position + 1)
    return pairs


class _Judge:
    """Scores domes against one real sky, over the pixels that show sky in it."""

    def __init__(self, real: Sky, entry: Entry, split: Split, position: int) -> None:
        self.settings, self.where = split.judged.settings, visible(real)
        self.real = self.lit(real)
        self.light = measure_light(self.real, self.where)
        self.histograms = {
            name: bins.histogram(self.real.whole, self.where) for name, bins in BINNINGS.items()
        }
        self.sun_trusted = bool(split.judged.sun_trusted[position])
        asked = self.settings.conditioned and entry.sun_visibility >= _VISIBLE_SUN
        self.sun = entry.sun_direction if asked else None

    def lit(self, sky: Sky) -> LitDome:
        return LitDome.of(sky, sun_in_image=self.settings.sun_in_image)

    def describe(self, light: Light) -> Figures:
        figures = {
            "irradiance_lux": light.irradiance_lux,
            "diffuse_lux": light.diffuse_lux,
            "sun_share": light.sun_share,
            "dynamic_range_stops": light.dynamic_range_stops,
            "sun_direction_deg": self.sun.angle_to(light.highlight) if self.sun else None,
        }
        return self._trusted(figures)

    def _trusted(self, figures: Figures) -> Figures:
        """Blank what a clipped sun makes meaningless."""
        unknown = () if self.sun_trusted else _NEED_THE_SUN
        return {name: None if name in unknown else value for name, value in figures.items()}

    def score(self, dome: LitDome) -> tuple[Sections, Figures]:
        light = measure_light(dome, self.where)
        described = self.describe(light)
        lighting: Figures = {
            **light_errors(self.light, light),
            "sun_direction_deg": described["sun_direction_deg"],
            **radiance_errors(self.real.sunless, dome.sunless, self.where),
        }
        sections = {"lighting": self._trusted(lighting)}
        for name, bins in BINNINGS.items():
            histogram = bins.histogram(dome.whole, self.where)
            sections[name] = {**bins.compare(self.histograms[name], histogram)}
        return sections, described


def _partners(split: Split, draw: Draw, samples: int) -> Callable[[int], list[Sky]]:
    """Return a function from a real sky's position to the generated skies to compare it with."""
    entries, grid = split.judged.entries, split.judged.projection
    if split.judged.settings.conditioned:
        draws = min(max(samples // len(entries), 1), _MOST_DRAWS)
        return lambda at: [draw(at + turn * len(entries), entries[at]) for turn in range(draws)]

    suns = [highlight(sky, grid.covered()) for sky in draw_each(draw, entries[:1] * samples)]

    def with_nearest_sun(position: int) -> list[Sky]:
        entry = entries[position]
        number = int(np.argmin([abs(sun.elevation - entry.sun_elevation) for sun in suns]))
        turn = entry.sun_azimuth - suns[number].azimuth
        return [reproject(draw(number, entry), grid, rotate=turn)]

    return with_nearest_sun


def _most_similar(training: RealDomes, entry: Entry) -> Sky | None:
    """Return the other sky nearest in sun elevation and cloud cover, turned to this one's sun."""
    gaps = [
        (
            abs(other.sun_elevation - entry.sun_elevation)
            + _COVER_IN_DEGREES * abs(other.cloud_cover - entry.cloud_cover),
            position,
        )
        for position, other in enumerate(training.skies.entries)
        if other.slot != entry.slot
    ]
    if not gaps:
        return None
    _, position = min(gaps)
    turn = entry.sun_azimuth - training.skies.entries[position].sun_azimuth
    return replace(training.dome(position, turn), valid=None)
