"""Is StyleGAN better than ProGAN, given the same time? (Thesis 5.1.4 and 5.2.3)"""

from pipelines.experiments.lab import Lab, Table, effort
from skymodel.evaluation.api import evaluate
from skyprep.preview import Picture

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
    return table
