from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from click.testing import CliRunner

from skyprep.camera.apply import to_dome
from skyprep.capture.develop import merge_bracket
from skyprep.cli.main import main
from skyprep.colour import luminance
from skyprep.formats.exr import write_exr
from skyprep.formats.read import read_sky
from skyprep.geometry.directions import Direction, unit_vectors
from skyprep.geometry.lens import FisheyeLens
from skyprep.geometry.projections import Equisolid, LatLong, Stereographic
from skyprep.image import reproject
from skyprep.metadata import SUN_RADIUS_DEG, Metadata, Site, Sun
from skyprep.radiance_map import Sky
from skyprep.render.air.model import Air
from skyprep.simulate.clouds import one_layer
from skyprep.simulate.day import Day, simulate_day
from skyprep.simulate.optics import through_lens
from skyprep.simulate.sensor import Shot
from skyprep.simulate.sky import Outdoors, analytic_sky
from skyprep.sky.disc import add_sun
from skyprep.sky.sun.restore import restore_clipped_sun
from skyprep.sky.sun.separation import separate_sun
from skyprep.sky.sun.veil import may_be_veiled
from skyprep.sky.window import local_frame, tangent_axes
from tests.camera.support import light_from, lux, morning_at

SITE = Site(25.0, 14.0)
LENS = FisheyeLens(width=320, height=320, centre=(160, 160), radius=158)
AIR = Air()
OPEN, FAR_FROM_CLOUD = (0.999, 1.001), (0.9999, 1.001)


def clipped(sky, time, **changes):
    known = {"captured_at": time, "site": SITE, "scale": "exif", "north_known": True} | changes
    pixels = np.minimum(sky.pixels, sky.pixels.max() / 100)
    return Sky(pixels, sky.projection, Metadata(sun_clipped=True, **known))


def outdoors(sun, air=AIR, cover=0.0, seed=0):
    scene = Outdoors(one_layer(cover, air.haze, seed), sun)
    scene.scene.air = air
    return scene


def photographed(sun, air=AIR):
    return Sky(through_lens(outdoors(sun, air), LENS, glare=0.03), LENS)


def suns_among_clouds(elevation, passed, cover, air=AIR, seeds=range(40)):
    """Yield at most one scene a seed, whose clouds pass a share of the sun's light in a range.

    With `FAR_FROM_CLOUD` for the range, they also keep 10° away.
    """
    suns = [Direction(azimuth, elevation) for azimuth in np.arange(0, 360, 0.5)]
    ring, (least, most) = np.array([sun.vector for sun in suns]), passed
    steps = np.arange(200) + 0.5
    around = unit_vectors(2.4 * steps, np.radians(10) * np.sqrt(steps / 200))
    for seed in seeds:
        opacity = outdoors(suns[0], air, cover, seed).scene.opacity
        clear = 1 - opacity(ring)
        likely = np.flatnonzero((clear >= least) & (clear <= most))
        for index in np.random.default_rng(seed).permutation(likely)[:8]:
            if passed is FAR_FROM_CLOUD and opacity(around @ local_frame(suns[index])).any():
                continue
            scene = outdoors(suns[index], air, cover, seed)
            if least <= scene.scene.sun.irradiance[1] / air.sunlight(0, ring[0, 2])[1] <= most:
                yield scene
                break


def restored_among_clouds(scene, time, glare):
    truth = Sky(through_lens(scene, LENS, glare=glare), LENS)
    return truth, restore_clipped_sun(clipped(truth, time, north_known=False))


def simulated_cases():
    for time, sun in (morning_at(elevation, SITE) for elevation in (10, 20, 40, 75)):
        for aerosol, dust in ((0.02, 0.25), (0.1, 0.7), (0.25, 0.2), (0.5, 0.5)):
            yield photographed(sun, Air(aerosol, dust=dust)), time


