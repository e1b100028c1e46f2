"""Tiled super-resolution: doubling a dome again and again, with detail on its clouds."""

from functools import cached_property, partial

import cv2
import numpy as np
import torch

from skymodel.hardware.torch_settings import exact_convolutions, own_settings
from skymodel.models.detail.network import HALO, NOISE_CHANNELS, DetailStage, without_detail
from skymodel.synthesis.noise import positional_noise
from skyprep import (
    Dome,
    Sky,
    TiledDome,
    cloud_probability,
    extend,
    keep_means,
    panorama_of,
    sun_from_glow,
)
from skyprep.support.arrays import Image

_DARKEST = 1e-4  # of the mean: keeps the logarithm of black finite
_NEARBY = np.ones((9, 9), np.uint8)  # a narrower window would show the parents' grid
_UNDERSHOOT = 0.005  # with none, the darkest pixel around would become a flat square
_LEAST_EXCESS = 1e-3


class Enlargement:
    """The levels above a sunless dome. Each pixel is exactly the mean of the four above it.

    `cloud` is a 0..1 map on the dome's grid, or None to detect the clouds. Without a `stage`, the
    doubling is only smooth.
    """

    def __init__(
        self, base: Sky, cloud: Image | None, seed: int, stage: DetailStage | None, tile: int = 256
    ) -> None:
        assert isinstance(base.grid, Dome)
        self.base, self.grid, self.cloud = base, base.grid, cloud
        self.seed, self.stage, self.tile = seed, stage, tile
        self.unit = np.float32(max(base.pixels.mean(), 1e-30))

    def level(self, doublings: int) -> TiledDome:
        """Return the dome after this many doublings. Nothing is computed until it is read."""
        pixels = extend(self.base.pixels, self.grid.covered())
        dome = TiledDome(self.grid, lambda y, x: pixels[_span(y), _span(x)], self.tile)
        for _ in range(doublings):
            dome = TiledDome(dome.grid.doubled(), partial(self._double, dome), self.tile)
        return dome

    @own_settings()
    @torch.inference_mode()
    def _double(self, below: TiledDome, rows: range, columns: range) -> Image:
        inner = [range(each.start // 2, each.stop // 2) for each in (rows, columns)]
        wide_rows, wide_columns = (range(each.start - HALO, each.stop + HALO) for each in inner)
        parents = below.window(wide_rows, wide_columns)
        logs = torch.from_numpy(parents / self.unit + _DARKEST).permute(2, 0, 1)[None]
        logs = logs.contiguous().log_()

        # The tiny weight keeps the pixels past the rim, which the next level's halos read.
        angles = below.grid.doubled().solid_angles(_span(rows), _span(columns)) + 1e-40
        width, means = below.grid.width, parents[HALO:-HALO, HALO:-HALO].copy()
        if not (self.stage and (strength := self._strength_at(width, *inner)).any()):
            children = _radiance(without_detail(logs))
            keep_means(children, means, angles)
            return children

        noise = positional_noise(self.seed, width, wide_rows, wide_columns, NOISE_CHANNELS)
        device = self.stage.roughness.device
        noises, strengths = (torch.from_numpy(each)[None].to(device) for each in (noise, strength))
        with exact_convolutions():
            children = _radiance(self.stage(logs.to(device), noises, strength=strengths)[0])
        # Only the excess over the floor is scaled to the mean, so no child ends below the floor.
        floor = _floor(parents) * (strength > 0)[..., None]
        under = cv2.resize(floor, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        excess = np.maximum(children - under / self.unit, _LEAST_EXCESS * children)
        keep_means(excess, means - floor, angles)
        return excess + under

    @cached_property
    def _strength(self) -> Image:
        """1 on clouds and the pixel around them, where their edges lie, and 0 in clear sky."""
        cloud, base = self.cloud, self.base
        if cloud is None:
            sun = base.metadata.sun
            cloud = cloud_probability(
                base, sun.direction if sun else sun_from_glow(*panorama_of(base))
            )
        cloudy = np.clip((extend(cloud, self.grid.covered()) - 0.15) / 0.3, 0, 1)
        cloudy = cv2.blur(cv2.dilate(cloudy, np.ones((3, 3))), (3, 3))
        # The sky's continuation bends at the rim, which the stage would take for a cloud's edge.
        radius = self.grid.width / 2
        from_rim = radius - np.hypot(*(each - radius for each in self.grid.centres()))
        return (cloudy * np.clip((from_rim - 2) / 3, 0, 1)).astype(np.float32)

    def _strength_at(self, width: int, rows: range, columns: range) -> Image:
        """Interpolate the strength bilinearly for a window of a finer grid."""
        last = self.grid.width - 1
        y, x = (
            np.clip((np.array(each) + 0.5) * self.grid.width / width - 0.5, 0, last)
            for each in (rows, columns)
        )
        values = self._strength
        for at in (y, x):
            before = np.minimum(at.astype(int), last - 1)
            share = (at - before).astype(np.float32)[:, None]
            values = (values[before] * (1 - share) + values[before + 1] * share).T
        return values


def _radiance(logs: torch.Tensor) -> Image:
    return np.dstack([*logs[0].exp_().cpu().numpy()])


def _floor(parents: Image) -> Image:
    """Return how dark each pixel's children may be. Darker, they outline a bright cloud in blue."""
    darkest = cv2.erode(parents, _NEARBY)
    return np.multiply(darkest[HALO:-HALO, HALO:-HALO], 1 - _UNDERSHOOT, dtype=np.float32)


def _span(indices: range) -> slice:
    return slice(indices.start, indices.stop)
