from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from skymodel.data.skies import SkySet
from skymodel.evaluation.features import FeatureNetwork, FeaturesUnavailableError
from skymodel.evaluation.patches import patch_kid, sky_patches
from skymodel.evaluation.perceptual import measure_realism
from skymodel.evaluation.skies import Split
from skymodel.settings import Settings
from skyprep.errors import SkyError
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Stereographic
from skyprep.pyramid.reader import Pyramid
from skyprep.radiance_map import Sky
from skyprep.simulate.sky import analytic_sky
from tests.training.support import analysis_of, store_of


@cache
def cloudy(seed):
    return analytic_sky(
        Stereographic(192), Direction(100, 40), cover=0.5, seed=seed, draw_sun=False
    )


def test_patches_are_seeded_blind_to_exposure_and_never_show_rim_or_obstacle():
    sky = cloudy(0)
    valid = np.ones(sky.grid.shape, bool)
    valid[:70] = False
    sky = replace(sky, pixels=sky.pixels * valid[..., None], valid=valid)
    patches = sky_patches([sky], 32, 300, seed=1)
    assert patches.shape == (300, 32, 32, 3) and patches.max(3).min() > 20
    brighter = sky_patches([replace(sky, pixels=64 * sky.pixels)], 32, 300, seed=1)
    assert abs(patches.astype(int) - brighter).max() <= 1
    with pytest.raises(SkyError, match="no sky has room"):
        sky_patches([sky], 150, 1)


def test_patch_kid_tells_blurred_clouds_from_other_sharp_ones(network):
    real, others = ([cloudy(seed) for seed in range(first, first + 10)] for first in (0, 10))
    blurred = [replace(sky, pixels=cv2.GaussianBlur(sky.pixels, (0, 0), 1.5)) for sky in others]
    sharp, soft = (patch_kid(real, each, network, size=42, count=160) for each in (others, blurred))
    assert soft > 10 * abs(sharp)


def test_large_domes_are_also_judged_on_patches_which_see_blur(network, tmp_path, monkeypatch):
    monkeypatch.setattr("skymodel.evaluation.perceptual._PATCHES_PER_SAMPLE", 20)
    grid, sun = Stereographic(256), Direction(100, 40)
    skies = [analytic_sky(grid, sun, cover=0.6, seed=seed, draw_sun=False) for seed in range(8)]
    analyses = [analysis_of(sun, 0.6, grid=grid, pixels=sky.pixels) for sky in skies[:4]]
    pyramid, settings = Pyramid(store_of(tmp_path / "p.zarr", analyses)), Settings(model="any")
    split = Split(SkySet(pyramid, range(4), settings), SkySet(pyramid, [], settings), True, ())

    def kid_of(change):
        def draw(number, _):
            return Sky(change(skies[4 + number].pixels), grid)

        return measure_realism(split, draw, network, 4)[1].model.kid

    assert kid_of(lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 2)) > 3 * abs(kid_of(np.copy))


def test_a_folder_that_holds_no_network_is_refused_in_one_line(network, tmp_path):
    with pytest.raises(FeaturesUnavailableError, match="--features") as caught:
        FeatureNetwork(str(tmp_path))
    assert "\n" not in str(caught.value)