def hosek_wilkie_cases():
    """Yield skies and suns from Mitsuba, which shares no code or data with the restoration."""
    mitsuba = pytest.importorskip("mitsuba")
    mitsuba.set_variant("scalar_rgb")
    to_unit = 683 / mitsuba.MI_CIE_Y_NORMALIZATION / 1e4
    ray = mitsuba.SurfaceInteraction3f()

    def radiance(emitter, direction):
        ray.wi = mitsuba.Vector3f(*-direction)
        return np.array(emitter.eval(ray)) * to_unit

    coarse, steps = Equisolid(40), np.arange(32) + 0.5
    directions = coarse.directions()
    directions[..., 2] = np.maximum(directions[..., 2], 0.01)
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    radius = np.radians(SUN_RADIUS_DEG)
    over_disc = unit_vectors(2.4 * steps, radius * np.sqrt(steps / 32))
    for time, sun in (morning_at(elevation, SITE) for elevation in (15, 35, 70)):
        for turbidity in (2, 3, 4.5, 6):
            model = {"type": "sunsky", "sun_direction": sun.vector.tolist(), "turbidity": turbidity}
            air = mitsuba.load_dict(model | {"sun_scale": 0.0, "albedo": 0.15})
            disc = mitsuba.load_dict(model | {"sky_scale": 0.0})
            pixels = np.array([[radiance(air, way) for way in row] for row in directions], "f4")
            ways = over_disc @ np.vstack([tangent_axes(sun), sun.vector])
            beam = np.mean([radiance(disc, way) for way in ways], axis=0) * np.pi * radius**2
            sky = reproject(Sky(pixels, coarse), Equisolid(320))
            yield add_sun(sky, Sun(sun, tuple(beam))), time


@pytest.mark.parametrize(
    ("cases", "worst", "left_clipped"),
    [(simulated_cases, 0.055, 1), (hosek_wilkie_cases, 0.067, 0)],
)
def test_irradiance_comes_back_as_the_manual_says_under_unknown_haze(cases, worst, left_clipped):
    pairs = [(sky, restore_clipped_sun(clipped(sky, time))) for sky, time in cases()]
    errors = [lux(new) / lux(sky) - 1 for sky, new in pairs if new.metadata.sun_restored_by]
    assert len(pairs) - len(errors) <= left_clipped
    assert np.abs(errors).round(3).max() <= worst


def test_an_unfiltered_camera_gets_its_sun_back_and_the_file_says_so(tmp_path):
    shots = [Shot(shutter=2.0**stops, f_number=22) for stops in (-13, -9, -5)]
    day = Day(cover=0, aerosol=0.3)
    (files,) = simulate_day(tmp_path, brackets=1, size=512, day=day, shots=shots, glare=0.02)
    truth, merged = read_sky(tmp_path / "truth" / "SKY_00001.exr"), merge_bracket(files)
    as_captured = to_dome(merged, Stereographic(128), restore_sun=False)
    assert lux(as_captured) < 0.5 * lux(truth)
    assert as_captured.metadata.sun_restored_by is None

    write_exr(tmp_path / "dome.exr", to_dome(merged, Stereographic(128)))
    dome = read_sky(tmp_path / "dome.exr")
    assert lux(dome) == pytest.approx(lux(truth), rel=0.055)
    assert dome.metadata.sun_restored_by > 3
    record = dome.metadata.provenance["restore_sun"]
    assert record["added_irradiance"] == pytest.approx(dome.energy() - as_captured.energy(), 1e-3)
    assert record["aerosol_depth"] == pytest.approx(0.3, abs=0.08)
    drawn = light_from(restore_clipped_sun(merged))
    assert drawn.angle_to(truth.metadata.sun.direction) < np.degrees(merged.grid.pixel_angle)
    assert to_dome(dome, Stereographic(64)).energy() == pytest.approx(dome.energy(), rel=1e-5)


def test_clouds_elsewhere_are_not_haze_and_a_sun_behind_one_is_left_alone():
    time, sun = morning_at(45, SITE)
    in_the_open, veiled = (
        [
            restored_among_clouds(scene, time, glare=0.03)
            for scene in islice(suns_among_clouds(sun.elevation, passed, cover=0.45), count)
        ]
        for passed, count in ((FAR_FROM_CLOUD, 3), ((0.01, 0.5), 3))
    )
    assert [lux(restored) / lux(truth) for truth, restored in in_the_open] == pytest.approx(
        [1] * 3, abs=0.055
    )
    assert [restored.metadata.sun_restored_by for _, restored in veiled] == [None] * 3


def test_a_sun_behind_a_small_wisp_is_not_made_too_bright():
    time, sun = morning_at(55, SITE)
    scenes = islice(suns_among_clouds(sun.elevation, (0.3, 0.8), cover=0.15, air=Air(0.04)), 5)
    wisps = [restored_among_clouds(scene, time, glare=0.005) for scene in scenes]
    assert len(wisps) == 5
    assert max(lux(restored) / lux(truth) for truth, restored in wisps) < 1.055


