"""One detail stage for all scales, after the self-similarity idea in chapter 6 of the thesis."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from skymodel.networks.detail import HALO, NOISE_CHANNELS, DetailStage, conserved, halve, trim
from skymodel.training.doubling import Critic, Doubling, PatchSettings
from skymodel.training.objective import Losses, Objective, Recipe, Setup, Step
from skymodel.training.patches import Patches, PatchSource, find_photos
from skyprep.preview import Picture, tonemap

_PREVIEW_ROWS, _PREVIEW_SIDE = 4, 128


class DetailSettings(PatchSettings):
    levels: int = Field(3, ge=1, le=8)
    """How many of each sky's finest levels to learn from."""
    repeats: int = Field(3, ge=0, le=6)
    """How often the stage is applied again to its own result, which must still look real."""
    fidelity: float = Field(2, ge=0)
    """The weight of the energy score against the true pixels."""


class DetailObjective(Objective):
    product: DetailStage
    average: DetailStage

    def __init__(self, setup: Setup, product: DetailStage) -> None:
        super().__init__(setup, product)
        assert isinstance(setup.settings, DetailSettings)
        self.settings = settings = setup.settings
        levels = [
            (position, max(entry.native_width >> halvings, 4))
            for position, entry in enumerate(setup.skies.entries)
            for halvings in range(settings.levels)
        ]
        photos = find_photos(settings.photos)
        self.source = PatchSource(setup.skies, levels, photos, settings.photo_share)
        self.stage_learner = self.learner("stage", product)
        self.critic = Critic(self, "critic", settings)

    def load(self, step: Step) -> Patches:
        return self.source.draw(step.rng(), self.settings.batch, 2 * self.settings.parent_patch)

    def learn(self, step: Step, batch: Patches) -> Losses:
        patches = batch.to(self.setup.device)
        real, parents = Doubling.real(patches)
        roughness = real.roughness()
        self._follow(roughness, real, step)
        weights = functional.avg_pool2d(patches.weights, 2)

        fakes = []
        twin, _ = self._double(parents, weights, roughness)
        for _ in range(self.settings.repeats + 1):
            fake, children = self._double(parents, weights, roughness[: len(parents)])
            fakes.append(fake)
            # Half as many patches go on to each further doubling, which bounds the cost.
            count = max(len(parents) // 2, 1)
            margin = (self.settings.patch - self.settings.parent_patch) // 2
            weights = functional.interpolate(fake.weights[:count], scale_factor=2)
            parents, weights = trim(children[:count].detach(), margin), trim(weights, margin)

        losses, adversarial = self.critic.learn(
            step, real, Doubling(*map(torch.cat, zip(*fakes, strict=True)))
        )
        score = energy_score(real, fakes[0], twin)
        self.stage_learner.descend(adversarial + self.settings.fidelity * score)
        return losses | {"generator": adversarial, "energy_score": score}

    def _double(
        self, parents: Tensor, weights: Tensor, roughness: Tensor
    ) -> tuple[Doubling, Tensor]:
        noise = torch.randn_like(parents[:, :1].expand(-1, NOISE_CHANNELS, -1, -1))
        with self.setup.autocast():
            children, _ = self.product(parents, noise, roughness=roughness)
        children = conserved(children, parents)
        return Doubling.of(parents, children, weights), children

    def _follow(self, roughness: Tensor, real: Doubling, step: Step) -> None:
        """Keep the running mean of the data's roughness, which synthesis will ask for."""
        shares = real.weights.mean((1, 2, 3), keepdim=True) + 1e-9
        mean = (roughness * shares).sum() / shares.sum()
        self.setup.hardware.average([mean])
        self.product.roughness.lerp_(mean, max(1 / (step.index + 1), 0.002))

    @torch.no_grad()
    def preview(self) -> list[Picture]:
        """Each row is a real patch, and then the middle of its half after each doubling."""
        side, generator = _PREVIEW_SIDE, torch.Generator().manual_seed(0)
        logs = self.source.draw(np.random.default_rng(0), _PREVIEW_ROWS, side + 4 * HALO).logs
        columns, parents = [trim(logs, 2 * HALO)], halve(logs).to(self.setup.device)
        for _ in range(3):
            noise = torch.randn(len(logs), NOISE_CHANNELS, *parents.shape[2:], generator=generator)
            children = conserved(self.average(parents, noise.to(parents.device))[0], parents)
            columns.append(children.cpu())
            parents = trim(children, side // 4 - HALO)
        patches = torch.stack(columns, 1).flatten(0, 1).exp().permute(0, 2, 3, 1)
        return [tonemap(patch.numpy()) for patch in patches]


def energy_score(real: Doubling, first: Doubling, second: Doubling) -> Tensor:
    """Return E|x − y| − ½ E|x − x′| for two draws x and x′ of the truth y.

    A plain distance is least for a blurred average. This one is least for the true spread.
    """
    errors = (first.octaves - real.octaves).abs() + (second.octaves - real.octaves).abs()
    return ((errors - (first.octaves - second.octaves).abs()) * real.weights).mean() / 2


def build(settings: DetailSettings) -> DetailStage:
    return DetailStage(settings.detail_channels)


_PRESET = {"learning_rate": 0.005, "betas": (0.5, 0.99), "average_kimg": 4}
DEFAULT = Recipe(DetailSettings, build, DetailObjective, _PRESET, {"batch": 8})
