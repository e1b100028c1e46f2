from datetime import datetime

import numpy as np
import pytest
import rawpy
from click.testing import CliRunner

from skyprep.capture.develop import merge_bracket
from skyprep.cli.main import main
from skyprep.colour import luminance
from skyprep.errors import SkyError
from skyprep.formats.exif import read_exif
from skyprep.formats.read import read_sky
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Equisolid, LatLong, Stereographic
from skyprep.image import reproject
from skyprep.metadata import Site
from skyprep.render.air.model import Air
from skyprep.simulate.clouds import cloud_density
from skyprep.simulate.day import Day, simulate_day
from skyprep.simulate.dng import write_bracket, write_dng
from skyprep.simulate.sensor import LINEAR, X_TRANS, Sensor, Shot, expose
from skyprep.simulate.sky import analytic_sky

SHOT = Shot(shutter=1 / 250)
DOME = Equisolid(128)


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("pattern", ["RGGB", "GBRG", X_TRANS, LINEAR])
def test_libraw_reads_back_every_count(tmp_path, pattern, lossless):
    rng, sensor = np.random.default_rng(0), Sensor(pattern=pattern, margins=(6, 12, 2, 4))
    counts = expose(2 * rng.random((270, 300, 3)), sensor, SHOT, rng)
    write_dng(tmp_path / "a.dng", counts, sensor, SHOT, lossless=lossless)
    with rawpy.imread(str(tmp_path / "a.dng")) as raw:
        read = raw.raw_image_visible
        assert np.array_equal(read[..., :3] if pattern == LINEAR else read, counts)
        assert (raw.black_level_per_channel[0], raw.white_level) == (512, 16383)


@pytest.mark.parametrize("pattern", ["BGGR", "GRBG", X_TRANS])
def test_libraw_develops_the_colour_that_went_in(tmp_path, pattern):
    colour = np.array([0.3, 0.5, 0.9])
    scene = np.broadcast_to(colour, (528, 528, 3))
    (path,) = write_bracket(tmp_path, scene, [SHOT], Sensor(pattern=pattern), seed=None)
    with rawpy.imread(str(path)) as raw:
        linear = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16}
        developed = raw.postprocess(use_camera_wb=True, adjust_maximum_thr=0, **linear)[60, 60]
    white = 78 / 0.65 * 8**2 * 250 / 100 / 1e4  # the definition of ISO speed
    assert developed / 65535 * white == pytest.approx(colour, rel=0.01)


def test_noise_follows_the_photon_transfer_curve():
    for level in (0.0, 0.1, 1.5):
        scene = np.full((300, 300, 3), level)
        green = expose(scene, Sensor(), SHOT, np.random.default_rng(1))[::2, 1::2] - 512.0
        assert green.var() == pytest.approx(green.mean() / 4 + 3**2, rel=0.04)


def test_a_faulty_sensor_clips_low_with_strays_and_hot_pixels():
    sensor = Sensor(clip=(15000, 15200, 15400), strays=0.01, hot_pixels=5)
    blinded = expose(np.full((100, 100, 3), 1e3), sensor, SHOT, np.random.default_rng(0))
    assert (np.median(blinded[::2, ::2]), np.median(blinded[1::2, 1::2])) == (15000, 15400)
    assert np.mean(blinded[::2, ::2] > 15000) == pytest.approx(0.01, abs=0.006)
    assert np.sum(expose(np.zeros((100, 100, 3)), sensor, SHOT, None) == 16383) == 5


def test_exif_shows_the_dials_and_a_southern_western_site(tmp_path):
    time = datetime.fromisoformat("2026-01-02T03:04:05.25-03:30")
    shot = Shot(
        shutter=1 / 60,
        true_shutter=1 / 64,
        time=time,
        site=Site(-33.25, -70.5, -4.0),
        untagged=("f_number",),
    )
    exif = read_exif(write_bracket(tmp_path, np.ones((32, 32, 3)), [shot])[0])
    assert (exif.shutter, exif.f_number, exif.site) == (1 / 60, None, shot.site)
    assert exif.captured_at.isoformat() == time.isoformat()


@pytest.mark.parametrize("aerosol", [0.03, 0.4])
@pytest.mark.parametrize("elevation", [10, 60])
def test_a_clear_sky_holds_the_light_of_its_air(elevation, aerosol):
    air, sun = Air(aerosol), Direction(70, elevation)
    sky, up = analytic_sky(DOME, sun, aerosol=aerosol), sun.vector[2]
    assert sky.irradiance() == pytest.approx(air.skylight(0, up) + up * air.sunlight(0, up), 0.03)