def test_a_sun_on_the_seam_of_a_panorama_is_restored():
    time, sun = morning_at(50, SITE)
    truth = analytic_sky(LatLong(1024), Direction(0, sun.elevation))
    restored = restore_clipped_sun(clipped(truth, time, north_known=False))
    assert lux(restored) == pytest.approx(lux(truth), rel=0.05)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"site": None}, "site is unknown"),
        ({"captured_at": morning_at(40, SITE)[0].replace(tzinfo=None)}, "zone"),
        ({"scale": "relative"}, "scale is unknown"),
        ({"captured_at": morning_at(20, SITE)[0]}, "not where the sun was"),
        ({"site": Site(25.0, -166.0), "north_known": False}, "not where the sun was"),
    ],
)
def test_nothing_is_invented_without_time_place_and_scale(change, reason):
    time, sun = morning_at(40, SITE)
    sky = clipped(photographed(sun), time, **change)
    result = restore_clipped_sun(sky)
    assert np.array_equal(result.pixels, sky.pixels)
    assert reason in result.metadata.provenance["restore_sun"]["skipped"]


def test_a_sun_among_masked_branches_is_left_alone():
    time, sun = morning_at(40, SITE)
    sky = clipped(photographed(sun), time)
    sky = replace(sky, valid=LENS.directions() @ sun.vector < np.cos(np.radians(10)))
    assert "obstacle" in restore_clipped_sun(sky).metadata.provenance["restore_sun"]["skipped"]


def test_among_clouds_a_sun_is_restored_as_the_manual_says_or_stays_clipped():
    rng, in_the_open = np.random.default_rng(2027), 0
    airs = [Air(0.03, dust=0.5), AIR, Air(0.1, dust=0.7), Air(0.25, dust=0.2)]
    for index, passed in enumerate([FAR_FROM_CLOUD] * 3 + [OPEN] * 2 + [(0.05, 0.85)] * 7):
        time, sun = morning_at(rng.uniform(45 if passed is FAR_FROM_CLOUD else 8, 75), SITE)
        cover, air = rng.uniform(0.1, 0.4), airs[index % len(airs)]
        scene = next(suns_among_clouds(sun.elevation, passed, cover, air, range(index, 99)))
        truth, result = restored_among_clouds(scene, time, glare=rng.uniform(0, 0.03))
        if result.metadata.sun_restored_by is not None:
            error = luminance(result.energy() - truth.energy())
            assert abs(error) < 0.071 * luminance(np.array(scene.sun.irradiance))
            in_the_open += passed[0] > 0.99
    assert in_the_open >= 2


def test_a_real_lenss_flare_is_not_taken_for_cloud(real_data):
    for name in ("qwantani_noon_puresky_1k.hdr", "noon_grass_1k.hdr", "wide_street_01_1k.exr"):
        sky = read_sky(real_data / "skies" / name)
        assert not may_be_veiled(clipped(sky, None), separate_sun(sky).sun.direction)
    sky = read_sky(real_data / "skies" / "kloofendal_48d_partly_cloudy_puresky_1k.hdr")
    assert may_be_veiled(clipped(sky, None), separate_sun(sky).sun.direction)


def test_a_sky_ten_times_too_bright_for_its_scale_gets_no_sun():
    time, sun = morning_at(50, SITE)
    sky = clipped(photographed(sun), time)
    assert not restore_clipped_sun(replace(sky, pixels=10 * sky.pixels)).metadata.sun_restored_by


def test_a_stock_skys_clipped_sun_is_left_and_an_explicit_request_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole = Sky(analytic_sky(LatLong(1024), Direction(120, 40)).pixels, LatLong(1024))
    write_exr("stock/whole.exr", whole)
    write_exr("stock/clamped.exr", replace(whole, pixels=np.minimum(whole.pixels, 200)))
    command = ["reproject", "stock", "--proj", "equisolid", "--size", "32"]

    usual = CliRunner().invoke(main, command)
    assert usual.exit_code == 0
    assert "clamped: the sun is left clipped: the scale is unknown" in usual.stdout
    for _ in range(2):  # The second time, the domes are up to date.
        asked = CliRunner().invoke(main, [*command, "--restore-sun"])
        assert asked.exit_code == 1
        assert "clamped: its sun cannot be restored" in asked.stderr and "whole" not in asked.stderr
    dome = read_sky("domes/clamped.exr").metadata
    assert dome.sun_clipped and dome.sun_restored_by is None
