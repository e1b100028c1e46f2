"""Sampling CloudNet: the sky engine's dome, with its clouds redrawn by the refiner."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from skymodel.controls import Controls
from skymodel.models.cloudnet.network import CloudNet
from skymodel.models.cloudnet.refiner import Guide
from skymodel.models.sampler import Sample, Sampler
from skymodel.nn.randomness import SeededRandomness
from skymodel.scenes import DRAFT_WIDTH, conditions_of, opacity_on, scene_of
from skyprep import LOWEST_SUN_DEG, Direction, Sky, Stereographic, extend
from skyprep.support.arrays import Floats, Image

_GRAIN_STOPS = 0.15
_LIGHT_PIXELS = 6  # wider than the refiner's own blurs


class CloudNetSampler(Sampler):
    network: CloudNet
    uses_engine = True

    def sample(self, controls: Controls, device: torch.device, *, draft: bool = False) -> Sample:
        grid = Stereographic(DRAFT_WIDTH if draft else self.projection.width)
        scene = scene_of(controls, draft=grid.width <= DRAFT_WIDTH)
        dome, opacity = scene.dome(grid), opacity_on(grid, scene)
        if opacity.any():
            randomness = SeededRandomness(
                device, controls.seed, controls.blend_seed, controls.blend
            )
            pixels = self._refined(dome, opacity, scene.sun.direction.vector, randomness)
            dome = replace(dome, pixels=pixels * grid.covered()[..., None])
        return Sample(dome, opacity, scene)

    @property
    def lowest_sun(self) -> float:
        return LOWEST_SUN_DEG

    def draws_clouds(self, controls: Controls) -> bool:
        return True

    def conditions(self, controls: Controls) -> tuple[Direction, float]:
        return conditions_of(controls)

    @torch.no_grad()
    def _refined(
        self, dome: Sky, opacity: Image, to_sun: Floats, randomness: SeededRandomness
    ) -> Image:
        rough = np.log2(extend(dome.pixels, dome.grid.covered()) + 1e-12)
        rays, mask = dome.grid.directions(), np.clip(2.5 * opacity - 0.25, 0, 1)
        layers = np.stack([*np.moveaxis(rough, -1, 0), mask, rays[..., 2], rays @ to_sun])
        stacked = torch.from_numpy(layers).float()[None].to(randomness.device)
        guide = Guide.of(*stacked.split([3, 1, 1, 1], 1))
        stops = guide.stops + self.network.to(randomness.device).painter(guide, randomness)
        refined, share = (np.dstack([*each[0].cpu().numpy()]) for each in (stops, guide.near_cloud))
        redrawn = np.exp2(rough + share * (_without_fringes(refined, rough, opacity) - rough))
        return _with_light_of(redrawn, np.exp2(rough), opacity[..., None])


def _with_light_of(redrawn: Image, rough: Image, opacity: Image) -> Image:
    """Give back to nearby cloud what redrawing in stops took from the bright parts."""
    lost, cloud = (
        cv2.GaussianBlur(each, (0, 0), _LIGHT_PIXELS)
        for each in (rough - redrawn, redrawn * opacity)
    )
    return redrawn * (1 + opacity * np.clip(lost / (cloud + 1e-20), -0.5, 1))


def _without_fringes(refined: Image, rough: Image, opacity: Image) -> Image:
    """Keep to the tints and stops that the rough picture has close by.

    The refiner overshoots at strong edges, which would outline a bright cloud in dark blue.
    """
    grey, rough_grey = (each @ np.full((3, 3), 1 / 3, np.float32) for each in (refined, rough))
    refined = grey + np.clip(refined - grey, *_range_nearby(rough - rough_grey))
    darkest, brightest = _range_nearby(rough)
    inside_cloud = _range_nearby(opacity)[0][..., None]
    return np.clip(refined, darkest - _GRAIN_STOPS * inside_cloud, brightest + _GRAIN_STOPS)


def _range_nearby(values: Image) -> tuple[Image, Image]:
    window = np.ones((5, 5), np.uint8)
    return np.asarray(cv2.erode(values, window)), np.asarray(cv2.dilate(values, window))
