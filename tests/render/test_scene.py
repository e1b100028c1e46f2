from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skyprep import CLOUD_KINDS, Direction, Equisolid, LatLong, Scene, SkyError, Weather, Wind
from skyprep.geometry.directions import angle_between
from skyprep.render.forecast import layers_at
from skyprep.render.raster import pixel_means
from skyprep.render.trace import optical_depth

SUN, GRID = Direction(140, 35), Equisolid(96)
RAYS = GRID.directions()[GRID.directions()[..., 2] > 0]


def opacity(seconds=0.0, **weather):
    return Scene(Weather(**weather), SUN, seconds=seconds).opacity(RAYS, 0.002)


def disc(azimuth, elevation, degrees):
    centre = Direction(azimuth, elevation).vector
    return (angle_between(GRID.directions(), centre) < degrees).astype(np.float32)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**70),
    cover=st.floats(0, 1),
    kind=st.sampled_from([None, *CLOUD_KINDS]),
    seconds=st.sampled_from([0, -3000, 6e8]),
)
def test_the_clouds_own_opacity_is_the_cover(seed, cover, kind, seconds):
    clouds = kind and ((kind, None),)
    assert opacity(seconds, seed=seed, cover=cover, clouds=clouds).mean() == pytest.approx(
        cover, abs=0.05
    )


def test_a_layer_with_no_cover_of_its_own_makes_up_the_total():
    clouds = ("cumulus", None), ("cirrus", 0.2)
    assert opacity(clouds=clouds[1:]).mean() == pytest.approx(0.2, abs=0.03)
    assert opacity(clouds=clouds, cover=0.6).mean() == pytest.approx(0.6, abs=0.05)


def test_a_dozen_seeds_give_many_kinds_of_day():
    days = {tuple(kind for kind, _ in Weather(seed=seed).picked().clouds) for seed in range(12)}
    assert len(days) >= 8


@pytest.mark.parametrize("kind", CLOUD_KINDS)
def test_leaping_through_clear_air_misses_no_cloud(kind):
    (layer,) = layers_at(Weather(seed=3, clouds=((kind, 0.4),)), SUN, 0)
    rays = RAYS[RAYS[:, 2] > 0.1][::3]
    leaping = np.exp(-optical_depth(layer, rays, 0.001))
    layer.field.octaves["slope"] = layer.field.form["slope"] = 1e9
    assert np.mean(abs(leaping - np.exp(-optical_depth(layer, rays, 0.001))) > 0.1) < 0.002


def test_clouds_fill_a_mask_and_a_dab_changes_them_only_where_it_falls():
    mask, dab = np.maximum(disc(40, 50, 25), disc(200, 25, 18)), disc(300, 45, 10)
    before, after = (opacity(mask=(each, GRID)) for each in (mask, np.maximum(mask, dab)))
    asked = mask[GRID.directions()[..., 2] > 0] > 0
    assert np.sum(asked & (before > 0.5)) / np.sum(asked | (before > 0.5)) > 0.85
    away = angle_between(RAYS, Direction(300, 45).vector)
    assert after[away < 7].mean() > 0.9
    np.testing.assert_allclose(after[away > 18], before[away > 18], atol=0.02)


@pytest.mark.parametrize("kind", CLOUD_KINDS)
def test_an_open_sun_shines_as_in_a_clear_sky_and_far_clouds_stay(kind):
    weather = Weather(seed=1, clouds=((kind, 1.0),), haze=0.1)
    closed, opened = (Scene(replace(weather, open_sun=each), SUN) for each in (False, True))
    clear = Scene(Weather(cover=0, haze=0.1), SUN).sun.irradiance
    assert closed.sun.irradiance[1] < 0.5 * clear[1]
    assert opened.sun.irradiance == pytest.approx(clear, rel=0.02)
    far = RAYS[angle_between(RAYS, SUN.vector) > 45][::9]
    np.testing.assert_allclose(opened.opacity(far), closed.opacity(far), atol=0.02)


def test_the_wind_carries_clouds_away_from_where_it_blows_from():
    weather = Weather(seed=2, clouds=(("altocumulus", 0.5),), wind=Wind(270, 20))
    height = np.mean(layers_at(weather, SUN, 0)[0].span)
    east, north = np.mgrid[-3:3:60j, -3:3:60j]

    def seen(seconds, km):
        points = np.dstack([east + km, north, np.full_like(east, height)])
        return Scene(weather, SUN, seconds=seconds).opacity(points).ravel()

    shifts = np.linspace(-0.8, 0.8, 9)
    likeness = [np.corrcoef(seen(0, 0), seen(20, km))[0, 1] for km in shifts]
    assert shifts[np.argmax(likeness)] == pytest.approx(0.4)


def test_clouds_evolve_in_still_air_with_no_jump():
    frames = [opacity(t, cover=0.4, wind=Wind(0, 0)) for t in (148, 149.5, 151, 152.5, 900)]
    steps = np.abs(np.diff(frames, axis=0)).mean(axis=1)
    assert steps[:3].max() < 1.5 * steps[:3].min() < 0.1 * steps[3]


@pytest.mark.parametrize("grid", [LatLong(64), LatLong(70), Equisolid(33)])
def test_pixels_are_means_over_their_solid_angles(grid):
    def radiance(directions, _):
        return np.repeat(1 + directions[..., 2:] + directions[..., :1], 3, -1).astype("f4")

    pixels = np.concatenate(list(pixel_means(radiance, grid, 4)))[..., 0]
    directions, weights = (
        grid.directions()[: len(pixels)],
        grid.solid_angles()[: len(pixels)].copy(),
    )
    whole = directions[..., 2] > 0.1
    np.testing.assert_allclose(pixels[whole], radiance(directions, 0)[whole, 0], atol=0.02)
    if grid.shape[0] % 2 and isinstance(grid, LatLong):
        weights[-1] /= 2
    assert np.sum(pixels * weights) == pytest.approx(3 * np.pi, rel=1e-3)


@pytest.mark.parametrize(
    ("weather", "cause"),
    [
        ({"clouds": (("nimbus", None),)}, "unknown cloud"),
        ({"clouds": (("cirrus", None),) * 4}, "number of cloud layers"),
        ({"clouds": (("cirrus", 0.5),), "cover": 0.2}, "own covers"),
        ({"haze": float("nan")}, "haze"),
        ({"wind": Wind(0, -1)}, "speed"),
    ],
)
def test_impossible_weather_is_refused(weather, cause):
    with pytest.raises(SkyError, match=cause):
        Weather(**weather)
