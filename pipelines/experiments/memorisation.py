"""Does ProGAN copy a small data set without augmentation, and not with it? (Thesis 5.1.1)"""

from pipelines.experiments.lab import Lab, Table, effort
from skymodel.evaluation.api import evaluate
from skyprep.preview import Picture

_SKIES, _HOLDOUT, _COVER, _CPU_SECONDS, _SAMPLES = 32, 0.75, 0.45, 150, 128
_RUNS = {"no augmentation": False, "rotations and flips": True}


def run(lab: Lab) -> Table:
    pyramid, table = lab.pyramid(_SKIES, _COVER), []
    pictures: dict[str, list[Picture]] = {}
    for name, rotate in _RUNS.items():
        settings = {"model": "progan-thesis", "rotate": rotate, "holdout": _HOLDOUT}
        trained = lab.trained(name.replace(" ", "-"), pyramid, _CPU_SECONDS, **settings)
        found = evaluate(trained, pyramid, features=lab.network, samples=_SAMPLES)
        table += [
            {
                "Run": name,
                "Compared by": measure,
                "Samples' distance": figures.generated_to_training,
                "Held-out skies' distance": figures.held_out_to_training,
                "Share of copies": figures.generated_copies,
                "Among held-out skies": figures.held_out_copies,
                **effort(trained),
            }
            for measure, figures in found.results.memorisation.items()
        ]
        originals, samples = zip(*found.gallery["pixels_closest"], strict=True)
        pictures[f"{name}: training skies"] = list(originals)
        pictures[f"{name}: the nearest sample to each"] = list(samples)
    lab.save_rows("memorisation", pictures)
    return table
