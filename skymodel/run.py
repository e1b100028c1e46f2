"""A trained model: loading it from a run, sampling skies from it, and exporting it."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

import torch
from pydantic import JsonValue
from torch import nn

from skymodel.controls import Controls
from skymodel.hardware.device import choose_device
from skymodel.hardware.torch_settings import own_settings
from skymodel.models.registry import recipe_for
from skymodel.settings import FREE_ON_RESUME
from skymodel.storage.manifest import MANIFEST, Manifest
from skymodel.storage.weights import CHECKPOINT, WEIGHTS, Progress, load_weights, save_weights
from skyprep import Direction, Sky, SkyError


class SampleRecord(TypedDict):
    """`provenance["sample"]`. `images` is the length of the model's training."""

    model: str
    images: int
    seed: int
    cloud_cover: NotRequired[float]


class Model:
    """A run's EMA network, with its settings and what it was trained on."""

    def __init__(self, manifest: Manifest, network: nn.Module, progress: Progress) -> None:
        self.manifest, self.progress = manifest, progress
        self.network = network.requires_grad_(False)
        self.settings = manifest.settings
        assert self.settings.encoding, "a saved run always has its encoding"
        self.encoding = self.settings.encoding
        sampler = recipe_for(self.settings.model).sampler
        self.sampler = sampler(self.network, self.settings, manifest.skies, manifest.scale)
        self.projection = self.sampler.projection
        """The dome that `sample` draws. Every model has one width; `reproject` gives others."""
        self.training_skies = manifest.skies
        """The name, sun direction and cloud cover of each."""
        self.held_out_groups = manifest.held_out_groups
        """The catalogue's groups that were kept out of training."""

    @own_settings()
    def sample(
        self,
        seed: Controls | int = 0,
        sun: Direction | None = None,
        cloud_cover: float | None = None,
        truncation: float = 1.0,
        blend_seed: int | None = None,
        blend: float = 0.0,
        device: str | torch.device | None = None,
    ) -> Sky:
        """Return a sunless dome in the project's unit, with its sun in `metadata.sun`.

        Give `Controls`, or a seed and their other fields. The seed picks what is left as None.
        If `settings.sun_in_image`, the sun is in the pixels and `metadata.sun` is None.
        """
        if blend_seed is None and 0 <= blend <= 1:  # there is nothing to blend towards
            blend = 0.0
        rest: dict[str, Any] = {"truncation": truncation, "blend_seed": blend_seed, "blend": blend}
        if not isinstance(controls := seed, Controls):
            controls = Controls(seed=controls, sun=sun, cloud_cover=cloud_cover, **rest)
        asked = ["cloud mask"] if controls.cloud_mask else controls.cloud_options()
        if asked and not self.sampler.draws_clouds(controls):
            raise SkyError(f"a {self.settings.model} model takes no {asked[0]}. Use `Generator`.")
        dome = self.sampler.sample(controls, choose_device(device)).dome
        record = SampleRecord(
            model=self.settings.model, images=self.progress.images, seed=controls.seed
        )
        if self.settings.conditioned and not controls.cloud_mask:
            record["cloud_cover"] = self.sampler.drawn_cover(self.sampler.conditions(controls)[1])
        provenance = {"sample": cast(JsonValue, record)}
        return replace(dome, metadata=replace(dome.metadata, provenance=provenance))

    def export(self, folder: Path | str) -> None:
        """Write what `load_model` and fine-tuning need, without discriminators or optimisers.

        The folder may hold an earlier export of the same run, but no other model.
        """
        folder = Path(folder)
        taken = any((folder / name).exists() for name in (MANIFEST, WEIGHTS))
        if (folder / CHECKPOINT).exists() or (taken and not self._continues(load_model(folder))):
            raise SkyError(f"{folder}: already holds a model. Export to a new folder.")
        save_weights(folder, self.network, self.settings, self.progress)
        self.manifest.write(folder)

    def _continues(self, other: "Model") -> bool:
        # Resuming a run of version 1 completes its record of the skies.
        may_differ: dict[str, Any] = {
            "settings": set(FREE_ON_RESUME),
            "skies": {"__all__": {"sun", "stored"}},
        }
        ours, theirs = (each.manifest.model_dump(exclude=may_differ) for each in (self, other))
        trained_on = self.progress.images > other.progress.images
        return ours == theirs and (trained_on or self.progress == other.progress)


@own_settings()
def load_model(run: Path | str) -> Model:
    """Load a run's folder, or one that `Model.export` wrote. Nothing in it is unpickled."""
    manifest = Manifest.read(Path(run))
    with torch.random.fork_rng([]):
        network = recipe_for(manifest.settings.model).network(manifest.settings)
    return Model(manifest, network, load_weights(Path(run), network, manifest.settings))
