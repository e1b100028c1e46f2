"""Skies from a run: its own, or the engine's clouds in front of its clear sky."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from skymodel.controls import Controls
from skymodel.hardware.device import choose_device
from skymodel.hardware.torch_settings import own_settings
from skymodel.models.detail.network import DetailStage
from skymodel.models.sampler import Sample
from skymodel.run import load_model
from skymodel.scenes import DOME_WIDTH, DRAFT_WIDTH, opacity_on, scene_of
from skymodel.synthesis.render import SHIPPED_DETAIL, load_detail
from skyprep import Scene, Sky, Stereographic, Sun, luminance, reproject

_DARKEST = 1e-30


class Trained:
    """A run's model and the stage that enlarges its domes. A `detail` run has only the stage."""

    def __init__(self, run: Path, device: str | None) -> None:
        self.device, model = choose_device(device), load_model(run)
        self.model = None if model.sampler.detail_stage else model
        self._detail_run = SHIPPED_DETAIL if self.model else run

    @cached_property
    def stage(self) -> DetailStage:
        return load_detail(self._detail_run, self.device)

    @own_settings()
    def sample(self, controls: Controls, *, draft: bool) -> Sample:
        assert self.model, "a detail run draws no sky"
        sampler = self.model.sampler
        if sampler.draws_clouds(controls):
            return sampler.sample(controls, self.device, draft=draft)
        clear = replace(
            controls, cloud_cover=0.0, cloud_mask=None, clouds=None, wind=None, open_sun=None
        )
        grid = Stereographic(DRAFT_WIDTH if draft else DOME_WIDTH)
        theirs = reproject(sampler.sample(clear, self.device).dome, grid)
        scene = scene_of(controls, draft=draft)
        cloudless = scene_of(replace(clear, haze=scene.weather.haze), draft=draft)
        return _over(theirs, grid, scene, cloudless)


def _over(theirs: Sky, grid: Stereographic, scene: Scene, cloudless: Scene) -> Sample:
    """Return a scene in the light of a model's clear sky.

    Between the clouds, the scene is scaled by the ratio of the two clear skies, which keeps its
    shadows. The clouds take only the ratio of their levels, so that the model's flaws stain none.
    """
    ours, cloud = cloudless.dome(grid), opacity_on(grid, scene)
    between = theirs.pixels / np.maximum(ours.pixels, _DARKEST)
    level = np.float32(luminance(theirs.irradiance()) / luminance(ours.irradiance()))
    pixels = scene.dome(grid).pixels * (between + cloud[..., None] * (level - between))

    passed = np.divide(scene.sun.irradiance, np.maximum(cloudless.sun.irradiance, _DARKEST))
    beam = passed * (theirs.metadata.sun.irradiance if theirs.metadata.sun else 0)
    metadata = replace(theirs.metadata, sun=Sun(scene.sun.direction, tuple(beam.tolist())))
    return Sample(Sky(np.maximum(pixels, 0), grid, metadata), cloud, scene)
