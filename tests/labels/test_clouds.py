import numpy as np
import pytest

from benchmarks.clouds import leave_one_out, read_labelled
from skyprep.geometry.projections import LatLong
from skyprep.image import Sky
from skyprep.sky.clouds import cloud_cover, cloud_probability
from tests.labels.support import SUN, block, unlabelled


def test_masks_agree_with_the_wsiseg_labels(real_data):
    assert np.mean([image.score() for image in read_labelled(real_data / "clouds")]) > 0.94


def test_cross_validation_gives_no_credit_for_a_setting_that_suits_one_image():
    assert leave_one_out(np.array([[1.0, 0.0], [0.0, 1.0]])) == 0


def test_cover_is_a_share_of_solid_angle():
    grid = LatLong(360)
    below_30_degrees = grid.directions()[..., 2] < 0.5
    sky = Sky(np.ones((*grid.shape, 3), np.float32), grid)
    assert cloud_cover(below_30_degrees.astype(np.float32), sky) == pytest.approx(0.5, abs=1e-4)


def test_a_grey_patch_is_found_where_it_is():
    sky = unlabelled(draw_sun=False)
    patch = block(sky.grid, (250, 340), 60) & ~block(sky.grid, (250, 340), 20)
    sky.pixels[patch] = 0.8
    found = cloud_probability(sky, SUN) > 0.5
    assert (found & patch).sum() / (found | patch).sum() > 0.95
