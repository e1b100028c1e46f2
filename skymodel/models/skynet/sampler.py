"""Sampling a model that knows only clear skies."""

from skymodel.controls import Controls
from skymodel.models.dome.sampler import DomeSampler
from skyprep import SkyError


class ClearSkySampler(DomeSampler):
    @property
    def most_cover(self) -> float:
        return max(sky.cloud_cover for sky in self.skies)

    def drawn_cover(self, cover: float) -> float:
        """It paints no clouds, so they must not dim its sun either."""
        if cover > max(self.most_cover, 0.5):
            raise SkyError(
                f"{self.settings.model} draws clear skies, not a cover of {cover:g}. Train a GAN."
            )
        return float(min(cover, self.most_cover))

    def draws_clouds(self, controls: Controls) -> bool:
        """A run with a filter of its own may have been shown clouds."""
        knows_clouds = bool(self.settings.where) and not controls.cloud_options()
        if controls.cloud_mask or controls.clouds:
            return False
        return knows_clouds or not controls.cloud_cover
