import csv
import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from pipelines import own_capture
from skyprep.camera.apply import to_dome
from skyprep.camera.calibration import calibrate
from skyprep.camera.file import Camera, Clock, Lens, load_camera
from skyprep.camera.geometric.fit import fit_lens
from skyprep.camera.geometric.observations import time_in_name
from skyprep.capture.develop import merge_bracket
from skyprep.cli.main import main
from skyprep.errors import SkyError
from skyprep.formats.exr import write_exr
from skyprep.formats.read import read_sky
from skyprep.geometry.directions import angle_between
from skyprep.geometry.lens import FisheyeLens
from skyprep.geometry.projections import Stereographic
from skyprep.metadata import Site
from skyprep.pyramid.reader import Pyramid
from skyprep.simulate.day import PRAGUE, Day, simulate_day
from skyprep.simulate.optics import through_lens
from skyprep.sky.ephemeris import sun_track
from tests.camera.support import CEST, MIDSUMMER, lens_errors, light_from, sky_in_view

SIZE = 384
CROOKED = Lens(centre=(198.3, 187.6), radius=180, curve=(84, 8, 2), heading=127, tilt=(2.5, -3.2))
FRAME = FisheyeLens(width=2000, height=2000, centre=(1000, 1000), radius=950)


@pytest.fixture(scope="module")
def merged_day(tmp_path_factory):
    """A day of changing weather through a tilted, turned, off-centre, non-equidistant lens."""
    folder = tmp_path_factory.mktemp("day")
    camera = Camera(lens=CROOKED)
    for files in simulate_day(folder / "raw", brackets=30, size=SIZE, camera=camera, glare=0.02):
        write_exr(folder / "hdr" / f"{files[0].stem}.exr", merge_bracket(files))
    return folder


@pytest.fixture(scope="module")
def calibration(merged_day):
    return calibrate(merged_day / "hdr")


def test_the_lens_is_right_to_a_tenth_of_a_degree_all_over_the_dome(calibration):
    fitted, true = (lens.projection((SIZE, SIZE)) for lens in (calibration.camera.lens, CROOKED))
    errors = lens_errors(fitted, true)
    assert errors.max() < 0.1
    assert errors.max() < 3 * calibration.dome_uncertainty.max() < 0.5
    assert calibration.fit.used.sum() < calibration.frames  # Cloud hid some suns.
    assert calibration.warnings() == []


