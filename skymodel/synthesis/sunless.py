"""The two sources of a sunless sky at any size: the engine's scene, and a dome that is enlarged."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from skymodel.scenes import opacity_on
from skymodel.synthesis.zenith import smooth_rows
from skyprep import (
    Dome,
    LatLong,
    Metadata,
    Projection,
    Scene,
    Sky,
    SkyError,
    Stereographic,
    doublings_needed,
    extend,
    resample_bands,
)
from skyprep.support.arrays import Floats, Image
from skyprep.support.lookup import bilinear

if TYPE_CHECKING:
    from skymodel.models.detail.network import DetailStage
    from skymodel.synthesis.enlarge import Enlargement

_BAND_PIXELS = 1 << 17
_OVERVIEW = Stereographic(64)


class Sunless(ABC):
    """A sky above the horizon, with its sun in the metadata alone."""

    metadata: Metadata
    grid: Dome
    """That of `dome`."""

    @property
    @abstractmethod
    def dome(self) -> Sky:
        """The whole of it, at a few hundred pixels."""

    @property
    @abstractmethod
    def cloud(self) -> Image | None:
        """From 0 to 1 on the dome's grid, if it is known."""

    @property
    def overview(self) -> Image:
        """A dome that costs little, by which to meter it."""
        return self.dome.pixels

    @abstractmethod
    def bands(self, target: Projection) -> Iterator[Image]:
        """Yield the first `target.sky_rows` rows, from the top."""

    @abstractmethod
    def radiance(self, directions: Floats, pixel_angle: float) -> Image:
        """Return a row of RGB for each row of unit vectors, this many radians apart."""


class Traced(Sunless):
    """The engine's scene, computed for the pixels that are asked for."""

    def __init__(self, scene: Scene, metadata: Metadata, grid: Dome) -> None:
        self.scene, self.metadata, self.grid = scene, metadata, grid

    @cached_property
    def dome(self) -> Sky:
        return replace(self.scene.dome(self.grid), metadata=self.metadata)

    @cached_property
    def cloud(self) -> Image:
        return opacity_on(self.grid, self.scene)

    @cached_property
    def overview(self) -> Image:
        rays = _OVERVIEW.directions()
        return self.radiance(rays, _OVERVIEW.pixel_angle) * (rays[..., 2:] > 0)

    def bands(self, target: Projection) -> Iterator[Image]:
        return self.scene.bands(target)

    def radiance(self, directions: Floats, pixel_angle: float) -> Image:
        return self.scene.radiance(directions, pixel_angle)


class Enlarged(Sunless):
    """A dome, resampled, after a detail stage has doubled it as often as is needed."""

    def __init__(
        self, dome: Sky, cloud: Image | None, seed: int = 0, stage: "DetailStage | None" = None
    ) -> None:
        if not isinstance(dome.grid, Dome):
            raise SkyError(f"only a dome can be enlarged. Reproject this {dome.grid.name} first.")
        if cloud is not None and cloud.shape != dome.grid.shape:
            raise SkyError(f"a cloud map of shape {cloud.shape} does not fit {dome.grid}.")
        if not (np.isfinite(dome.pixels).all() and dome.pixels.min() >= 0):
            raise SkyError("the sky has negative or non-finite pixels. Did its training diverge?")
        self._dome, self.grid, self._cloud = dome, dome.grid, cloud
        self.metadata, self._seed, self._stage = dome.metadata, seed, stage

    @property
    def dome(self) -> Sky:
        return self._dome

    @property
    def cloud(self) -> Image | None:
        return self._cloud

    def bands(self, target: Projection) -> Iterator[Image]:
        grid, horizon, top = self.grid, target.sky_rows, 0
        if doublings := doublings_needed(grid, target):
            level = self._enlargement.level(doublings)
            grid, bands = level.grid, level.resampled(target, split_rows(target, 0, horizon))
        else:
            bands = resample_bands(self.dome.pixels, grid, target)
        for pixels in bands:
            if isinstance(target, LatLong):
                smooth_rows(pixels, top, grid)
            yield pixels[: horizon - top]
            top += len(pixels)
            if top >= horizon:
                return

    def radiance(self, directions: Floats, pixel_angle: float) -> Image:
        places = np.stack(self.grid.to_pixels(directions), -1) - 0.5
        return bilinear(extend(self.dome.pixels, self.grid.covered()), places)

    @cached_property
    def _enlargement(self) -> "Enlargement":
        from skymodel.synthesis.enlarge import Enlargement  # PyTorch is slow to import

        return Enlargement(self.dome, self.cloud, self._seed, self._stage)


def split_rows(target: Projection, top: int, bottom: int) -> list[slice]:
    step = max(2, _BAND_PIXELS // target.width)
    return [slice(row, min(row + step, bottom)) for row in range(top, bottom, step)]