@pytest.mark.parametrize("elevation", [-30, -4, 0, 90])
@pytest.mark.parametrize("cover", [0, 0.5, 1])
def test_every_sky_is_finite_and_positive(elevation, cover):
    pixels = analytic_sky(LatLong(64), Direction(10, elevation), cover=cover).pixels
    assert np.all(np.isfinite(pixels) & (pixels >= 0))


def test_a_sky_is_the_same_in_any_projection_and_size():
    sun, weather = Direction(200, 40), {"cover": 0.4, "seed": 3, "draw_sun": False}
    coarse, fine = (
        reproject(analytic_sky(grid, sun, **weather), Stereographic(16)).pixels[3:-3, 3:-3]
        for grid in (Stereographic(256), LatLong(1024))
    )
    assert np.median(np.abs(coarse / fine - 1)) < 0.03


@pytest.mark.parametrize("cover", [0, 0.1, 0.5, 0.9, 1])
def test_clouds_cover_the_share_asked_for(cover):
    cloudy = cloud_density(DOME.directions(), cover, time=500, seed=7) > 0
    assert np.average(cloudy, weights=DOME.solid_angles()) == pytest.approx(cover, abs=0.02)


def test_clouds_drift_slowly_and_differ_by_seed():
    now, soon, later, other = (
        cloud_density(DOME.directions(), 0.5, time, seed=seed)[DOME.covered()]
        for time, seed in ((0, 1), (2, 1), (3000, 1), (0, 2))
    )
    likeness = np.corrcoef([now, soon, later, other])[0]
    assert 0.95 < likeness[1] < 1
    assert max(likeness[2:]) < 0.4


def test_cloud_density_marks_the_clouds_of_the_sky():
    sky = analytic_sky(DOME, Direction(0, 50), cover=0.4, time=60, seed=2, draw_sun=False)
    density = cloud_density(DOME.directions(), 0.4, 60, seed=2, pixel_angle=DOME.pixel_angle)
    away = (DOME.directions()[..., 1] < 0) & (DOME.directions()[..., 2] > 0.4)
    red, _, blue = sky.pixels[away].T
    assert np.mean((red > 0.62 * blue) == (density[away] > 0)) > 0.8


def test_the_ground_reflects_the_light_that_falls_on_it():
    sky = analytic_sky(LatLong(256), Direction(100, 40))
    assert np.pi * sky.pixels[-1, 0] / sky.irradiance() == pytest.approx(Air().ground_albedo, 0.05)


def test_the_sky_goes_on_darkening_below_the_engines_lowest_sun():
    lux = [luminance(analytic_sky(DOME, Direction(0, low)).irradiance()) for low in (-12, -18)]
    assert np.multiply(lux, 1e4) == pytest.approx([0.008, 0.0006], rel=0.25)


def test_the_default_camera_holds_the_sun_and_merges_to_its_truth(tmp_path):
    (files,) = simulate_day(tmp_path, brackets=1, day=Day(cover=0))
    merged, truth = merge_bracket(files), read_sky(tmp_path / "truth" / "SKY_00001.exr")
    assert not merged.metadata.sun_clipped
    assert merged.irradiance() == pytest.approx(truth.irradiance(), rel=0.01)


def test_a_second_run_replaces_the_first_and_the_seed_decides_the_files(tmp_path):
    def run(*options):
        words = ["simulate", str(tmp_path), "--size", "64", *options]
        assert CliRunner().invoke(main, words).exit_code == 0
        return [path.read_bytes() for path in sorted(tmp_path.glob("*.dng"))]

    first = run("--brackets", "2")
    assert run("--brackets", "2") == first
    assert run("--brackets", "2", "--seed", "1") != first
    assert len(run("--brackets", "1")) == len(first) / 2


@pytest.mark.parametrize("name", ["IMG_0001.CR2", "SKY_00001.dng"])
def test_a_folder_of_real_captures_is_never_written_to(tmp_path, name):
    (tmp_path / name).write_bytes(b"a photograph")
    with pytest.raises(SkyError, match=name):
        simulate_day(tmp_path, brackets=1, size=64)
    assert [path.name for path in tmp_path.iterdir()] == [name]
