from dataclasses import replace

import cv2
import numpy as np
import pytest

from skyprep.formats.read import read_sky
from skyprep.geometry.directions import Direction
from skyprep.geometry.fill import extend
from skyprep.geometry.projections import Stereographic
from skyprep.geometry.resample.conservative import resample
from skyprep.image import reproject
from skyprep.radiance_map import Sky
from skyprep.sky.analysis import analyse
from skyprep.sky.timelapse import fixed_obstacles
from tests.labels.support import DOME, block, unlabelled

GRID = Stereographic(512)
RIDGE = block(DOME, (300, 20), 14)


def open_share(valid, grid, above):
    return valid[grid.covered() & ~block(grid, (0, 359.99), above)].mean()


@pytest.mark.parametrize(
    ("azimuths", "colour"),
    [
        pytest.param((340, 20), (0.02, 0.04, 0.01), id="tree across north"),
        pytest.param((250, 290), (0.9, 0.4, 0.15), id="sunlit brick"),
        pytest.param((200, 200.7), (0.03, 0.03, 0.03), id="dark mast"),
        pytest.param((260, 260.7), (0.6, 0.6, 0.6), id="white mast"),
    ],
)
def test_an_obstacle_is_masked_in_a_single_image(azimuths, colour):
    sky, obstacle = unlabelled(GRID), block(GRID, azimuths, 25)
    sky.pixels[obstacle] = colour
    analysis = analyse(sky)
    assert not analysis.sunless.valid[obstacle].any()
    assert open_share(analysis.sunless.valid, GRID, 28) == 1
    assert analysis.labels.cloud_cover < 0.02


@pytest.mark.parametrize("cover", [0.3, 0.6, 1.0])
def test_clouds_are_no_obstacles(cover):
    assert analyse(unlabelled(cover=cover, seed=5)).labels.obstructed < 0.03


@pytest.mark.parametrize("wall", [False, True])
def test_an_overcast_that_fades_to_a_dark_rim_is_sky_but_a_wall_before_it_is_not(wall):
    up = np.maximum(GRID.directions()[..., 2:], 0)
    pixels = np.float32((0.05 + up**2) * [0.5, 0.5, 0.55]) * GRID.covered()[..., None]
    hidden = block(GRID, (40, 80), 20) & wall
    pixels[hidden] *= 0.3
    valid = analyse(Sky(pixels, GRID)).sunless.valid
    assert not valid[hidden].any()
    assert valid[GRID.covered() & ~hidden].mean() > 0.97


def test_a_plain_tower_is_masked_to_its_top():
    sky, tower = unlabelled(GRID, cover=1.0), block(GRID, (200, 245), 65)
    sky.pixels[tower] = 0.35 * np.median(sky.pixels[GRID.covered()], axis=0)
    assert not analyse(sky).sunless.valid[tower].any()


@pytest.mark.parametrize("elevation", [2, 6, 12])
def test_a_low_suns_bright_clouds_are_no_obstacles(elevation):
    sky = unlabelled(GRID, Direction(250, elevation), cover=0.5, seed=elevation)
    assert analyse(sky).labels.obstructed < 0.01


@pytest.mark.parametrize(
    ("name", "sky", "obstacle"),
    [  # Rows and columns, model-labelled.
        ("the_sky_is_on_fire_1k.hdr", np.s_[225:248, 560:930], np.s_[220:250, 42:100]),
        ("EveningSkyHDRI030A_1K_HDR.exr", np.s_[220:246, 380:640], np.s_[253:256, 830:880]),
        ("skidpan_1k.hdr", np.s_[190:230, 190:260], np.s_[222:235, 145:165]),
        ("pmndrs_venice.hdr", np.s_[185:225, 440:580], np.s_[220:250, 120:290]),
    ],
)
def test_real_low_clouds_are_told_from_what_stands_before_them(real_data, name, sky, obstacle):
    valid = analyse(read_sky(real_data / "skies" / name)).sunless.valid
    assert valid[sky].mean() > 0.97 and not valid[obstacle].any()


@pytest.mark.parametrize("width", [128, 256])
def test_bare_trees_are_masked_in_a_small_dome(real_data, width):
    sky = read_sky(real_data / "skies" / "snowy_park_01_1k.hdr")
    grid = Stereographic(width)
    valid = analyse(reproject(sky, grid)).sunless.valid
    # Rows and columns of the file, model-labelled.
    for place, is_sky in ((np.s_[70:200, 180:380], False), (np.s_[20:190, 560:800], True)):
        marked = np.zeros((*sky.grid.shape, 1), np.float32)
        marked[place] = 1
        assert (valid[resample(marked, sky.grid, grid)[..., 0] > 0.5] == is_sky).mean() > 0.97


def test_a_declared_mask_is_kept():
    valid = ~block(DOME, (10, 50), 60)
    assert not analyse(replace(unlabelled(), valid=valid)).sunless.valid[~valid].any()


def day(frames, ridge=True, covers=(0, 0.3, 0.5, 1.0)):
    for number in range(frames):
        sun = Direction(90 + 180 * number / frames, 15 + 40 * np.sin(np.pi * number / frames))
        sky = unlabelled(sun=sun, cover=covers[number % len(covers)], seed=number)
        if ridge:  # Lit by the same air as the sky behind it, and a little darker.
            haze = cv2.erode(extend(sky.pixels, DOME.covered()), np.ones((9, 9)))
            sky.pixels[RIDGE] = 0.85 * cv2.blur(haze, (5, 5))[RIDGE]
        yield sky


def test_a_time_lapse_shows_a_ridge_too_hazy_for_one_image():
    frame = next(day(10))
    assert analyse(frame).sunless.valid[RIDGE].mean() > 0.8
    valid = analyse(frame, fixed_obstacles=fixed_obstacles(day(10))).sunless.valid
    assert valid[RIDGE].mean() < 0.02
    assert open_share(valid, DOME, 20) > 0.995


@pytest.mark.parametrize(("frames", "covers"), [(10, (0.1, 0.3, 0.5, 1.0)), (5, (0.6,)), (6, (0,))])
def test_a_time_lapse_of_open_sky_masks_next_to_nothing(frames, covers):
    assert fixed_obstacles(day(frames, False, covers)).mean() < 0.01


def test_still_clouds_and_short_runs_are_no_time_lapse():
    assert fixed_obstacles(unlabelled(cover=0.5) for _ in range(8)) is None
    assert fixed_obstacles(day(3)) is None


@pytest.mark.parametrize("cover", [0.5, 1.0])
def test_a_wall_that_is_brighter_than_the_clouds_is_masked(cover):
    sky, wall = unlabelled(GRID, cover=cover), block(GRID, (250, 290), 35)
    grain = np.random.default_rng(0).normal(1, 0.01, (wall.sum(), 1))
    sky.pixels[wall] = 2 * np.median(sky.pixels[GRID.covered()]) * grain * [1.1, 1, 0.9]
    valid = analyse(sky).sunless.valid
    assert valid[wall].mean() < 0.01
    assert valid[GRID.covered() & ~wall & ~block(GRID, (0, 359.99), 3)].mean() > 0.99
