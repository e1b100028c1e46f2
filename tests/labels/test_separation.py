from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from skyprep.colour import luminance
from skyprep.geometry.directions import Direction, angle_between, spherical_angles
from skyprep.geometry.projections import Equisolid, LatLong, SkyAngular, Stereographic
from skyprep.image import reproject
from skyprep.metadata import Metadata, Sun
from skyprep.radiance_map import Sky
from skyprep.sky.analysis import analyse
from skyprep.sky.disc import add_sun
from skyprep.sky.sun.separation import separate_sun
from skyprep.sky.sun.spot import spot_near
from skyprep.sky.window import tangent_axes
from tests.labels.support import DOME, SUN, unlabelled

IRRADIANCE = (9.0, 8.0, 6.5)
GRIDS = [LatLong(1024), Stereographic(512), SkyAngular(512), Equisolid(512)]


@given(grid=st.sampled_from(GRIDS), azimuth=st.floats(0, 360), elevation=st.floats(2, 90))
@example(grid=GRIDS[0], azimuth=0.0, elevation=20.0)
@example(grid=GRIDS[0], azimuth=77.0, elevation=90.0)
def test_an_injected_sun_comes_back_to_2_percent_and_a_tenth_of_a_degree(grid, azimuth, elevation):
    sky, direction = unlabelled(grid, cover=0.4, draw_sun=False), Direction(azimuth, elevation)
    lit = add_sun(sky, Sun(direction, IRRADIANCE))
    found = separate_sun(lit)
    assert found.sun.irradiance == pytest.approx(IRRADIANCE, rel=0.02)
    assert found.sun.direction.angle_to(direction) < 0.1
    assert found.sunless.energy() + found.sun.irradiance == pytest.approx(lit.energy(), rel=1e-6)
    assert not spot_near(lit, direction).flat_topped


@pytest.mark.parametrize("width", [8, 32, 128])
def test_a_sun_is_separated_from_a_tiny_sky(width):
    grid = Stereographic(width)
    plain = Sky(grid.covered()[..., None] * np.float32([0.3, 0.5, 0.8]), grid)
    sky = add_sun(plain, Sun(SUN, IRRADIANCE))
    assert separate_sun(sky).sun.irradiance == pytest.approx(IRRADIANCE, rel=0.02)


def test_glare_and_starburst_go_with_the_sun():
    grid = Stereographic(512)
    clean = unlabelled(grid, draw_sun=False)
    axes = np.vstack([tangent_axes(SUN), SUN.vector])
    spoke, radius = spherical_angles(grid.directions() @ axes.T)
    degrees = np.maximum(np.degrees(radius), 0.3)
    glare = 100 / degrees**3.5 + 30 * np.cos(4 * spoke) ** 40 / degrees**2 * (degrees < 14)
    flared = replace(clean, pixels=(clean.pixels + glare[..., None]).astype(np.float32))
    sunless = separate_sun(add_sun(flared, Sun(SUN, IRRADIANCE))).sunless
    near = degrees < 14
    # The dust's own peak goes with the sun too, as nothing tells it from glare.
    perfect_lens = separate_sun(add_sun(clean, Sun(SUN, IRRADIANCE))).sunless
    assert (
        luminance(perfect_lens.pixels[degrees < 5]).min()
        > luminance(clean.pixels[degrees > 8]).max()
    )
    ratio = luminance(sunless.pixels[near]) / luminance(perfect_lens.pixels[near])
    assert ratio.min() > 0.7
    assert ratio.max() < 1.25


def test_a_low_suns_energy_balances_in_a_dome_too():
    sun = Direction(0, 1)
    sky = add_sun(unlabelled(LatLong(512), sun, draw_sun=False), Sun(sun, IRRADIANCE))
    found = separate_sun(sky)
    kept = reproject(found.sunless, Stereographic(32)).energy() + found.sun.irradiance
    assert kept == pytest.approx(reproject(sky, Stereographic(32)).energy(), rel=1e-4)


def test_the_input_is_left_alone_unless_asked():
    sky = unlabelled()
    separate_sun(sky)
    assert np.array_equal(sky.pixels, unlabelled().pixels)
    assert analyse(sky, in_place=True).sunless.pixels is sky.pixels


def test_a_hot_pixel_is_no_sun():
    sky = unlabelled(Stereographic(512), cover=1.0)
    sky.pixels[200, 300] *= 100
    assert separate_sun(sky) is None


def test_the_moon_is_no_sun():
    night = Sky(unlabelled(draw_sun=False, gain=1e-6).pixels, DOME, Metadata(scale="exif"))
    assert separate_sun(add_sun(night, Sun(SUN, (3e-5, 3e-5, 3e-5)))) is None


def test_a_plateau_is_reported_and_its_centre_found():
    sky = unlabelled(Stereographic(512))
    clipped = np.minimum(cv2.GaussianBlur(sky.pixels, (0, 0), 0.7), 200)
    found = separate_sun(replace(sky, pixels=clipped))
    assert spot_near(replace(sky, pixels=clipped), SUN).flat_topped
    assert found.sun.direction.angle_to(SUN) < 0.1


def test_real_suns_are_found_and_leave_neither_spike_nor_hole(real_data):
    from skyprep.formats.read import read_sky

    directions, count = LatLong(1024).directions(slice(256)), 0
    for path in sorted((real_data / "skies").iterdir()):
        sky = read_sky(path, ground=False)
        before = luminance(sky.pixels[:256])
        if before.max() < 1e4 * np.median(before):
            continue
        count += 1
        found = separate_sun(sky)
        brightest = Direction.from_vector(directions.reshape(-1, 3)[before.argmax()])
        assert found.sun.direction.angle_to(brightest) < 0.3, path.name
        after = luminance(found.sunless.pixels[:256])
        angles = angle_between(directions, brightest.vector)
        ring = after[(angles > 6) & (angles < 7)]
        shoulder = np.median(after[(angles > 2) & (angles < 3)])
        assert after[angles < 2].max() < 1.5 * shoulder, path.name
        assert after[angles < 6].max() < 4 * np.quantile(ring, 0.95), path.name
        assert after[angles < 1].min() > 0.9 * np.median(ring), path.name
    assert count > 20
