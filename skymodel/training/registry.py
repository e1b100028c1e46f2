"""The models that can be trained. Nothing heavy is imported until one is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from skyprep.errors import SkyError

if TYPE_CHECKING:
    from skymodel.training.objective import Recipe

DEFAULT_MODEL = "stylegan"
MODELS = {
    "stylegan": "skymodel.training.models.stylegan:DEFAULT",
    "stylegan-thesis": "skymodel.training.models.stylegan:THESIS",
    "progan": "skymodel.training.models.progan:DEFAULT",
    "progan-thesis": "skymodel.training.models.progan:THESIS",
    "skynet": "skymodel.training.models.skynet:DEFAULT",
    "skynet-adversarial": "skymodel.training.models.skynet:ADVERSARIAL",
    "cloudnet": "skymodel.training.models.cloudnet:DEFAULT",
    "supergan": "skymodel.training.models.supergan:DEFAULT",
    "detail": "skymodel.training.models.detail:DEFAULT",
}


def recipe_for(model: str, source: object = "settings") -> "Recipe":
    """`source` is where the name was written, for the error."""
    if not isinstance(model, str) or model not in MODELS:
        raise SkyError(f"{source}: unknown model {model!r}. Choose from {', '.join(MODELS)}.")
    module, name = MODELS[model].split(":")
    return getattr(import_module(module), name)
