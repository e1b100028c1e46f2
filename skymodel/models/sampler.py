"""How a trained network is asked for a sky. Every model has one `sample(controls)`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from skymodel.controls import CONDITION_STREAM, Controls
from skymodel.settings import Settings
from skymodel.training_skies import STAND_IN_ELEVATIONS, TrainingSky, any_stand_in
from skyprep import Direction, Scale, Scene, Sky, SkyError, projection_named
from skyprep.support.arrays import Image


class Sample(NamedTuple):
    dome: Sky
    """Sunless and in the project's unit, with its sun in the metadata."""
    cloud: Image | None = None
    """From 0 to 1, where the model knows that it drew cloud."""
    scene: Scene | None = None
    """The engine's, if the clouds are."""


class Sampler(ABC):
    """A network, with what it needs to know of its training."""

    uses_engine = False
    """Whether its skies start from the engine's, so that it follows every control."""

    def __init__(
        self, network: nn.Module, settings: Settings, skies: Sequence[TrainingSky], scale: Scale
    ) -> None:
        self.network, self.settings, self.skies, self.scale = network, settings, skies, scale
        self.projection = projection_named(settings.projection, settings.drawn_width)

    @abstractmethod
    def sample(self, controls: Controls, device: torch.device, *, draft: bool = False) -> Sample:
        """Draw a dome. A `draft` may be a smaller one, with the same clouds and light."""

    @property
    def lowest_sun(self) -> float:
        """The elevation, in degrees, below which the model knows nothing."""
        return min(0.0, *(sky.sun.elevation for sky in self.skies))

    @property
    def detail_stage(self) -> nn.Module | None:
        """The network, if it only enlarges other models' skies."""
        return None

    @property
    def most_cover(self) -> float:
        return 1.0

    def drawn_cover(self, cover: float) -> float:
        """Return the cover that the network is given when asked for this one."""
        return float(cover)

    def draws_clouds(self, controls: Controls) -> bool:
        """Whether it can draw these clouds. If not, the engine's go over its clear sky."""
        return not controls.cloud_mask

    def conditions(self, controls: Controls) -> tuple[Direction, float]:
        """Check the controls, and return the sun and the cover: as asked, or as the seed picks."""
        sun, cover = controls.sun_direction(), controls.cloud_cover
        if not self.settings.conditioned and controls.cloud_mask:
            raise SkyError(f"a {self.settings.model} model takes no cloud mask.")
        if not self.settings.conditioned and (sun or cover is not None):
            raise SkyError(
                f"this {self.settings.model} model takes no sun or cloud cover. "
                "Leave them out, or train a default preset."
            )
        unfollowed = controls.air_options()
        if self.draws_clouds(controls):
            unfollowed += controls.cloud_options()
        if unfollowed:
            raise SkyError(
                f"a {self.settings.model} model draws the weather that it learned, and cannot "
                f"follow {' or '.join(unfollowed)}. Leave that out, or use the engine: no --run."
            )
        controls.check_ranges()
        second = controls.seed if controls.blend_seed is None else controls.blend_seed
        usual_sun, usual_cover = self.usual_conditions(controls.seed, second, controls.blend)
        return sun or usual_sun, usual_cover if cover is None else cover

    def usual_conditions(self, seed: int, blend_seed: int, blend: float) -> tuple[Direction, float]:
        """Return those of a training sky, on the way from the first seed's to the second's."""
        first, second = map(self._picked_by, (seed, blend_seed))
        turn = (second.sun.azimuth - first.sun.azimuth + 180) % 360 - 180
        rise = second.sun.elevation - first.sun.elevation
        sun = Direction(
            (first.sun.azimuth + blend * turn) % 360, first.sun.elevation + blend * rise
        )
        return sun, first.cloud_cover + blend * (second.cloud_cover - first.cloud_cover)

    def _picked_by(self, seed: int) -> TrainingSky:
        """A sky whose sun is unknown borrows that of another, in daytime if there is one."""
        rng = np.random.default_rng([seed, CONDITION_STREAM])
        sky = self.skies[int(rng.integers(len(self.skies)))]
        if sky.sun_known:
            return sky
        known = [each.sun for each in self.skies if each.sun_known]
        suns = [sun for sun in known if sun.elevation >= STAND_IN_ELEVATIONS[0]] or known
        sun = suns[rng.integers(len(suns))] if suns else any_stand_in(rng)
        return sky.model_copy(update={"sun": sun})
