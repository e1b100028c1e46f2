"""Does ProGAN copy a small data set without augmentation, and not with it? (Thesis 5.1.1)"""

from collections.abc import Sequence

import numpy as np

from pipelines.experiments.lab import Lab, Table, effort
from skymodel.evaluation.api import evaluate
from skymodel.evaluation.neighbours import search, turn_matrices, turned_pictures
from skymodel.evaluation.patches import dome_picture
from skymodel.evaluation.skies import split_skies
from skymodel.run import load_model
from skyprep.arrays import Floats
from skyprep.preview import Picture
from skyprep.pyramid.reader import Pyramid

_SKIES, _HOLDOUT, _COVER, _CPU_SECONDS, _SAMPLES = 32, 0.75, 0.45, 150, 128
_RUNS = {"no augmentation": False, "rotations and flips": True}


def run(lab: Lab) -> Table:
    pyramid, table = lab.pyramid(_SKIES, _COVER), []
    pictures: dict[str, list[Picture]] = {}
    # Twelve turns would miss a mirrored copy, or one between two turns. Pixels are cheap to search.
    turns = turn_matrices(120, mirrored=True)
    for name, rotate in _RUNS.items():
        settings = {"model": "progan-thesis", "rotate": rotate, "holdout": _HOLDOUT}
        trained = lab.trained(name.replace(" ", "-"), pyramid, _CPU_SECONDS, **settings)
        found = evaluate(
            trained, pyramid, features=lab.network, samples=_SAMPLES
        ).results.perceptual
        assert found and found.memorisation

        model = load_model(trained)
        split = split_skies(model, Pyramid(pyramid), _SAMPLES)
        generated = [dome_picture(model.sample(seed)) for seed in range(_SAMPLES)]
        unseen = [
            turned_pictures(split.judged, at, turns[:1])[0] for at in range(len(split.judged))
        ]
        ours, theirs = search([generated, unseen], split.training, _pixels, turns)
        groups, figures = [entry.group for entry in split.training.entries], found.memorisation
        rows = {
            "held-out skies": (figures.held_out_to_training, figures.held_out_copies, theirs, {}),
            name: (figures.generated_to_training, figures.generated_copies, ours, effort(trained)),
        }
        if table:
            del rows["held-out skies"]
        table += [
            {
                "Skies": label,
                "Perceptual distance": distance,
                "Perceptual copies, %": 100 * (copies or 0),
                "Pixel distance": float(np.median(by_pixels.nearest)),
                "Pixel copies, %": 100 * by_pixels.copy_share(groups),
                **spent,
            }
            for label, (distance, copies, by_pixels, spent) in rows.items()
        ]
        pictures[f"generated, {name}"] = generated[:8]
        pictures[f"nearest training sky, {name}"] = [
            turned_pictures(split.training, at, turns[ours.turns[query, at], None])[0]
            for query, at in enumerate(ours.distances[:8].argmin(1))
        ]
    lab.save_rows("memorisation", pictures)
    return table


def _pixels(pictures: Sequence[Picture]) -> Floats:
    """Return vectors whose distance is the root mean square difference, in eight-bit steps."""
    flat = np.reshape(pictures, (len(pictures), -1)).astype(np.float64)
    return flat / np.sqrt(flat.shape[1])
