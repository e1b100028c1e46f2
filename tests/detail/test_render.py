from itertools import islice

import numpy as np
import pytest

from skymodel.synthesis.ground import ALBEDO, GROUNDS, with_plain_ground
from skymodel.synthesis.render import Render
from skyprep.errors import SkyError
from skyprep.formats.exr import write_exr
from skyprep.formats.read import read_sky
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Equisolid, LatLong, SkyAngular, Stereographic
from skyprep.image import reproject
from skyprep.metadata import Metadata, Sun
from skyprep.radiance_map import Sky
from tests.detail.support import cloudy, everywhere

SUN = Sun(Direction(120, 30), (9.0, 8.0, 7.0))
TARGETS = [LatLong(16), LatLong(300), Stereographic(32), Stereographic(100), SkyAngular(8)]


@pytest.fixture
def render(stage):
    sky = cloudy(sun=SUN)
    return Render(sky, everywhere(sky), detail=stage)


@pytest.mark.parametrize("target", [*TARGETS, Equisolid(129)], ids=str)
def test_energy_is_the_bases_plus_the_suns(render, target):
    base = render.base.energy()
    assert render.sky(target, "black", sun=False).energy() == pytest.approx(base, rel=1e-5)
    assert render.sky(target, "black").energy() == pytest.approx(base + SUN.irradiance, rel=1e-5)


def test_a_large_latlong_shrinks_to_its_base(render):
    shrunk = reproject(render.sky(LatLong(1024), sun=False), render.base.grid)
    seen = render.base.grid.covered()
    assert np.abs(shrunk.pixels[seen] / render.base.pixels[seen] - 1).mean() < 0.005


def test_the_disc_has_its_true_size_and_place(render):
    grid = LatLong(2048)
    bright = render.sky(grid, "black").pixels[..., 1] > 0.5 * 8 / 6.8e-5
    assert grid.solid_angles()[bright].sum() == pytest.approx(6.8e-5, rel=0.25)
    rows, columns = np.nonzero(bright)
    assert (columns.mean() + 0.5) * 360 / 2048 == pytest.approx(120, abs=0.05)
    assert 90 - (rows.mean() + 0.5) * 360 / 2048 == pytest.approx(30, abs=0.05)


@pytest.mark.parametrize(("elevation", "share"), [(0.1, 1), (-0.1, 1), (-3, 0)])
def test_a_setting_sun_never_shines_from_the_ground(elevation, share):
    render = Render(cloudy(sun=Sun(Direction(0, elevation), (2, 2, 2))), detail=None)
    sky = render.sky(LatLong(256), "black")
    assert not sky.pixels[64:].any()
    assert sky.energy() == pytest.approx(render.base.energy() + 2 * share, rel=1e-5)


def test_plain_ground_is_a_matte_surface_under_sky_and_sun():
    grid = Stereographic(32)
    pixels = np.full((32, 32, 3), 0.5, np.float32) * grid.covered()[..., None]
    render = Render(Sky(pixels, grid, Metadata(sun=SUN)), detail=None)
    ground = render.sky(LatLong(1024), sun=False).pixels[256:]
    # A uniform sky gives π times its radiance, and a sun at 30° half of its irradiance.
    lit = ALBEDO * (0.5 + np.array(SUN.irradiance) / 2 / np.pi)
    np.testing.assert_allclose(ground[-1], np.tile(lit, (1024, 1)), rtol=0.02)


def test_far_ground_fades_into_the_horizon_by_day_and_is_a_silhouette_after_sunset():
    def first_row(rows, sun):
        sky = np.broadcast_to(np.float32(rows)[:, None, None], (2048, 8192, 3))
        return next(islice(with_plain_ground([sky], LatLong(8192), sun), 1, None))[0]

    np.testing.assert_allclose(first_row([0.5] * 2048, SUN), 0.5, rtol=0.05)
    assert first_row([0.01] * 2040 + [0.5] * 8, None).max() < 0.05


@pytest.mark.parametrize("width", [16, 258, 2048])
@pytest.mark.parametrize("sun", [SUN, Sun(Direction(270, -3), (0, 0, 0))])
def test_the_ground_starts_no_brighter_than_the_sky_above_it(width, sun):
    grid = Stereographic(256)
    east, north, up = np.moveaxis(grid.directions(), -1, 0)
    # A glow over a dark horizon, as at dusk or under a storm, that changes quickly along it.
    glow = (0.002 + np.clip(up / 0.04, 0, 1)) * (1.1 + np.sin(40 * np.arctan2(east, north)))
    pixels = np.float32((glow * grid.covered())[..., None] * (0.3, 0.1, 0.03))
    image = Render(Sky(pixels, grid, Metadata(sun=sun)), detail=None).sky(LatLong(width)).pixels
    horizon = (len(image) + 1) // 2
    assert (image[horizon : horizon + max(width // 360, 1)] <= image[horizon - 1]).all()
    assert image[horizon:].min() > 0


@pytest.mark.parametrize("width", [16, 258, 1024])
def test_a_mirror_reflects_the_upper_half(render, width):
    pixels = render.sky(LatLong(width), "mirror").pixels
    assert np.array_equal(pixels, pixels[::-1])
    assert np.array_equal(pixels[: width // 4], render.sky(LatLong(width)).pixels[: width // 4])


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("target", [LatLong(514), Equisolid(70)], ids=str)
def test_streamed_and_whole_files_are_identical(render, tmp_path, target, ground):
    streamed, whole, shares = tmp_path / "nové" / "a b.exr", tmp_path / "whole.exr", []
    render.write(streamed, target, ground, progress=shares.append)
    write_exr(whole, render.sky(target, ground))
    assert streamed.read_bytes() == whole.read_bytes()
    assert read_sky(streamed).metadata == render.base.metadata
    assert shares == sorted(shares) and (shares[0], shares[-1]) == (0, 1)


@pytest.mark.parametrize("ground", ["plain", "mirror"])
def test_cancelling_leaves_the_old_file_and_nothing_else(render, tmp_path, ground):
    def cancel(share):
        if share > 0.2:
            raise KeyboardInterrupt

    path = tmp_path / "sky.exr"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        render.write(path, LatLong(1024), ground, progress=cancel)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


def test_an_unknown_ground_or_run_is_refused(render, tmp_path):
    with pytest.raises(SkyError, match="plain, mirror, black"):
        render.write(tmp_path / "sky.exr", LatLong(16), "grass")
    with pytest.raises(SkyError, match="not a run"):
        Render(render.base, detail=tmp_path)
    assert not list(tmp_path.iterdir())


def test_clouds_are_detected_where_no_map_is_given():
    sky = cloudy(Stereographic(64))
    detailed, plain = Render(sky), Render(sky, detail=None)
    assert not np.allclose(
        *(each.sky(Stereographic(128)).pixels for each in (detailed, plain)), 0.01
    )
