"""The clear air, against measurements, other programs and conservation laws."""

import numpy as np
import pytest

from benchmarks.air_monte_carlo import trace
from benchmarks.clear_sky import TUNED_ON, clear_radiance, read_scans, score
from skyprep.colour import WHITE_LUMINANCE, luminance
from skyprep.geometry.directions import Direction, unit_vectors
from skyprep.render.air.model import EARTH_RADIUS_KM, Air
from skyprep.sky.clear_sky import daylight

AIR = Air()
UP, AZIMUTH = np.array([0, 0.02, 0.3, 1]), np.array([0, 1, np.pi])


def sine(degrees):
    return np.sin(np.radians(degrees))


def look(sun, azimuth, elevation, air=AIR):
    return clear_radiance(air, Direction(0, sun), Direction(azimuth, elevation).vector[None])[0]


def cut_at(*km):
    return np.tile([0, *km, np.inf], (len(UP), 1))


def test_scans_that_were_not_tuned_on_are_matched(real_data):
    scores = [score(scan) for scan in read_scans(real_data) if scan.time not in TUNED_ON]
    error, level, _ = np.median(scores, axis=0)  # One of the three has small clouds.
    assert error < 0.07
    assert abs(level) < 0.2


@pytest.mark.parametrize(
    ("haze", "sun", "view", "stops"),
    [
        (0.1, 40, (0, 42), 0.05),
        (0.1, 40, (180, 30), 0.08),
        (1.0, 40, (90, 20), 0.2),
        (0.1, -3, (0, 10), 0.15),
        (0.1, -3, (180, 60), 0.15),
    ],
)
def test_radiance_is_what_a_path_tracer_finds(haze, sun, view, stops):
    traced = trace(Air(haze), Direction(0, sun).vector, Direction(*view).vector, paths=1000)
    assert abs(np.log2(look(sun, *view, Air(haze)) / traced)).max() < stops


@pytest.mark.parametrize("haze", [0.03, 0.1, 0.4])
@pytest.mark.parametrize("elevation", [30, 60])
def test_daylight_agrees_with_spectrl2(elevation, haze):
    air, reference = Air(haze, (0.15, 0.15, 0.15)), daylight(elevation, haze)
    sunlight, skylight = air.sunlight(0, sine(elevation)), air.skylight(0, sine(elevation))
    assert luminance(sunlight) == pytest.approx(luminance(reference.sun), rel=0.04)
    assert luminance(skylight) == pytest.approx(luminance(reference.sky), rel=0.15)


# The Glossary of Meteorology, under civil and astronomical twilight. It gives 0.008 and 0.0006 lux
# with no range.
@pytest.mark.parametrize(
    ("elevation", "least", "most"),
    [(-0.83, 410, 585), (-6, 2, 3.5), (-12, 0.006, 0.01), (-18, 0.0004, 0.0008)],
)
def test_twilight_is_as_bright_as_published(elevation, least, most):
    assert least < luminance(AIR.skylight(0, sine(elevation))) * WHITE_LUMINANCE < most


@pytest.mark.parametrize("haze", [0.1, 1.0])
@pytest.mark.parametrize("elevation", [50, 8, -3, -8])
def test_skylight_is_the_sum_of_the_sky(elevation, haze):
    zenith = np.radians(np.arange(0.5, 90))[:, None]
    rays = unit_vectors(np.pi * ((np.arange(40) + 0.5) / 40) ** 2, zenith)
    radiance = clear_radiance(Air(haze), Direction(0, elevation), rays)
    weights = np.sin(2 * zenith) * (np.arange(40) + 0.5)
    summed = np.pi * np.average(radiance, axis=(0, 1), weights=weights)
    assert summed == pytest.approx(Air(haze).skylight(0, sine(elevation)), rel=0.08)


def test_blue_hour_is_blue_over_an_orange_glow():
    red, green, blue = look(-5, 0, 90)
    assert blue > 1.8 * green > 2.2 * red
    red, green, blue = look(-5, 0, 2)
    assert red > 2 * green > 4 * blue


def test_the_belt_of_venus_lies_on_the_earths_shadow():
    shadow, belt, above = (look(-2, 180, elevation, Air(0.03)) for elevation in (2, 7, 30))
    assert luminance(shadow) < 0.7 * luminance(belt)
    assert belt[0] > belt[2]
    assert shadow[0] < shadow[2]
    assert above[0] < above[2]


