"""Generating with a run, on the tiny ones that release 0.1.0 stored."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import minimum_filter

from skymodel import CloudMask, Controls, Generator, Render, load_model
from skymodel.nn.sunlight import Sunlight
from skyprep import Direction, LatLong, SkyError, Stereographic, luminance, reproject

RUNS = Path(__file__).parents[1] / "released/v1/runs"
SUN = Direction(270, 50)
GRID = Stereographic(32)
EAST = CloudMask(np.float32(GRID.directions()[..., 0] > 0.2), GRID)


@pytest.fixture
def sunny(monkeypatch):
    """These runs are too young to have a sun."""
    monkeypatch.setattr(Sunlight, "forward", lambda *_: torch.tensor([[3.0, 2, 1]]))


@pytest.mark.parametrize("model", ["stylegan", "skynet"])
def test_a_mask_puts_the_engines_clouds_before_a_models_clear_sky_and_sun(sunny, model):
    generator = Generator(RUNS / model)
    painted = Controls(sun=SUN, cloud_mask=EAST, clouds="stratocumulus")
    dome, cloud = generator.dome(painted, draft=True)
    clear = reproject(generator.dome(Controls(sun=SUN, cloud_cover=0))[0], dome.grid)
    assert np.array_equal(cloud, Generator().dome(painted, draft=True)[1])
    assert dome.metadata.sun.irradiance == pytest.approx((3, 2, 1), rel=0.01)

    east, _, up = np.moveaxis(dome.grid.directions(), -1, 0)
    change = abs(dome.pixels / (clear.pixels + 1e-9) - 1).max(-1)
    cloudy, clear = (np.median(change[(up > 0.3) & side]) for side in (east > 0.4, east < -0.2))
    assert cloudy > 0.3 and clear < 0.15


def test_skynet_takes_the_engines_kinds_and_they_hide_its_sun(sunny):
    controls = Controls(sun=SUN, clouds="stratus:1")
    generator = Generator(RUNS / "skynet")
    dome, cloud = generator.dome(controls, draft=True)
    assert cloud.mean() > 0.9
    assert dome.metadata.sun.irradiance[1] < 0.1
    record = dome.metadata.provenance["generate"]
    assert (record["clouds"], record["cloud_cover"]) == ([["stratus", 1]], 1)
    with pytest.raises(SkyError, match="Use `Generator`"):
        load_model(RUNS / "skynet").sample(Controls(clouds="stratus"))


@pytest.mark.parametrize(
    ("model", "asked", "option"),
    [
        ("stylegan", {"clouds": "cirrus"}, "--clouds"),
        ("stylegan", {"wind": (0, 5), "open_sun": True}, "--wind or --open-sun"),
        ("stylegan-thesis", {"open_sun": True}, "--open-sun"),
        ("skynet", {"haze": 0.0}, "--haze"),
        ("skynet", {"preset": "storm"}, "--preset"),
    ],
)
def test_a_control_that_a_model_cannot_follow_is_refused_by_name(model, asked, option):
    with pytest.raises(SkyError, match=f"cannot follow {option}\\."):
        Generator(RUNS / model).render(Controls(**asked))


def test_a_cloudnet_run_redraws_the_engines_clouds_without_dark_outlines():
    controls = Controls(preset="fair", sun=SUN)
    refined, cloud = Generator(RUNS / "cloudnet").dome(controls, draft=True)
    traced, _ = Generator().dome(controls, draft=True)
    assert refined.metadata.sun == traced.metadata.sun
    assert refined.energy() == pytest.approx(traced.energy(), rel=0.1)
    high = traced.grid.directions()[..., 2] > 0.3
    ratio = luminance(refined.pixels[high]) / luminance(traced.pixels[high])
    assert ratio[cloud[high] > 0.5].std() > 0.01
    darkest_nearby = minimum_filter(traced.pixels, (5, 5, 1))
    assert (refined.pixels / (darkest_nearby + 1e-9))[high & (cloud == 0)].min() > 0.98


def test_a_detail_run_enlarges_the_engines_dome():
    controls, target = Controls(preset="fair", seed=2), LatLong(600)
    dome, cloud = Generator().dome(controls, draft=True)
    enlarged = Generator(RUNS / "detail").render(controls, draft=True).sky(target).pixels
    by_hand, smooth = (Render(dome, cloud, 2, detail=each) for each in (RUNS / "detail", None))
    assert np.array_equal(enlarged, by_hand.sky(target).pixels)
    assert not np.array_equal(enlarged, smooth.sky(target).pixels)


@pytest.mark.parametrize("model", ["stylegan", "stylegan-thesis"])
def test_a_model_gets_a_sheet_of_twelve_seeds(generate, model):
    assert not generate("--run", str(RUNS / model), "--sheet", "s.png").exit_code
    assert Image.open("s.png").size == (3 * 660 + 2 * 12, 4 * 216 + 3 * 12)
