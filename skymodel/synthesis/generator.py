"""From controls to a sky, with the sky engine or a trained model."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np

from skymodel.controls import Controls
from skymodel.scenes import DOME_WIDTH, DRAFT_WIDTH, conditions_of, scene_of
from skymodel.synthesis.render import Render
from skymodel.synthesis.sunless import Enlarged, Traced
from skyprep import LOWEST_SUN_DEG, Direction, Metadata, Scene, Sky, Stereographic
from skyprep.support.arrays import Image

ENGINE = "engine"


class GenerateRecord(TypedDict):
    """`provenance["generate"]`: the controls, with what the preset and the seed picked.

    The cover is None under a mask or no conditions. The weather is there if the engine drew it.
    """

    model: str
    cloud_cover: float | None
    seed: int
    truncation: float
    blend_seed: int | None
    blend: float
    drift_km: float
    seconds: NotRequired[float]
    preset: NotRequired[str | None]
    clouds: NotRequired[list[list[str | float | None]]]
    haze: NotRequired[float | None]
    wind: NotRequired[list[float]]
    open_sun: NotRequired[bool]


class Generator:
    """Draws skies with the engine, or holds a run's model so that it is loaded only once."""

    def __init__(self, run: Path | str | None = None, device: str | None = None) -> None:
        self._trained = None
        # PyTorch takes seconds to import, and the engine runs on the CPU without it.
        if run:
            from skymodel.synthesis.trained import Trained

            self._trained = Trained(Path(run), device)
        elif device and str(device) != "cpu":
            from skymodel.hardware.device import choose_device

            choose_device(device)
        self.model = self._trained.model if self._trained else None
        """None if the engine draws the skies."""

    @property
    def lowest_sun(self) -> float:
        """The elevation, in degrees, below which it knows nothing."""
        return self.model.sampler.lowest_sun if self.model else LOWEST_SUN_DEG

    @property
    def conditioned(self) -> bool:
        """Whether it takes a sun and a cover."""
        return not self.model or self.model.settings.conditioned

    @property
    def takes_weather(self) -> bool:
        """Whether it follows every control."""
        return not self.model or self.model.sampler.uses_engine

    def render(self, controls: Controls, *, draft: bool = False) -> Render:
        """Return the sky, ready to be had or written at any size. `draft` is as in `dome`."""
        sun, cover = self.conditions(controls)
        placed = replace(controls, sun=sun, at=None, site=None)
        trained = self._trained
        if trained and self.model:
            dome, cloud, scene = trained.sample(placed, draft=draft)
            dome = replace(dome, metadata=self._described(dome.metadata, controls, cover, scene))
            return Render(Enlarged(dome, cloud, controls.seed, trained.stage))

        scene = scene_of(placed, draft=draft)
        lit = Metadata(scale="calibrated", sun=scene.sun)
        grid = Stereographic(DRAFT_WIDTH if draft else DOME_WIDTH)
        traced = Traced(scene, self._described(lit, controls, cover, scene), grid)
        if trained:
            return Render(Enlarged(traced.dome, traced.cloud, controls.seed, trained.stage))
        return Render(traced)

    def dome(self, controls: Controls, *, draft: bool = False) -> tuple[Sky, Image | None]:
        """Return the sunless dome with its sun in the metadata, and its clouds' opacity if known.

        A `draft` has the same clouds, in coarser light on a small dome, for previews.
        """
        sunless = self.render(controls, draft=draft).sunless
        return sunless.dome, sunless.cloud

    def conditions(self, controls: Controls) -> tuple[Direction | None, float | None]:
        """Check the controls, and return the sun and the cover: as asked for, or as picked."""
        if not self.model:
            sun, cover = conditions_of(controls)
        else:
            sun, cover = self.model.sampler.conditions(controls)
            if not self.conditioned:
                return None, None
            controls.check_sun(sun, self.lowest_sun, "this model")
            if not self.model.sampler.draws_clouds(controls):
                _, cover = conditions_of(replace(controls, sun=sun, at=None, site=None))
        return sun, None if controls.cloud_mask else cover

    def _described(
        self, metadata: Metadata, controls: Controls, cover: float | None, scene: Scene | None
    ) -> Metadata:
        record = GenerateRecord(
            model=self.model.settings.model if self.model else ENGINE,
            cloud_cover=cover,
            seed=controls.seed,
            truncation=controls.truncation,
            blend_seed=controls.blend_seed,
            blend=controls.blend,
            drift_km=controls.drift_km,
        )
        if scene:
            weather = scene.weather
            record["seconds"], record["preset"] = controls.seconds, controls.preset
            record["clouds"] = [list(layer) for layer in weather.clouds or ()]
            record["haze"], record["wind"] = weather.haze, list(weather.wind or ())
            record["open_sun"] = weather.open_sun
        plain = json.loads(json.dumps(record, default=np.generic.item))  # NumPy's numbers too
        return replace(
            metadata,
            captured_at=controls.at,
            site=controls.site,
            north_known=controls.at is not None,
            provenance={"generate": plain},
        )
