"""Training the refiner as in pix2pix (Isola et al. 2017)."""

import numpy as np
import torch
from torch import Tensor

from skymodel.models.cloudnet.network import CloudNet
from skymodel.models.cloudnet.patches import CloudPatches
from skymodel.models.cloudnet.presets import CloudNetSettings
from skymodel.models.cloudnet.refiner import GUIDE_FEATURES, Guide, blur
from skymodel.nn.discriminators import PatchDiscriminator
from skymodel.nn.randomness import Randomness, SeededRandomness
from skymodel.objectives.adversarial import Adversary
from skymodel.objectives.objective import Losses, Objective, Setup, Step
from skyprep import SkyError

# A guide is wrong this near a patch's edge, and the refiner sees its padding a little further in.
_GUIDE_MARGIN, _REFINER_MARGIN = 8, 4


class CloudNetObjective(Objective):
    generator: CloudNet
    ema: CloudNet
    settings: CloudNetSettings

    def __init__(self, setup: Setup, generator: CloudNet) -> None:
        super().__init__(setup, generator)
        pyramid = setup.skies.pyramid
        size = self.settings.patch + 2 * (_GUIDE_MARGIN + _REFINER_MARGIN)
        if pyramid.projection_name != "stereographic" or self.settings.resolution < size:
            level = 1 << (size - 1).bit_length()  # a pyramid holds only powers of two
            raise SkyError(
                f"{pyramid.path}: cloudnet needs stereographic skies at least {level} px wide, and "
                f"this run has {pyramid.projection_name} ones at {self.settings.resolution} px. "
                "Reproject them with --proj stereographic and --size, or raise the resolution."
            )
        self.patches = CloudPatches(setup.skies, size)
        self.discriminator = PatchDiscriminator(
            3 + GUIDE_FEATURES, self.settings.discriminator_channels
        )
        self.refiner_learner = self.learner("painter", generator.painter)
        self.adversary = Adversary(self.learner("discriminator", self.discriminator), self.settings)

    def load(self, step: Step) -> tuple[Tensor, ...]:
        return self.patches.draw(step.rng(), self.settings.batch)

    def learn(self, step: Step, batch: tuple[Tensor, ...]) -> Losses:
        stops, cloud, up, to_sun, valid = batch
        guide = Guide.of(stops, cloud, up, to_sun)
        with self.setup.autocast():
            refined = self.generator.painter(guide.inner(_GUIDE_MARGIN), Randomness(stops.device))
        margin = _GUIDE_MARGIN + _REFINER_MARGIN
        guide, window = guide.inner(margin), slice(margin, -margin)
        counted = guide.near_cloud * valid[..., window, window]

        def measured(detail: Tensor) -> Tensor:
            return (detail / guide.activity).asinh() * counted

        def score(detail: Tensor) -> Tensor:
            with self.setup.autocast():
                return self.discriminator(torch.cat([detail, guide.features], 1))

        real = measured(_reachable(stops[..., window, window] - guide.stops, guide.contrast))
        fake = measured(
            refined[..., _REFINER_MARGIN:-_REFINER_MARGIN, _REFINER_MARGIN:-_REFINER_MARGIN]
        )
        losses = self.adversary.learn(step, score, real, fake)
        fooling = self.adversary.generator_loss(score, fake)
        # Only the broad shapes follow from the guide. L1 on the rest would paint it out.
        error = blur(fake - real, 1.5).abs().mean()
        self.refiner_learner.step(fooling + self.settings.l1_weight * error)
        return losses | {"generator": fooling, "l1": error}

    def preview(self) -> Tensor:
        """Show each patch's guide, what the refiner makes of it, and the real one."""
        batch = self.patches.draw(np.random.default_rng(0), 16)
        stops, cloud, up, to_sun, _ = (part.to(self.setup.device) for part in batch)
        guide = Guide.of(stops, cloud, up, to_sun)
        refined = guide.stops + self.ema.painter(guide, SeededRandomness(stops.device, 0))
        return torch.stack([guide.stops, refined, stops], 1).flatten(0, 1).exp2()


def _reachable(detail: Tensor, contrast: Tensor) -> Tensor:
    """Drop colour that the refiner cannot make, or the discriminator would win on that alone."""
    grey = detail.mean(1, keepdim=True)
    hue = contrast - contrast.mean(1, keepdim=True)
    along = (detail * hue).sum(1, keepdim=True) / (hue.square().sum(1, keepdim=True) + 1e-4)
    return grey + hue * along.clamp(-0.6, 0.6)