def test_calibrated_domes_match_the_truth_without_a_second_merge(merged_day, calibration):
    truths = [read_sky(path) for path in sorted((merged_day / "raw" / "truth").glob("*.exr"))]
    in_the_open = [
        (path, truth)
        for path, truth in zip(sorted((merged_day / "hdr").glob("*.exr")), truths, strict=True)
        if (sun := truth.metadata.sun) and sun.irradiance[1] > 0.65 * truth.energy()[1]
    ]
    for path, truth in (in_the_open[index] for index in (0, len(in_the_open) // 2, -1)):
        dome = to_dome(read_sky(path), Stereographic(256), calibration.camera)
        expected = to_dome(truth, Stereographic(256))
        assert dome.metadata.north_known
        assert light_from(dome).angle_to(truth.metadata.sun.direction) < 0.1
        high = dome.grid.directions()[..., 2] > np.sin(np.radians(5))
        assert np.median(np.abs(dome.pixels[high] / expected.pixels[high] - 1)) < 0.02


def test_the_command_keeps_other_settings_and_names_a_damaged_file(merged_day, tmp_path):
    hdr, out = shutil.copytree(merged_day / "hdr", tmp_path / "nuit d'été"), tmp_path / "c.toml"
    (hdr / "cut.exr").write_bytes((hdr / "SKY_00001.exr").read_bytes()[:5000])
    out.write_text("scale = 1.25  # by the lux meter\n")
    result = CliRunner().invoke(main, ["calibrate", str(hdr), "--out", str(out), "--json"])
    assert result.exit_code == 1
    assert "cut.exr" in result.stderr
    assert json.loads(result.stdout)["rms_error_deg"] < 0.1
    camera = load_camera(out)
    assert (camera.scale, round(camera.lens.heading)) == (1.25, 127)
    assert "lux meter" in (tmp_path / "c.toml.1").read_text()
    assert cv2.imread(str(tmp_path / "c-residuals.png")).std() > 10


def test_a_clock_an_hour_off_is_pointed_out_but_not_corrected(tmp_path):
    fast = Camera(clock=Clock(offset_seconds=-3600))
    for files in simulate_day(
        tmp_path / "raw", brackets=10, size=192, day=Day(cover=0), camera=fast
    ):
        write_exr(tmp_path / "hdr" / f"{files[0].stem}.exr", merge_bracket(files))
    result = calibrate(tmp_path / "hdr")
    assert result.camera.clock.offset_seconds == 0
    expected_tilt = 15 * np.cos(np.radians(PRAGUE.latitude))
    assert np.hypot(*result.camera.lens.tilt) == pytest.approx(expected_tilt, abs=1)
    assert "1 hour fast" in result.warnings()[-1]
    assert "offset_seconds = -3600" in result.warnings()[-1]

    corrected = calibrate(tmp_path / "hdr", camera=fast)
    assert np.hypot(*corrected.camera.lens.tilt) < 0.5
    assert corrected.levelling_hours is None


def test_a_clock_changed_for_daylight_saving_is_pointed_out(merged_day, tmp_path):
    for index, path in enumerate(sorted((merged_day / "hdr").iterdir())):
        sky = read_sky(path)
        time = sky.metadata.captured_at + timedelta(hours=index >= 20)
        write_exr(
            tmp_path / path.name, replace(sky, metadata=replace(sky.metadata, captured_at=time))
        )
    result = calibrate(tmp_path)
    assert "daylight-saving" in " ".join(result.warnings())
    assert all(observation.path.name >= "SKY_00121" for observation in result.shifted)


@cache
def picture_at(time):
    """Return what an all-sky camera would show: gamma-coded, with the sun blown out."""
    radiance = through_lens(
        Day(cover=0.15).scene(time), CROOKED.projection((SIZE, SIZE)), glare=0.05
    )
    return np.clip(radiance / 8, 0, 1) ** 0.45


def write_pictures(folder, times, suffix):
    white, kind = (65535, np.uint16) if suffix == "tif" else (255, np.uint8)
    for time in times:
        path = folder / f"roof_{time:%Y-%m-%d_%H-%M-%S}.{suffix}"
        cv2.imwrite(str(path), (white * picture_at(time)[..., ::-1]).astype(kind))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_all_sky_pictures_calibrate_from_the_time_in_their_names(tmp_path, suffix):
    write_pictures(tmp_path, Day().times(14), suffix)
    result = calibrate(tmp_path, site=PRAGUE, zone=CEST)
    fitted, true = (lens.projection((SIZE, SIZE)) for lens in (result.camera.lens, CROOKED))
    assert np.median(lens_errors(fitted, true)) < 0.5
    assert result.camera.clock.zone == CEST


def test_a_few_seconds_of_track_claim_no_north_and_need_site_and_zone(tmp_path):
    write_pictures(tmp_path, [MIDSUMMER + timedelta(hours=13, seconds=m) for m in range(5)], "png")
    result = calibrate(tmp_path, site=PRAGUE, zone=CEST)
    assert result.camera.lens.heading is None
    assert "too short" in result.warnings()[0]
    with pytest.raises(SkyError, match="--site"):
        calibrate(tmp_path, zone=CEST)
    with pytest.raises(SkyError, match="--utc-offset"):
        calibrate(tmp_path, site=PRAGUE)


def test_folders_without_frames_or_without_sun_are_refused(tmp_path):
    with pytest.raises(SkyError, match="no such folder"):
        calibrate(tmp_path / "missing")
    with pytest.raises(SkyError, match="skyprep merge"):
        calibrate(tmp_path)
    for hour in range(10, 16):
        cv2.imwrite(str(tmp_path / f"20260621_{hour}0000.png"), np.full((64, 64), 128, np.uint8))
    with pytest.raises(SkyError, match="sunny frames"):
        calibrate(tmp_path, site=PRAGUE, zone=CEST)


@pytest.mark.parametrize("seed", range(12))
def test_any_lens_is_found_among_false_suns_and_its_uncertainty_is_honest(seed):
    rng = np.random.default_rng(seed)
    true = Lens(
        centre=tuple(rng.normal(1000, 4, 2)),
        radius=950,
        curve=[(81.0, 6.9, 1.2, 0.9), (114.5, -36.7, 16.6, -4.4), (100.0,)][seed % 3],
        heading=rng.uniform(0, 360),
        tilt=tuple(rng.normal(0, 4, 2)),
        mirrored=bool(seed % 2),
    ).projection(FRAME.shape)
    site = Site(rng.choice([-1, 1]) * rng.uniform(20, 55), 30.0)
    times = Day(midnight=MIDSUMMER + timedelta(days=30 * seed), site=site).times(60)
    suns = np.array([sun.vector for sun in sun_track(times, site)])
    pixels = np.stack(true.to_pixels(suns), axis=-1) + rng.normal(0, 0.2, (60, 2))
    false = rng.random(60) < 0.35
    pixels[false] += rng.normal(0, 60, (false.sum(), 2))

    fit = fit_lens(pixels, suns, FRAME, centre_spread=5)
    assert fit.lens.mirrored == true.mirrored
    assert not fit.used[false].any()
    assert fit.used[~false].mean() > 0.9
    promised = fit.uncertainty(sky_in_view(true)).max()
    assert lens_errors(fit.lens, true).max() < 3 * promised < 1.5


def real_left_out_errors(real_data, result):
    """Return the degrees from each left-out frame's prediction to our sun, and to the published."""
    with (real_data / "allsky.csv").open() as file:
        published = {row["file"]: row for row in csv.DictReader(file)}
    pixels = np.array([observation.sun for observation in result.observations])
    suns = np.array([sun.vector for sun in result.track])
    errors = []
    for index, observation in enumerate(result.observations):
        others = np.arange(len(suns)) != index
        lens = fit_lens(pixels[others], suns[others], result.fit.frame, centre_spread=15).lens
        row = published[observation.path.name]
        x, y = np.array(
            [observation.sun, (int(row["sun_column"]) + 0.5, int(row["sun_row"]) + 0.5)]
        ).T
        errors.append(angle_between(lens.to_directions(x, y), suns[index]))
    return np.transpose(errors)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def test_real_left_out_frames_are_predicted_to_half_a_degree(real_data):
    zone = timezone(timedelta(hours=1))
    result = calibrate(real_data / "allsky", site=Site(53.99777, 9.56673), zone=zone)
    assert len(result.observations) == 23
    ours, published = real_left_out_errors(real_data, result)
    assert max(rms(ours), rms(published)) < 0.5
    assert result.fit.used.sum() >= 21
    reported = result.summary()["left_out_rms_error_deg"]
    assert reported == pytest.approx(rms(ours[result.fit.used]), rel=0.15)
    assert "curve" in result.loose
    assert result.levelling_hours is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("20160530_094400.jpg", datetime(2016, 5, 30, 9, 44)),
        ("Wolf_20160530_094400_UTCp1.jpg", datetime(2016, 5, 30, 9, 44)),
        ("cam2-2016-05-30T09.44.07Z.png", datetime(2016, 5, 30, 9, 44, 7, tzinfo=UTC)),
        ("image-20160530094407123.jpg", datetime(2016, 5, 30, 9, 44, 7)),
        ("2016/05/30/0944.jpg", datetime(2016, 5, 30, 9, 44)),
        ("20161330_094400.jpg", None),
        ("IMG_2016.jpg", None),
    ],
)
def test_times_are_read_from_names(name, expected):
    assert time_in_name(Path("/sky") / name) == expected


def test_the_own_capture_recipe_goes_from_a_card_to_a_labelled_pyramid(tmp_path):
    card, out = tmp_path / "card", tmp_path / "toit é"
    simulate_day(card, brackets=8, size=128, day=Day(cover=0, site=Site(-33.45, -70.66)))
    result = CliRunner().invoke(own_capture.main, [str(card), str(out)], catch_exceptions=False)
    assert result.exit_code == 0
    assert [entry.sun_source for entry in Pyramid(out / "pyramid.zarr").catalogue] == [
        "ephemeris"
    ] * 8
    again = CliRunner().invoke(own_capture.main, [str(card), str(out)], catch_exceptions=False)
    assert again.output.count("0 done, 8 up to date") == 3
