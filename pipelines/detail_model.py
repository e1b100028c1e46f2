"""Train the shipped detail stage, and measure it on the skies that it never saw.

    python -m pipelines.detail_model train pyramid.zarr runs/detail --export OUT
    python -m pipelines.detail_model measure pyramid.zarr [RUN] [--picture OUT.png]

The pyramid holds the 57 stock skies as stereographic domes of 512 px.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import cv2
import numpy as np
from scipy import ndimage

from pipelines.panorama_photos import cut_photos
from skymodel.data.photos import shrunk_photo
from skymodel.evaluation.features import FeatureNetwork
from skymodel.evaluation.patches import exposure_of, patch_kid, visible
from skymodel.models.detail.network import DetailStage
from skymodel.run import load_model
from skymodel.synthesis.enlarge import Enlargement
from skymodel.synthesis.render import SHIPPED_DETAIL, Render, load_detail
from skymodel.training.api import train
from skyprep.cli.framework import plain_errors
from skyprep.cli.options import PATH
from skyprep.colour import luminance
from skyprep.errors import SkyError
from skyprep.geometry.fill import extend
from skyprep.geometry.projections import LatLong, Stereographic
from skyprep.image import reproject
from skyprep.preview import contact_sheet, save_png, tonemap
from skyprep.pyramid.reader import Pyramid
from skyprep.radiance_map import Sky
from skyprep.support.arrays import Floats, Image

HELD_OUT = (
    "aristea_wreck",
    "table_mountain",
    "wasteland_clouds",
    "overcast_soil",
    "resting_place",
    "approaching_storm",
)
KIMG = 70
PATCH = 56
_DOME, _PHOTO_DOME = Stereographic(512), Stereographic(1024)
_LEAST_RELIEF = 0.02  # in natural logarithms: over five times the grain at this scale
_PICTURED = 3  # resting_place, at the edge of a cumulus
_CROP_ROWS, _CROP_COLUMNS = range(2560, 3000, 4), slice(14380, 14880)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("train")
@click.argument("pyramid", type=PATH)
@click.argument("run", type=PATH)
@click.option("--kimg", default=KIMG, type=float)
@click.option("--export", type=PATH, help="A folder for the weights alone.")
@plain_errors()
def train_stage(pyramid: Path, run: Path, kimg: float, export: Path | None) -> None:
    entries = Pyramid(pyramid).catalogue
    groups = {entry.group for entry in entries if entry.name.startswith(HELD_OUT)}
    config = {"held_out_groups": sorted(groups) or None, "batch": 8}
    train(pyramid, model="detail", run=run, kimg=kimg, config=config).check_finished()
    if export:
        load_model(run).export(export)
        click.echo(f"Wrote {export}.")


@main.command()
@click.argument("pyramid", type=PATH)
@click.argument("run", type=PATH, default=SHIPPED_DETAIL)
@click.option("--panoramas", type=PATH, help="Also measure on the held-out ones among these.")
@click.option("--picture", type=PATH, help="Where to save 100% crops of a 16K sky.")
@plain_errors()
def measure(pyramid: Path, run: Path, panoramas: Path | None, picture: Path | None) -> None:
    """Shrink the held-out skies, enlarge them again, and compare with the originals."""
    real, stages = held_out_skies(Pyramid(pyramid), run), {"detail stage": load_detail(run)}
    compare(real, stages, 4)
    if panoramas:
        with TemporaryDirectory() as folder:
            cut_photos(panoramas, "test", Path(folder))
            photos = photo_domes(Path(folder))
        for factor in (4, 8):
            everywhere = np.ones((_PHOTO_DOME.width // factor,) * 2, np.float32)
            compare(photos, stages, factor, everywhere)
    if picture:
        save_crops(real[_PICTURED % len(real)], run, picture)


def compare(
    real: list[Sky], stages: Mapping[str, DetailStage], factor: int, cloud: Image | None = None
) -> None:
    small = [reproject(sky, replace(sky.grid, width=sky.grid.width // factor)) for sky in real]
    methods = {"real": real, "bicubic": [bicubic(sky, factor) for sky in small]}
    for name, stage in {"no detail": None, **stages}.items():
        methods[name] = [Render(sky, cloud, detail=stage).sky(real[0].grid) for sky in small]
    network, truth = FeatureNetwork(), [power_spectrum(sky, sky) for sky in real]
    click.echo(
        f"{len(real)} pictures of {real[0].grid.width} px, shrunk {factor}×. "
        "Power is in dB from the real one, in each new octave."
    )
    for name, skies in methods.items():
        kids = [patch_kid(real, skies, network, size=PATCH, seed=seed) for seed in range(3)]
        spectra = [power_spectrum(*pair) for pair in zip(skies, real, strict=True)]
        errors = 10 * np.log10(np.divide(spectra, truth))
        cycles = np.arange(errors.shape[1]) / PATCH
        tops = 2.0 ** np.arange(factor.bit_length() - 1) / factor
        octaves = [errors[:, (cycles > top / 2) & (cycles <= top)] for top in tops]
        click.echo(
            f"{name:>12}: KID {np.mean(kids):.2f} ± {np.std(kids, ddof=1):.2f}, "
            f"power {', '.join(f'{octave.mean():+.1f}' for octave in octaves)}, "
            f"RMS {np.sqrt(np.mean(np.hstack(octaves) ** 2)):.1f}"
        )


def photo_domes(folder: Path) -> list[Sky]:
    """Return each photo at half its size, in the middle of a dome.

    Only its clouds are valid. Flat sky shows the camera's grain, which the stage must not copy.
    """
    domes = []
    for path in sorted(folder.iterdir()):
        photo = shrunk_photo(path, 1)
        spare = [_PHOTO_DOME.width - side for side in photo.shape[:2]]
        margins = [(each // 2, each - each // 2) for each in spare]
        pixels = np.pad(photo, [*margins, (0, 0)], "reflect") * _PHOTO_DOME.covered()[..., None]
        logs = np.log(luminance(photo) + 1e-4)
        relief = abs(cv2.GaussianBlur(logs, (0, 0), 2) - cv2.GaussianBlur(logs, (0, 0), 8))
        cloudy = ndimage.maximum_filter(cv2.blur(relief, (PATCH, PATCH)) > _LEAST_RELIEF, PATCH)
        domes.append(Sky(pixels, _PHOTO_DOME, valid=np.pad(cloudy, margins)))
    return [dome for dome in domes if ndimage.minimum_filter(visible(dome), 2 * PATCH).any()]


def held_out_skies(pyramid: Pyramid, run: Path) -> list[Sky]:
    """Return them with their obstacles painted over, which would otherwise bleed into the sky."""
    groups, skies = load_model(run).held_out_groups, []
    for index, entry in enumerate(pyramid.catalogue):
        if entry.group in groups:
            sky = pyramid.sky(index, min(entry.native_width, _DOME.width), with_sun=False)
            filled = extend(sky.pixels, visible(sky)) * sky.grid.covered()[..., None]
            skies.append(replace(sky, pixels=filled))
    if not skies or any(sky.grid != _DOME for sky in skies):
        raise SkyError(
            f"{pyramid.path}: lacks the skies that {run} held out, as stereographic domes of "
            f"{_DOME.width} px. Name the pyramid that it was trained on."
        )
    return skies


def bicubic(sky: Sky, factor: int) -> Sky:
    pixels = extend(sky.pixels, sky.grid.covered())
    larger = cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
    return Sky(np.maximum(larger, 1e-9).astype(np.float32), replace(sky.grid, width=len(larger)))


def power_spectrum(sky: Sky, real: Sky) -> Floats:
    """Return log luminance's power by cycles per patch, over the patches where `real` is sky."""
    logs = np.log(luminance(sky.pixels) + 1e-9)
    fits = ndimage.minimum_filter(visible(real), PATCH + 8, mode="constant")
    corners = np.argwhere(fits[:: PATCH // 2, :: PATCH // 2]) * (PATCH // 2) - PATCH // 2
    patches = np.stack([logs[y : y + PATCH, x : x + PATCH] for y, x in corners])
    patches = patches - patches.mean((1, 2), keepdims=True)
    power = (abs(np.fft.fft2(patches * np.outer(*[np.hanning(PATCH)] * 2))) ** 2).mean(0)
    cycles = np.fft.fftfreq(PATCH, 1 / PATCH)
    rings = np.hypot(cycles[:, None], cycles).round().astype(int).ravel()
    return (np.bincount(rings, power.ravel()) / np.bincount(rings))[: PATCH // 2 + 1]


def save_crops(sky: Sky, run: Path, path: Path) -> None:
    """Save one crop of a 16K lat-long twice: smoothly enlarged, and with the detail stage."""
    target, crops = LatLong(16384), []
    bands = [slice(top, top + _CROP_ROWS.step) for top in _CROP_ROWS]
    for stage in (None, load_detail(run)):
        rows = Enlargement(sky, None, 0, stage).level(4).resampled(target, bands)
        crop = np.concatenate([band[:, _CROP_COLUMNS] for band in rows])
        crops.append(tonemap(crop, 1.5 * exposure_of(sky)))
    save_png(path, contact_sheet(crops, 2))


if __name__ == "__main__":
    main()
