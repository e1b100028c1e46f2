"""From a sunless sky to the finished HDR environment map, in any projection and size."""

import os
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from skymodel.synthesis.ground import GROUNDS, ground_rows, with_mirror, with_plain_ground
from skymodel.synthesis.sunless import Enlarged, Sunless
from skyprep import Disc, Projection, Sky, SkyError, sun_disc, write_exr_bands
from skyprep.support.arrays import Image

if TYPE_CHECKING:
    import torch

    from skymodel.models.detail.network import DetailStage

SHIPPED_DETAIL = Path(__file__).parents[1] / "weights" / "detail"


class Render:
    """One sky, to be had at any size. `base` is sunless, and its `metadata.sun` is drawn on top.

    The rest is for enlarging a dome. `cloud` is a 0..1 map on its grid that says where detail
    belongs, or None to detect the clouds. `detail` is the folder of a `detail` run, a loaded stage,
    or None for no added detail.
    """

    def __init__(
        self,
        base: Sky | Sunless,
        cloud: Image | None = None,
        seed: int = 0,
        *,
        detail: "DetailStage | str | os.PathLike[str] | None" = SHIPPED_DETAIL,
        device: "str | torch.device | None" = None,
    ) -> None:
        if isinstance(base, Sky):
            if isinstance(detail, str | os.PathLike):
                detail = load_detail(Path(detail), device)
            base = Enlarged(base, cloud, seed, detail)
        self.sunless, self.metadata = base, base.metadata

    @property
    def base(self) -> Sky:
        """The sunless dome."""
        return self.sunless.dome

    def sky(self, projection: Projection, ground: str = "plain", sun: bool = True) -> Sky:
        """Return the whole image. Without `sun` there is no disc, but the ground is still lit."""
        pixels, top = np.empty((*projection.shape, 3), np.float32), 0
        for band in self._bands(projection, ground, sun, None):
            pixels[top : top + len(band)] = band
            top += len(band)
        return Sky(pixels, projection, self.metadata)

    def write(
        self,
        path: str | os.PathLike[str],
        projection: Projection,
        ground: str = "plain",
        sun: bool = True,
        progress: Callable[[float], object] | None = None,
    ) -> None:
        """Stream `sky` into an EXR file. If `progress(fraction)` raises, no file is left."""
        bands = self._bands(projection, ground, sun, Path(path).parent)
        if progress:
            bands = _reporting(bands, projection, progress)
        write_exr_bands(path, projection, self.metadata, bands)

    def _bands(
        self, target: Projection, ground: str, sun: bool, scratch: Path | None
    ) -> Iterator[Image]:
        if ground not in GROUNDS:
            raise SkyError(f"unknown ground {ground!r}. Choose from {', '.join(GROUNDS)}.")
        bands, lower = self.sunless.bands(target), ground_rows(target)
        if lower and ground == "plain":
            bands = with_plain_ground(bands, target, self.metadata.sun)
        if sun and (disc := self._disc(target)):
            bands = _with_disc(bands, disc)
        if lower and ground == "mirror":
            return with_mirror(bands, target, scratch)
        if ground == "black":
            shapes = ((rows.stop - rows.start, target.width, 3) for rows in lower)
            return chain(bands, (np.zeros(shape, np.float32) for shape in shapes))
        return bands

    def _disc(self, target: Projection) -> Disc | None:
        """As in a dome, the part of a setting sun that shows carries all of its light."""
        sun = self.metadata.sun
        if sun is None:
            return None
        disc = sun_disc(target, sun)
        shows = disc.rows < target.sky_rows
        if shows.all() or not shows.any():
            return disc if shows.any() else None
        energy = disc.radiance.sum(1) * target.solid_angles()[disc.rows, disc.columns]
        gain = float(energy.sum() / max(energy[shows].sum(), 1e-300))
        return Disc(disc.rows[shows], disc.columns[shows], disc.radiance[shows] * gain)


def load_detail(run: Path, device: "str | torch.device | None" = None) -> "DetailStage":
    """Return the stage that `skymodel train --model detail` left in a folder."""
    from skymodel.hardware.device import choose_device  # PyTorch is slow to import
    from skymodel.run import load_model

    model = load_model(run)
    if not (stage := model.sampler.detail_stage):
        raise SkyError(f"{run}: holds a {model.settings.model} run. Name a detail run.")
    return cast("DetailStage", stage.to(choose_device(device)))


def _with_disc(bands: Iterator[Image], disc: Disc) -> Iterator[Image]:
    top = 0
    for pixels in bands:
        disc.draw(pixels, top)
        yield pixels
        top += len(pixels)


def _reporting(
    bands: Iterator[Image], target: Projection, progress: Callable[[float], object]
) -> Iterator[Image]:
    """Report the share of the work that is done. A row of ground costs a fraction of one of sky."""
    costs = np.where(np.arange(target.shape[0]) < target.sky_rows, 20, 1).cumsum()
    done = 0
    progress(0.0)
    for band in bands:
        yield band
        done += len(band)
        progress(float(costs[done - 1] / costs[-1]))