@pytest.mark.parametrize("height_km", [2, 10])
def test_the_sun_sets_later_aloft(height_km):
    dip = np.degrees(np.arccos(EARTH_RADIUS_KM / (EARTH_RADIUS_KM + height_km)))
    red, green, blue = AIR.sunlight(height_km, sine(0.5 - dip))
    assert red > 3 * green > 9 * blue > 0
    assert not AIR.sunlight(height_km, sine(-0.3 - dip)).any()


def test_haze_dims_the_sun_by_beers_law_and_the_beam_less():
    clean, hazy = Air(0.0), Air(0.5)
    depth = np.log(clean.sunlight(0, 0.5) / hazy.sunlight(0, 0.5)) / 2
    assert depth[1] < 0.5 < depth[2]  # 500 nm lies between green and blue
    assert depth[1:].mean() == pytest.approx(0.5, rel=0.05)
    heights = np.arange(0.005, 30, 0.01)
    turned = 0.01 * (hazy.transport_per_km(heights) - clean.transport_per_km(heights)).sum(axis=0)
    absorbed = np.log(clean.beam(0, 1.0) / hazy.beam(0, 1.0)) - turned
    assert np.all((absorbed > 0) & (absorbed < 0.1 * depth))


def test_the_aureole_is_a_phase_function():
    angles = np.linspace(0, np.pi, 4000)
    shares = 2 * np.pi * AIR.aureole(np.cos(angles)) * np.sin(angles)[:, None] * angles[1]
    assert shares.sum(axis=0) == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("elevation", [30, -4])
def test_cutting_a_path_changes_nothing(elevation):
    whole = AIR.paths(sine(elevation), UP, AZIMUTH, cut_at())
    parts = AIR.paths(sine(elevation), UP, AZIMUTH, cut_at(0.3, 2, 2, 17, 90, 5000))
    for name in ("smooth", "peaked", "bathed"):
        summed, expected = getattr(parts, name).sum(axis=-2), getattr(whole, name)[..., 0, :]
        assert np.all(abs(summed - expected) <= 0.02 * expected.max(axis=-1, keepdims=True))
    assert np.all(np.diff(parts.transmittance, axis=1) <= 0)


def test_air_gives_back_most_of_what_it_hides_and_no_more():
    paths = AIR.paths(0.5, UP, AZIMUTH, cut_at(1, 5))
    given_back = paths.bathed[:, :2] / -np.diff(paths.transmittance, axis=1)[:, :2]
    assert np.all((given_back > 0.8) & (given_back < 1))


def test_snow_brightens_the_sky():
    # About a tenth of what the ground sends up comes back down.
    snowy = Air(ground_albedo=(0.9, 0.9, 0.9))
    gained = snowy.skylight(0, 0.7) - AIR.skylight(0, 0.7)
    sent_up = 0.8 * (0.7 * snowy.sunlight(0, 0.7) + snowy.skylight(0, 0.7))
    assert 0.07 < luminance(gained) / luminance(sent_up) < 0.13


@pytest.mark.parametrize("haze", [0, 1.5])
def test_sunset_has_no_jump(haze):
    air, suns = Air(haze), sine(np.arange(6, -18.1, -0.2))
    # Lower down, the edge of the Earth's shadow sweeps by within a few of these steps.
    skies = [air.paths(sun, UP, AZIMUTH, cut_at()).smooth[UP > 0.1, :, 0] for sun in suns]
    aloft = air.skylight(np.array([0, 5, 14]), suns[:, None])
    for light in (np.array(skies), aloft):
        assert light.min() > 0
        stops = np.log2(luminance(light))
        assert np.diff(stops, axis=0).max() < 0.02
        assert abs(np.diff(stops, 2, axis=0)).max() < 0.12


@pytest.mark.parametrize("elevation", [20, 1, -5, -11])
def test_the_sky_has_no_bands(elevation):
    rays = unit_vectors(np.radians([60, 180]), np.radians(np.arange(0, 80, 0.5))[:, None])
    stops = np.log2(clear_radiance(AIR, Direction(0, elevation), rays))
    assert abs(np.diff(stops, 2, axis=0)).max() < 0.01
