"""A sun that lacks light is found at the source, stays marked, and does not move the level."""

import json
from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from skyprep.cli.main import main
from skyprep.colour import luminance
from skyprep.domes import reproject_files
from skyprep.formats.exr import write_exr
from skyprep.formats.read import read_sky
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Equisolid, LatLong, Stereographic
from skyprep.image import reproject
from skyprep.metadata import Metadata, Sun
from skyprep.pyramid.build import build_pyramid
from skyprep.pyramid.reader import Pyramid
from skyprep.radiance_map import Sky
from skyprep.render.scene import Scene
from skyprep.render.weather import Weather
from skyprep.sky.analysis import analyse
from skyprep.sky.disc import add_sun
from skyprep.sky.examine import examined
from tests.labels.support import SUN, block, flat_overcast, unlabelled

GRID = LatLong(512)
TRUE_GAIN = 8


@cache
def photographed():
    """Return a clear sky as a lens blurs it, at an unknown scale."""
    return cv2.GaussianBlur(unlabelled(GRID, gain=1 / TRUE_GAIN).pixels, (0, 0), 0.6)


def behind_a_wall(pixels, sun):
    grid, walled = LatLong(pixels.shape[1]), pixels.copy()
    wall = block(grid, (sun.azimuth - 20, sun.azimuth + 20), sun.elevation + 8)
    walled[wall] = 0.1 * np.median(pixels[: len(pixels) // 2])
    return walled


LOSSES = {
    "clipped": lambda pixels: pixels.clip(0, 20),
    "weak": lambda pixels: np.minimum(pixels, 5 * np.log1p(pixels / 5) + 1),
    "obstructed": lambda pixels: behind_a_wall(pixels, SUN),
    "measured": lambda pixels: pixels,
}


def stops(gain, true):
    return abs(np.log2(gain / true))


@pytest.mark.parametrize("state", LOSSES)
@pytest.mark.parametrize("widths", [(), (16, 256), (512, 64)])
def test_a_suns_state_and_the_level_survive_any_reprojections(state, widths):
    sky = Sky(LOSSES[state](photographed()), GRID)
    for kind, width in zip((Stereographic, Equisolid), widths, strict=False):
        sky = reproject(sky, kind(width), rotate=50)
    labels = analyse(sky).labels
    assert (labels.sun_state, labels.defect) == (state, None)
    assert labels.sun_clipped == (state in ("clipped", "weak"))
    assert labels.level_source == ("sun_and_sky" if state == "measured" else "sky")
    true = Direction(SUN.azimuth + 50 * len(widths), SUN.elevation)
    assert labels.sun_direction.angle_to(true) < (3 if state == "obstructed" else 0.5)
    assert stops(labels.anchor_gain, TRUE_GAIN) < 0.5


def test_the_marks_travel_through_files_and_a_pyramid_and_out_again(tmp_path):
    for state, lose in LOSSES.items():
        write_exr(tmp_path / "stock" / f"{state}.exr", Sky(lose(photographed()), GRID))
    small = {"projection": "stereographic", "size": 32, "restore_sun": False}
    reproject_files(tmp_path / "stock", tmp_path / "domes", **small)
    build_pyramid(tmp_path / "domes", tmp_path / "p.zarr")
    pyramid = Pyramid(tmp_path / "p.zarr")
    assert len(pyramid) == len(LOSSES)
    for index, entry in enumerate(pyramid.catalogue):
        assert entry.sun_state == analyse(pyramid.sky(index)).labels.sun_state == entry.name
        assert entry.sun_energy_trusted == (entry.name == "measured")
    printed = CliRunner().invoke(main, ["inspect", str(tmp_path / "p.zarr"), "--json"]).stdout
    for facts in json.loads(printed)["skies"]:
        assert facts["sun_state"] == facts["name"]
        assert facts["lux"] == pytest.approx(62_000, rel=0.15)  # a clear day with the sun at 35°


def test_a_clamp_after_reprojection_is_found_too():
    dome = reproject(Sky(photographed(), GRID), Stereographic(256))
    assert analyse(replace(dome, pixels=dome.pixels.clip(0, 20))).labels.sun_state == "clipped"


def test_pixels_mirrored_under_their_metadata_keep_their_own_sun():
    dome = reproject(Sky(photographed(), GRID), Stereographic(128))
    sun = analyse(replace(dome, pixels=dome.pixels[:, ::-1].copy())).sun
    assert sun.direction.angle_to(Direction(360 - SUN.azimuth, SUN.elevation)) < 1


@pytest.mark.parametrize("passed", [0.1, 0.003])
def test_a_sun_dimmed_by_cloud_is_measured_at_any_size(passed):
    sky = add_sun(unlabelled(GRID, cover=1.0), Sun(SUN, (9 * passed, 8 * passed, 7 * passed)))
    stock = replace(sky, metadata=Metadata())
    for each in (stock, reproject(stock, Stereographic(512))):
        labels = analyse(each).labels
        assert (labels.sun_source, labels.sun_state) == ("disc", "measured")


@pytest.mark.parametrize("elevation", [3, 10, 40])
def test_a_sun_in_haze_is_not_weak(elevation):
    sky = unlabelled(sun=Direction(120, elevation), aerosol=0.3)
    assert analyse(sky).labels.sun_state == "measured"


@pytest.mark.parametrize("contrast", [4, 30])
def test_a_weak_but_plain_sun_is_found_where_it_shows(contrast):
    sun = Direction(200, 13)
    sky = unlabelled(GRID, sun, draw_sun=False)
    x, y = map(int, GRID.to_pixels(sun.vector))
    sky.pixels[y, x] *= contrast
    labels = analyse(reproject(sky, Stereographic(64))).labels
    assert (labels.sun_source, labels.sun_state) == ("disc", "weak")
    assert labels.sun_direction.angle_to(sun) < 1
    assert stops(labels.anchor_gain, 1) < 0.6


@pytest.mark.parametrize("tint", [(0.6, 1, 1.6), (1.2, 0.8, 1.4), (1.2, 1, 0.85)])
def test_a_flat_overcast_is_daylight_at_any_white_balance(tint):
    labels = analyse(Sky(flat_overcast(GRID) * np.float32(tint), GRID)).labels
    assert (labels.sun_source, labels.level_source, labels.defect) == ("unknown", "assumed", None)
    assert stops(labels.anchor_gain, 1) < 1


@pytest.mark.parametrize("name", ["qwantani_noon_puresky_1k", "kloofendal_43d_clear_puresky_1k"])
def test_a_real_noon_keeps_its_level_whatever_took_its_sun(real_data, name):
    sky = read_sky(real_data / "skies" / f"{name}.hdr")
    whole, pixels = analyse(sky).labels, sky.pixels
    copies = {
        "clipped": pixels.clip(0, 200),
        "weak": pixels / (1 + pixels / 5000),
        "obstructed": behind_a_wall(pixels, whole.sun_direction),
    }
    for state, copy in copies.items():
        labels = analyse(reproject(Sky(copy, sky.grid), Stereographic(128))).labels
        assert labels.sun_state == state
        assert labels.sun_direction.angle_to(whole.sun_direction) < (
            6 if state == "obstructed" else 0.5
        )
        assert stops(labels.anchor_gain, whole.anchor_gain) < 1.25


def on_luminance(pixels, curve):
    brightness = luminance(pixels) + 1e-12
    return pixels * (curve(brightness) / brightness)[..., None]


@pytest.mark.parametrize("ceiling", [4, 300])
def test_a_clamp_on_luminance_is_found_though_it_keeps_each_hue(ceiling):
    pixels = on_luminance(photographed(), lambda brightness: brightness.clip(0, ceiling))
    labels = analyse(Sky(pixels, GRID)).labels
    assert (labels.sun_source, labels.sun_state) == ("disc", "clipped")
    assert labels.sun_direction.angle_to(SUN) < 0.5


def test_a_low_sun_that_a_gentle_curve_has_bleached_is_weak():
    grid = LatLong(1024)
    pixels = cv2.GaussianBlur(unlabelled(grid, Direction(120, 9)).pixels, (0, 0), 0.5)
    assert analyse(Sky(pixels, grid)).labels.sun_state == "measured"
    rolled_off = pixels / (1 + 15 * pixels / pixels.max())
    assert analyse(Sky(rolled_off, grid)).labels.sun_state == "weak"


@pytest.mark.parametrize("shade", [2, 3])
def test_a_pale_wall_does_not_draw_the_sun_to_itself(real_data, shade):
    sky = read_sky(real_data / "skies" / "wide_street_01_1k.exr")
    sun, pixels = analyse(sky).labels.sun_direction, sky.pixels.copy()
    wall = block(sky.grid, (sun.azimuth - 27, sun.azimuth + 27), sun.elevation + 10)
    pixels[wall] = shade * np.median(luminance(pixels[:256])) * np.float32([1.1, 1, 0.9])
    labels = analyse(Sky(pixels, sky.grid)).labels
    assert (labels.sun_source, labels.sun_state) == ("glow", "obstructed")
    assert labels.sun_direction.angle_to(sun) < 8  # The wall hides 10° all round it.


def test_a_rolled_off_sun_among_clouds_stays_where_it_shows(real_data):
    sky = read_sky(real_data / "skies" / "umhlanga_sunrise_1k.hdr")
    labels = analyse(Sky(sky.pixels / (1 + sky.pixels / 20), sky.grid)).labels
    assert labels.sun_direction.angle_to(analyse(sky).labels.sun_direction) < 3


def test_high_cloud_in_a_low_suns_light_is_not_the_sun(real_data):
    labels = analyse(read_sky(real_data / "skies" / "round_platform_1k.exr")).labels
    assert (labels.sun_source, labels.level_source) == ("unknown", "assumed")


@pytest.mark.parametrize("elevation", [-3.5, -1])
def test_a_cloudy_dusks_level_is_right_or_is_not_trusted(elevation):
    for seed in range(3):
        dusk = unlabelled(Stereographic(96), Direction(120, elevation), cover=0.7, seed=seed)
        labels = analyse(dusk).labels
        assert labels.level_source == "assumed" or stops(labels.anchor_gain, 1) < 2


@pytest.mark.parametrize(
    ("kind", "cover", "elevation"),
    [("congestus", 0.7, -3), ("cumulus", 0.7, -4), ("storm", 0.85, 5)],
)
def test_a_glow_far_above_a_low_sun_is_not_trusted_for_the_level(kind, cover, elevation):
    for seed in range(4):
        weather = Weather(seed=seed, cover=cover, clouds=((kind, None),), haze=0.1)
        dome = Scene(weather, Direction(120, elevation), draft=True).dome(Stereographic(96))
        labels = analyse(Sky(dome.pixels / TRUE_GAIN, dome.grid)).labels
        assert labels.level_source == "assumed" or stops(labels.anchor_gain, TRUE_GAIN) < 2


def test_a_whole_sun_that_a_soft_lens_has_blurred_is_measured():
    blurred = cv2.GaussianBlur(photographed(), (0, 0), 1.1)
    assert analyse(Sky(blurred, GRID)).labels.sun_state == "measured"


def test_a_merge_that_did_not_clip_vouches_for_a_dim_sun():
    dim = add_sun(unlabelled(GRID, draw_sun=False), Sun(SUN, (0.9, 0.8, 0.7))).pixels
    assert analyse(Sky(dim, GRID)).labels.sun_state == "weak"
    merged = Sky(dim, GRID, Metadata(provenance={"merge": {}}))
    assert analyse(merged).labels.sun_state == "measured"


@pytest.mark.parametrize(
    ("name", "ceiling", "by_luminance"),
    [
        ("lakeside_sunrise_1k", 8, False),
        ("venice_sunset_1k", 8, False),
        ("venice_sunset_1k", 5, True),
        ("approaching_storm_1k", 8, True),
        ("clarens_midday_1k", 12, False),
    ],
)
def test_a_wide_clamp_leaves_the_sun_in_its_place_or_untrusted(
    real_data, name, ceiling, by_luminance
):
    sky = read_sky(real_data / "skies" / f"{name}.hdr")
    true = examined(sky).metadata.findings.sun_direction
    clamp = partial(np.clip, a_min=0, a_max=ceiling)
    pixels = on_luminance(sky.pixels, clamp) if by_luminance else clamp(sky.pixels)
    found = examined(Sky(pixels, sky.grid)).metadata.findings
    assert (found.sun_state, found.defect) == ("clipped", None)
    if "clarens" in name:  # Its plateau is a scatter of silver linings.
        assert found.sun_source == "unknown"
    else:
        assert found.sun_direction.angle_to(true) < 2


@pytest.mark.parametrize(
    "name",
    ["kloofendal_48d_partly_cloudy_puresky_1k", "abandoned_tank_farm_03_1k"],
)
def test_a_sun_among_clouds_that_is_rolled_off_to_its_halo_is_weak(real_data, name):
    sky = read_sky(real_data / "skies" / f"{name}.hdr")
    whole = examined(sky).metadata.findings
    found = examined(Sky(sky.pixels / (1 + sky.pixels / 30), sky.grid)).metadata.findings
    assert (whole.sun_state, found.sun_state) == ("measured", "weak")
    assert found.sun_direction.angle_to(whole.sun_direction) < 1


@pytest.mark.parametrize("name", ["aristea_wreck_puresky_1k", "blouberg_sunrise_2_1k"])
def test_a_thin_place_in_cloud_is_no_rolled_off_sun(real_data, name):
    sky = examined(read_sky(real_data / "skies" / f"{name}.hdr"))
    assert sky.metadata.findings.sun_state == "measured"


@pytest.mark.parametrize("name", ["clarens_midday_1k", "approaching_storm_1k"])
def test_the_glow_above_a_pale_wall_among_clouds_is_not_taken_for_the_sun(real_data, name):
    sky = read_sky(real_data / "skies" / f"{name}.hdr")
    sun, pixels = examined(sky).metadata.findings.sun_direction, sky.pixels.copy()
    wall = block(sky.grid, (sun.azimuth - 27, sun.azimuth + 27), sun.elevation + 10)
    pixels[wall] = 2 * np.median(luminance(pixels[:256])) * np.float32([1.1, 1, 0.9])
    labels = analyse(Sky(pixels, sky.grid)).labels
    assert (labels.sun_source, labels.sun_state) == ("unknown", "obstructed")


@pytest.mark.parametrize(("kept", "state"), [(1, "measured"), (0.3, "weak")])
def test_a_recorded_sun_vouches_for_a_dim_disc_that_has_its_light(kept, state):
    sun = Sun(SUN, (0.3, 0.27, 0.24))
    drawn = Sun(SUN, tuple(kept * each for each in sun.irradiance))
    pixels = add_sun(unlabelled(GRID, draw_sun=False), drawn).pixels
    assert analyse(Sky(pixels, GRID, Metadata(sun=sun))).labels.sun_state == state
