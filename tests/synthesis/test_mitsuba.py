import mitsuba as mi
import numpy as np
import pytest

from pipelines.mitsuba_world import emitters
from skymodel.controls import Controls
from skymodel.synthesis.api import generate
from skyprep.formats.read import read_sky
from skyprep.geometry.directions import Direction
from skyprep.sky.illuminance import illuminance

HEIGHT, RADIUS, VIEW, PIXELS = 1.0, 0.08, 2.0, 160


def ground_from_above(sky):
    """Render a pole on white ground. Mitsuba's +x is east, +y up and −z north."""
    mi.set_variant("scalar_rgb")
    place = mi.ScalarTransform4f
    scene = {
        "type": "scene",
        "integrator": {"type": "direct"},
        "ground": {
            "type": "rectangle",
            "to_world": place().rotate([1, 0, 0], -90).scale(10),
            "bsdf": {"type": "diffuse", "reflectance": 1.0},
        },
        "pole": {"type": "cylinder", "p0": [0, 0, 0], "p1": [0, HEIGHT, 0], "radius": RADIUS},
        "sensor": {
            "type": "orthographic",
            "sampler": {"type": "multijitter"},
            "to_world": place().look_at([0, 5, 0], [0, 0, 0], [0, 0, -1]).scale([VIEW, VIEW, 1]),
            "film": {
                "type": "hdrfilm",
                "width": PIXELS,
                "height": PIXELS,
                "filter": {"type": "box"},
            },
        },
    }
    return np.array(mi.render(mi.load_dict(scene | emitters(sky)), spp=36))[..., 1]


def sky_under(sun, folder, disc=True):
    controls = Controls(sun=sun, cloud_cover=0, haze=0.1)
    return generate(folder / "sky.exr", controls, size=512, sun=disc)[0]


@pytest.mark.parametrize("elevation", [90, 89])
def test_a_sun_at_the_zenith_keeps_its_light(drafts, tmp_path, elevation):
    sky = sky_under(Direction(30, elevation), tmp_path)
    lit = np.median(ground_from_above(sky))
    assert lit * np.pi == pytest.approx(read_sky(sky).irradiance()[1], rel=0.02)


@pytest.mark.parametrize(("sun", "disc"), [(Direction(65, 40), True), (Direction(200, 35), False)])
def test_a_poles_shadow_is_sharp_and_points_away_from_the_sun(drafts, tmp_path, sun, disc):
    image = ground_from_above(sky_under(sun, tmp_path, disc))
    lit = np.median(image)
    assert lit * np.pi * 10_000 == pytest.approx(illuminance(sun.elevation).total, rel=0.05)

    axis = (np.arange(PIXELS) + 0.5) / PIXELS * 2 * VIEW - VIEW
    east, north = np.meshgrid(axis, -axis)
    distance = np.hypot(east, north)
    shadow = (image < 0.4 * lit) & (distance > 3 * RADIUS)
    bearing = np.degrees(np.arctan2(east[shadow].mean(), north[shadow].mean()))
    assert (bearing - sun.azimuth) % 360 == pytest.approx(180, abs=1)
    length = HEIGHT / np.tan(np.radians(sun.elevation)) + RADIUS
    assert distance[shadow].max() == pytest.approx(length, abs=0.06)
    half_lit = (image > 0.4 * lit) & (image < 0.7 * lit) & (distance > 3 * RADIUS)
    assert half_lit.sum() < 0.25 * shadow.sum()
