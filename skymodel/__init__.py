"""Train sky models and generate skies. See docs/python.md."""

from skyprep.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "evaluation.api": "evaluate",
        "run": "load_model",
        "synthesis.api": "generate",
        "synthesis.controls": "Controls",
        "synthesis.generator": "Generator",
        "synthesis.mask": "CloudMask",
        "training.api": "train",
    },
)
