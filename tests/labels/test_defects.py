"""Junk is named, with finite labels, and no real sky is taken for it."""

import csv
import json
from dataclasses import astuple

import numpy as np
import OpenEXR
import pytest

from skyprep.colour import WHITE_LUMINANCE, luminance
from skyprep.domes import reproject_files
from skyprep.formats.read import read_sky
from skyprep.geometry.projections import LatLong
from skyprep.inspection.survey import inspect
from skyprep.pyramid.build import build_pyramid
from skyprep.pyramid.reader import Pyramid
from skyprep.radiance_map import Sky
from skyprep.sky.analysis import analyse
from skyprep.sky.examine import examined
from tests.labels.support import block, flat_overcast, unlabelled

GRID = LatLong(256)


def with_values(pixels, where, value):
    pixels[where] = value
    return pixels


JUNK = {
    "black": (lambda sky: 0 * sky, "no light"),
    "huge": (lambda sky: with_values(sky, slice(20, 24), 3e38), "impossible values"),
    "absurd pixel": (lambda sky: with_values(sky, (30, 200), 1e10), "impossible values"),
    "second sun": (lambda sky: with_values(sky, (30, 200), 5e3), "lights besides the sun"),
    "flipped": (lambda sky: sky[::-1].copy(), "upside down"),
    "clamped": (lambda sky: sky.clip(0, 1), "clamped or tone-mapped"),
    "clamped and scaled": (lambda sky: 255 * sky.clip(0, 1), "clamped or tone-mapped"),
    "tone-mapped": (lambda sky: (sky / (1 + sky)) ** 0.45, "clamped or tone-mapped"),
    "tone-mapped by luminance": (
        lambda sky: sky / (1 + luminance(sky))[..., None],
        "clamped or tone-mapped",
    ),
    "constant": (lambda sky: 0 * sky + np.float32([0.2, 0.3, 0.5]), "one colour throughout"),
    "monochrome": (lambda sky: sky[..., [1, 1, 1]], "no colour"),
    "lawn": (lambda sky: sky * np.float32([0.5, 1, 0.1]), "no sky overhead"),
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("junk")
    (folder / "stock").mkdir()
    for name, (spoil, _) in JUNK.items():
        pixels = np.ascontiguousarray(spoil(unlabelled(GRID).pixels))
        OpenEXR.File({}, {"RGB": pixels}).write(str(folder / "stock" / f"{name}.exr"))
    reproject_files(folder / "stock", folder / "domes", projection="stereographic", size=32)
    build_pyramid(folder / "domes", folder / "p.zarr")
    return folder


@pytest.mark.parametrize("name", JUNK)
def test_junk_is_named_at_its_source(stored, name):
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        facts = inspect(stored / "stock" / f"{name}.exr").to_json()
    assert facts["defect"] == JUNK[name][1]
    json.dumps(facts, allow_nan=False)


def test_junk_keeps_its_name_in_a_pyramid(stored):
    pyramid = Pyramid(stored / "p.zarr")
    assert {entry.name: entry.defect for entry in pyramid.catalogue} == {
        name: defect for name, (_, defect) in JUNK.items()
    }
    for index in range(len(pyramid)):
        assert np.isfinite(pyramid.sky(index, anchored=True).pixels).all()


def test_an_array_of_nan_gets_finite_labels():
    labels = analyse(Sky(np.full((*GRID.shape, 3), np.nan, np.float32), GRID)).labels
    assert labels.defect == "impossible values"
    assert np.isfinite([*astuple(labels.sun_direction), labels.anchor_gain]).all()


@pytest.mark.parametrize("peak", [0.975, 0.99, 1])
@pytest.mark.parametrize("tint", [(1, 1, 1), (0.97, 1, 1.05)])
def test_an_overcast_is_no_junk_for_being_grey_or_peaking_near_one(peak, tint):
    pixels = luminance(flat_overcast(GRID))[..., None] * np.float32(tint)
    assert analyse(Sky(pixels / pixels.max() * np.float32(peak), GRID)).labels.defect is None


def test_a_sky_seen_from_a_well_is_junk():
    sky = Sky(unlabelled(GRID).pixels, GRID, valid=~block(GRID, (0, 359.99), 60))
    assert analyse(sky).labels.defect == "nearly all obstructed"


def test_every_real_sky_is_usable_and_has_a_plausible_level(real_data):
    """Textbook ranges of lux on level ground, wide enough for any sun height in each weather."""
    ranges = {
        "clear": (5_000, 130_000),
        "partly": (3_000, 130_000),
        "overcast": (1_000, 40_000),
        "lowsun": (100, 15_000),
        "twilight": (3, 2_000),
    }
    with (real_data / "skies.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        sky = read_sky(real_data / "skies" / row["file"])
        labels = analyse(sky).labels
        lux = luminance(sky.irradiance()) * labels.anchor_gain * WHITE_LUMINANCE
        low, high = ranges[row["weather"]]
        assert labels.defect is None, row["file"]
        assert low < lux < high, row["file"]


@pytest.mark.parametrize(
    "name",
    ["kloofendal_overcast_1k", "pmndrs_venice", "snowy_park_01_1k", "qwantani_dusk_2_puresky_1k"],
)
def test_a_sunless_sky_is_no_junk_for_being_scaled_to_peak_near_one(real_data, name):
    sky = read_sky(real_data / "skies" / f"{name}.hdr")
    top = sky.pixels[:256].max()
    for peak in (top / 0.85, top / 0.98, top / 0.995, luminance(sky.pixels).max()):
        assert examined(Sky(sky.pixels / peak, sky.grid)).metadata.findings.defect is None
