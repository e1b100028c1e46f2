"""SkyNet (DeepSky, section 2), and the adversarial model that its figure 2 compares it with."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from skymodel.networks.clear_backdrop import PRIOR_SKIES
from skymodel.networks.discriminators import PatchDiscriminator
from skymodel.networks.layers import downsample
from skymodel.networks.skynet import SkyNet
from skymodel.training.adversary import AdversarialSettings, Adversary
from skymodel.training.data import Batch
from skymodel.training.domes import DomeObjective, DomeProduct
from skymodel.training.objective import Losses, Recipe, Setup, Step
from skymodel.training.settings import Channels

_SCALES = (1, 2)


class SkyNetSettings(AdversarialSettings):
    conditioned: Literal[True] = True
    channels: Channels = 32, 64, 128, 256, 256
    backdrop: bool = True
    adversarial_weight: float = Field(0, ge=0)
    """Relative to L1. At 0 there is no discriminator."""


def build(settings: SkyNetSettings) -> DomeProduct:
    # Adam at 1e-4 would take thousands of steps to grow a head that starts at zero.
    return DomeProduct(
        SkyNet(settings.channels, settings.resolution, head_spread=0.1 if settings.backdrop else 1)
    )


class SkyNetObjective(DomeObjective):
    """L1 over the valid pixels, and optionally patch discriminators at two scales, as pix2pixHD."""

    def __init__(self, setup: Setup, product: DomeProduct) -> None:
        super().__init__(setup, product)
        assert isinstance(setup.settings, SkyNetSettings) and isinstance(product.sky, SkyNet)
        self.settings, self.backdrop = setup.settings, product.sky.backdrop
        if self.settings.adversarial_weight:
            widths = (16, 32, 64)[: self.settings.resolution.bit_length() - 2]
            self.discriminators = nn.ModuleList(PatchDiscriminator(6, widths) for _ in _SCALES)
            learner = self.learner(
                "discriminator", self.discriminators, lr=0.002, betas=(0.0, 0.99)
            )
            self.adversary = Adversary(learner, self.settings)

    def fit_to_data(self) -> None:
        super().fit_to_data()
        if self.settings.backdrop:
            self.fit_backdrop(self.backdrop)

    def learn_sky(self, step: Step, images: Tensor, batch: Batch) -> Losses:
        with self.setup.autocast():
            drawn = self.product.sky(batch.conditions)
        loss = error = _l1(drawn, images, batch.mask)
        if self.settings.backdrop:
            # The fewer the skies, the more of them must agree before the U-Net leaves the backdrop.
            expected = self.backdrop(batch.conditions, self.settings.resolution)
            share = PRIOR_SKIES / (PRIOR_SKIES + len(self.setup.skies))
            loss = error + share * _l1(drawn, expected, batch.mask)
        if not self.settings.adversarial_weight:
            self.sky_learner.descend(loss)
            return {"l1": error}

        def score(sky: Tensor) -> Tensor:
            maps = batch.conditions.maps(self.settings.resolution)[:, :3]
            pair = torch.cat([sky * batch.mask, maps], 1)
            with self.setup.autocast():
                judges = zip(self.discriminators, _SCALES, strict=True)
                return torch.cat([each(downsample(pair, by)).flatten(1) for each, by in judges], 1)

        losses = self.adversary.learn(step, score, images, drawn)
        fooling = self.adversary.generator_loss(score, drawn)
        self.sky_learner.descend(loss + self.settings.adversarial_weight * fooling)
        return losses | {"l1": error, "generator": fooling}


def _l1(drawn: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    return ((drawn - target).abs() * mask).mean() / mask.mean().clamp(min=1e-6)


_PRESET = {
    "projection": "skyangular",
    "learning_rate": 1e-4,
    "betas": (0.9, 0.999),
    "stratify": True,
    "batch": 16,
}
_ADVERSARIAL = {"adversarial_weight": 1, "learning_rate": 2e-4, "betas": (0.5, 0.999)}
_ON_CPU = {"resolution": 64, "batch": 4, "average_kimg": 1}

DEFAULT = Recipe(SkyNetSettings, build, SkyNetObjective, _PRESET, _ON_CPU, clear_skies_only=True)
ADVERSARIAL = Recipe(
    SkyNetSettings, build, SkyNetObjective, _PRESET | _ADVERSARIAL, _ON_CPU, clear_skies_only=True
)
