"""The figures that need a pretrained network: KID, FID, memorisation and coverage."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skymodel.evaluation.distances import fid, kid
from skymodel.evaluation.features import FeatureNetwork
from skymodel.evaluation.lighting import LitDome
from skymodel.evaluation.neighbours import Neighbours, search, turn_matrices, turned_pictures
from skymodel.evaluation.paired import SHOWN, Draw
from skymodel.evaluation.patches import dome_picture, patches_of
from skymodel.evaluation.results import Distance, Memorisation, Realism
from skymodel.evaluation.skies import RealDomes, Split
from skyprep.arrays import Floats
from skyprep.image import Sky
from skyprep.preview import Picture

PATCH = 56
_SMALLEST_DOME_FOR_PATCHES = 256
_PATCHES_PER_SAMPLE = 4
_LOSSLESS_TURNS = 8

Gallery = dict[str, list[tuple[Picture, Picture]]]


def input_size(network: FeatureNetwork, resolution: int) -> int:
    """Small domes hold too little detail to repay the network's usual 224 pixels."""
    return network.input_size(min(max(resolution, 112), 224))


@dataclass(frozen=True, eq=False)
class _Features:
    vectors: Floats
    origins: list[int]
    """The real sky that each vector shows, or whose conditions it was drawn for."""

    def distance_to(self, other: "_Features") -> Distance | None:
        if min(len(set(self.origins)), len(set(other.origins))) < 2:
            return None
        return Distance(
            kid=kid(self.vectors, other.vectors, (self.origins, other.origins)),
            fid=fid(self.vectors, other.vectors),
            real_samples=len(self.vectors),
            other_samples=len(other.vectors),
        )


def measure_realism(
    split: Split, draw: Draw, network: FeatureNetwork, samples: int
) -> tuple[Realism | None, Realism | None]:
    """Return the distances on whole domes and on patches. Every dome wears a real sky's mask."""
    settings, entries = split.judged.settings, split.judged.entries
    real, training = RealDomes(split.judged), RealDomes(split.training)
    size = input_size(network, settings.resolution)

    def features(skies: Iterable[tuple[int, Sky]], count: int) -> list[_Features]:
        # Quarter turns and mirror images fill the sample up, and resample nothing.
        views = min(max(samples // count, 1), _LOSSLESS_TURNS) if settings.rotate else 1
        per_sky = -(-_PATCHES_PER_SAMPLE * samples // count)
        rng = np.random.default_rng(count)
        domes: list[tuple[int, Picture]] = []
        patches: list[tuple[int, Picture]] = []
        for number, (origin, sky) in enumerate(skies):
            whole = sky if real.sun_in_image else LitDome.of(sky, sun_in_image=False).whole
            whole = replace(whole, valid=real.dome(number % len(real)).valid)
            picture = dome_picture(whole)
            for view in rng.permutation(_LOSSLESS_TURNS)[:views] if settings.rotate else [0]:
                domes.append((origin, np.rot90(picture[::-1] if view >= 4 else picture, view)))
            if settings.resolution >= _SMALLEST_DOME_FOR_PATCHES:
                patches += [(origin, each) for each in patches_of(whole, PATCH, per_sky, rng)]
        return [_described(domes, network, size), _described(patches, network, PATCH)]

    truth = features(zip((entry.slot for entry in entries), real, strict=True), len(real))
    asked = (entries[number % len(entries)] for number in range(samples))
    generated = features(
        (
            (entry.slot if settings.conditioned else ~number, draw(number, entry))
            for number, entry in enumerate(asked)
        ),
        samples,
    )
    count = min(len(training), samples)
    positions = (step * len(training) // count for step in range(count))
    known = features(
        ((split.training.entries[at].slot, training.dome(at)) for at in positions), max(count, 1)
    )
    domes, patches = map(_realism, truth, generated, known, (size, network.input_size(PATCH)))
    return domes, patches


def _described(
    pictures: list[tuple[int, Picture]], network: FeatureNetwork, size: int
) -> _Features:
    vectors = network([each for _, each in pictures], size) if pictures else np.zeros((0, 0))
    return _Features(vectors, [origin for origin, _ in pictures])


def _realism(truth: _Features, generated: _Features, known: _Features, size: int) -> Realism | None:
    model = truth.distance_to(generated)
    return model and Realism(input_size=size, model=model, baseline=truth.distance_to(known))


def measure_memorisation(
    split: Split, draw: Draw, network: FeatureNetwork, samples: int
) -> tuple[Memorisation, Gallery]:
    """Ask for the training skies' own conditions, under which a model would show its copies."""
    training, turns = split.training, turn_matrices()
    asked = (training.entries[number * len(training) // samples] for number in range(samples))
    generated = [dome_picture(draw(number, entry)) for number, entry in enumerate(asked)]
    unseen = range(len(split.judged) if split.held_out else 0)
    held_out = [turned_pictures(split.judged, position, turns[:1])[0] for position in unseen]
    describe = partial(network.layout, size=input_size(network, training.settings.resolution))
    ours, theirs = search([generated, held_out], training, describe, turns)

    groups, reverse = [entry.group for entry in training.entries], ours.distances.min(0)
    usual = float(np.median(theirs.nearest)) if held_out else None
    figures = Memorisation(
        generated_samples=samples,
        held_out_samples=len(held_out),
        training_skies=len(training),
        rotations=len(turns),
        generated_to_training=np.median(ours.nearest),
        held_out_to_training=usual,
        training_to_generated=np.median(reverse),
        generated_copies=ours.copy_share(groups),
        held_out_copies=theirs.copy_share(groups) if held_out else None,
        coverage=None if usual is None else (reverse <= usual).mean(),
    )
    return figures, _gallery(ours, generated, split, turns)


def _gallery(found: Neighbours, generated: list[Picture], split: Split, turns: Floats) -> Gallery:
    """Return the closest matches, where copies would be, and a spread of training skies."""

    def pair(query: int, position: int) -> tuple[Picture, Picture]:
        turn = turns[found.turns[query, position]]
        return generated[query], turned_pictures(split.training, position, turn[None])[0]

    closest = np.argsort(found.nearest)[:SHOWN]
    spread = np.unique(np.linspace(0, len(split.training) - 1, SHOWN).round().astype(int))
    return {
        "memorisation": [pair(query, int(found.distances[query].argmin())) for query in closest],
        "coverage": [pair(int(found.distances[:, at].argmin()), int(at))[::-1] for at in spread],
    }
