"""Is StyleGAN better than ProGAN, given the same time? (Thesis 5.1.4 and 5.2.3)"""

from pathlib import Path
from typing import Any

import numpy as np

from pipelines.experiments.lab import WIDTH, Lab, Table, effort
from skymodel.evaluation.api import evaluate
from skymodel.evaluation.distances import kid
from skymodel.evaluation.lighting import LitDome
from skymodel.evaluation.patches import dome_picture
from skymodel.evaluation.perceptual import input_size
from skymodel.evaluation.skies import RealDomes, split_skies
from skymodel.run import load_model
from skyprep.preview import Picture
from skyprep.pyramid.reader import Pyramid

_SKIES, _COVER, _CPU_SECONDS, _SAMPLES = 512, 0.45, 180, 256
_MODELS = ("progan-thesis", "stylegan-thesis", "stylegan")


def run(lab: Lab) -> Table:
    pyramid = lab.pyramid(_SKIES, _COVER)
    table: Table = []
    pictures: dict[str, list[Picture]] = {}
    for model in _MODELS:
        trained = lab.trained(model, pyramid, _CPU_SECONDS, model=model, holdout=0.25)
        found = evaluate(
            trained, pyramid, features=lab.network, memorisation=False, samples=_SAMPLES
        )
        perceptual, mean = found.results.perceptual, found.results.mean
        assert perceptual and perceptual.domes and perceptual.domes.baseline and mean.baseline
        rows = {
            "training skies": (perceptual.domes.baseline, mean.baseline, {}),
            model: (perceptual.domes.model, mean.model, effort(trained)),
        }
        if table:
            del rows["training skies"]
        table += [
            {
                "Model": name,
                "KID": distance.kid,
                "FID": distance.fid,
                "Samples": f"{distance.real_samples} + {distance.other_samples}",
                "Irradiance error, stops": errors["lighting"]["irradiance_stops"],
                **spent,
            }
            for name, (distance, errors, spent) in rows.items()
        ]
        pictures.setdefault("held-out skies", [real for real, _ in found.gallery["pairs"]])
        pictures[model] = [generated for _, generated in found.gallery["pairs"]]
    lab.save_rows("equal-time", pictures)
    return [table[0], _turned_training_skies(lab, trained, pyramid), *table[1:]]


def _turned_training_skies(lab: Lab, run: Path, pyramid: Path) -> dict[str, Any]:
    """Score what the networks are shown, since interpolating a turn blurs so small a dome."""
    split = split_skies(load_model(run), Pyramid(pyramid), _SAMPLES)
    training, turns = RealDomes(split.training), np.random.default_rng(0).uniform(0, 360, _SAMPLES)
    turned = (training.dome(number % len(training), turn) for number, turn in enumerate(turns))
    real, shown = (
        lab.network(
            [dome_picture(LitDome.of(sky, sun_in_image=False).whole) for sky in skies],
            input_size(lab.network, WIDTH),
        )
        for skies in (RealDomes(split.judged), turned)
    )
    samples = f"{len(real)} + {len(shown)}"
    return {"Model": "training skies, turned", "KID": kid(real, shown), "Samples": samples}
