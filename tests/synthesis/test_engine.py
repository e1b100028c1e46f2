"""The engine as `Generator` and `generate` use it."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from skymodel import Controls, Generator
from skymodel.scenes import opacity_on, scene_of
from skyprep import (
    WHITE_LUMINANCE,
    Direction,
    Equisolid,
    LatLong,
    SkyError,
    Stereographic,
    luminance,
    read_sky,
)
from skyprep.sky.clear_sky import daylight

FAIR = Controls(sun=Direction(120, 40), clouds="cumulus", cloud_cover=0.45, seed=1)


def clouds_of(controls):
    return opacity_on(Equisolid(48), scene_of(controls, draft=True))


def apart(first, second):
    return abs(clouds_of(first) - clouds_of(second)).mean()


def test_the_command_never_imports_pytorch(tmp_path):
    words = "generate s.exr --preset clear --size 32 --device cpu --preview p.png --sheet s.png"
    code = f"""
import sys
from skymodel.cli.main import main
main({[*words.split(), "--count", "1"]}, standalone_mode=False)
sys.exit("torch" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert read_sky(tmp_path / "s.exr").metadata.scale == "calibrated"


@pytest.mark.parametrize("target", [LatLong(256), Stereographic(100)], ids=str)
def test_every_size_and_projection_has_the_domes_light_and_the_suns(target):
    render = Generator().render(replace(FAIR, cloud_cover=0), draft=True)
    expected = render.base.energy() + render.metadata.sun.irradiance
    assert render.sky(target, "black").energy() == pytest.approx(expected, rel=0.005)


def test_a_cloudy_sky_has_the_same_energy_at_every_size():
    render = Generator().render(replace(FAIR, cloud_cover=0.5))
    small, large = (
        render.sky(grid, "black", sun=False) for grid in (Stereographic(40), LatLong(900))
    )
    assert small.energy() == pytest.approx(large.energy(), rel=0.005)


def test_a_sky_is_computed_for_its_own_pixels_and_not_enlarged_from_its_dome():
    render = Generator().render(FAIR, draft=True)
    grid = Stereographic(render.base.grid.width + 40)
    assert np.array_equal(
        render.sky(grid, sun=False).pixels, render.sunless.scene.dome(grid).pixels
    )


def test_the_cloud_map_has_the_cover():
    dome, cloud = Generator().dome(FAIR, draft=True)
    assert np.average(cloud, weights=dome.grid.solid_angles()) == pytest.approx(0.45, abs=0.05)


@pytest.mark.parametrize("elevation", [10, 50])
def test_a_clear_sky_lights_the_ground_as_in_pvlibs_spectral_model(elevation):
    controls = Controls(sun=Direction(200, elevation), cloud_cover=0, haze=0.1)
    sky, theirs = Generator().render(controls, draft=True).sky(LatLong(256)), daylight(elevation)
    on_ground = luminance(theirs.sun * np.sin(np.radians(elevation)) + theirs.sky)
    assert luminance(sky.irradiance()) == pytest.approx(on_ground, rel=0.2)


@pytest.mark.parametrize("elevation", [-12, -0.1, 90])
@pytest.mark.parametrize("cover", [0, 1])
def test_every_sun_and_cover_gives_a_lit_finite_sky(elevation, cover):
    controls = Controls(sun=Direction(0, elevation), cloud_cover=cover)
    sky = Generator().render(controls, draft=True).sky(LatLong(32))
    assert np.isfinite(sky.pixels).all() and sky.pixels.min() >= 0
    assert WHITE_LUMINANCE * luminance(sky.irradiance()) > 1e-5


def test_the_night_is_refused():
    with pytest.raises(SkyError, match=r"12\.5° below the horizon, .* stops at 12°"):
        Generator().dome(Controls(sun=Direction(0, -12.5)))


def test_a_seed_repeats_and_another_differs():
    assert apart(FAIR, FAIR) == 0
    assert apart(FAIR, replace(FAIR, seed=2)) > 0.2


def test_blending_goes_smoothly_from_one_seed_to_the_other():
    step, end = (replace(FAIR, blend_seed=2, blend=share) for share in (0.01, 1))
    assert apart(end, replace(FAIR, seed=2)) < 1e-3
    assert 0 < apart(FAIR, step) < apart(FAIR, end) / 5


def test_a_drift_is_the_time_that_the_wind_takes_over_it():
    windy = replace(FAIR, wind=(270, 10))
    assert apart(replace(windy, drift_km=0.5), replace(windy, seconds=50)) == 0
    assert apart(replace(FAIR, drift_km=0.5), FAIR) > 0.05
    with pytest.raises(SkyError, match="Give a wind"):
        scene_of(replace(FAIR, wind=(0, 0), drift_km=1))


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(SkyError, match="cuda"):
        Generator(device="cuda:99")
