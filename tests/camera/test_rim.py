"""The last pixels before the horizon, where the image circle's edge mixes in black."""

import cv2
import numpy as np
import pytest

from skyprep.camera.apply import to_dome
from skyprep.capture.develop import merge_bracket
from skyprep.capture.mosaic.edge import continue_past_edge
from skyprep.colour import luminance
from skyprep.formats.read import read_sky
from skyprep.geometry.directions import spherical_angles
from skyprep.geometry.projections import Stereographic
from skyprep.simulate.day import Day, simulate_day
from skyprep.simulate.sensor import LINEAR, X_TRANS, Sensor

DOME = Stereographic(256)
BAYER = np.array([[0, 1], [1, 2]])
CIRCLE = 130.3, 127.8, 120.0
Y, X = np.mgrid[:256, :260] + 0.5
DEPTH = CIRCLE[2] - np.hypot(X - CIRCLE[0], Y - CIRCLE[1])
RIM = (DEPTH > 0) & (DEPTH < 3)


def lit(softness=0.0):
    """Return the share of each pixel that the circle lights, blurred by this many pixels."""
    share = np.clip(DEPTH + 0.5, 0, 1)
    return cv2.GaussianBlur(share, (0, 0), softness) if softness else share


def continued(sky, edge, circle=CIRCLE):
    mosaic = (sky * edge).astype(np.float32)[..., None]
    assert continue_past_edge(mosaic, BAYER, circle)
    return mosaic[..., 0]


@pytest.mark.parametrize(
    ("size", "cover", "pattern"),
    [(320, 0, "RGGB"), (320, 0.4, "GBRG"), (320, 1, X_TRANS), (320, 0, LINEAR), (200, 0, "RGGB")],
)
def test_a_domes_rim_is_within_2_percent_of_the_true_sky(tmp_path, size, cover, pattern):
    # Haze hides the far clouds, which no camera this small resolves.
    day, sensor = Day(cover=cover, aerosol=0.2 if cover else 0.04, seed=5), Sensor(pattern=pattern)
    (files,) = simulate_day(tmp_path, brackets=1, size=size, day=day, sensor=sensor)
    dome = to_dome(merge_bracket(files), DOME)
    truth = to_dome(read_sky(tmp_path / "truth" / "SKY_00001.exr"), DOME)
    rim = dome.valid & truth.valid & (DOME.directions()[..., 2] < 0.01)
    # One pixel's noise and unresolved cloud exceed 2% anywhere, so arcs of 10° are compared.
    arcs = (np.degrees(spherical_angles(DOME.directions()[rim])[0]) // 10).astype(int)
    found, true = (np.bincount(arcs, luminance(sky.pixels[rim])) for sky in (dome, truth))
    assert found == pytest.approx(true, rel=0.02)
    errors = dome.pixels[rim] / truth.pixels[rim] - 1
    assert np.sqrt(np.mean(errors**2)) < 0.02 and np.abs(errors).max() < 0.1
    assert dome.valid[DOME.covered()].all()
    assert dome.pixels[DOME.covered() & ~truth.valid].min() > 0.8 * truth.pixels[rim].min()


@pytest.mark.parametrize("edge", [DEPTH > 0, lit(), lit(0.7)], ids=["staircase", "sharp", "soft"])
def test_a_sky_that_peaks_just_above_the_horizon_is_followed_down(edge):
    depth = np.minimum(DEPTH, 8)
    sky = np.exp(0.06 * depth - 0.01 * depth**2 + X / 200) * np.tile(
        [[0.5, 1], [1, 0.7]], (128, 130)
    )
    assert np.abs(continued(sky, edge) / sky - 1)[RIM].max() < 0.02


def test_a_circle_that_the_frame_cuts_is_continued_where_it_shows():
    x, y, radius = CIRCLE
    mosaic = continued(np.ones((200, 260)), lit()[28:228], (x, y - 28, radius))
    assert mosaic[RIM[28:228]] == pytest.approx(1, abs=0.02)


def test_a_mast_on_the_rim_stays_dark_and_leaves_the_sky_beside_it_alone():
    aside = np.abs(X - 170)
    mosaic = continued(np.where(aside < 8, 0.03, 1), lit())
    assert mosaic[RIM & (aside < 3)].max() < 0.1
    assert mosaic[RIM & (aside > 15)] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("inset", range(5))
def test_a_sun_on_the_edge_is_neither_erased_nor_repeated(inset):
    sky = np.ones(DEPTH.shape)
    sky[127:129, 10 + inset : 12 + inset] = 1e5
    mosaic = continued(sky, DEPTH > 0)
    assert mosaic[mosaic > 1.1].sum() == pytest.approx(4e5)


def test_a_frame_with_no_edge_on_the_circle_is_left_alone():
    mosaic = np.ones((*DEPTH.shape, 1), np.float32)
    assert not continue_past_edge(mosaic, BAYER, CIRCLE)
    assert np.all(mosaic == 1)
