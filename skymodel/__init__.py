"""Train sky models and generate skies. See docs/python.md."""

from skyprep.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "evaluation.api": "evaluate",
        "run": "load_model",
        "synthesis.api": "generate",
        "synthesis.controls": "CloudMask Controls",
        "synthesis.generator": "Generator",
        "training.api": "train",
    },
)
