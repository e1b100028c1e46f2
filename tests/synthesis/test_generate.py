import json
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import ExifTags, Image

from skymodel.cloud_mask import CloudMask
from skymodel.controls import Controls
from skymodel.synthesis import api
from skyprep.colour import luminance
from skyprep.errors import SkyError
from skyprep.formats.read import read_sky
from skyprep.geometry.projections import Stereographic
from skyprep.metadata import Site

GOLDEN = ["--site", "39.742476,-105.1786"]
SMALL = ["--size", "64", "--cloud-cover", "0"]


def test_time_and_place_put_the_sun_where_nrel_says(generate, tmp_path):
    time = "2003-10-17T12:30:30-07:00"
    assert not generate("é 1.exr", "--at", time, *GOLDEN, *SMALL, "--preview", "p.png").exit_code
    sun = json.loads((tmp_path / "é 1.sun.json").read_text())["sun"]
    assert (sun["azimuth"], sun["elevation"]) == pytest.approx((194.340, 39.888), abs=0.01)
    assert read_sky("é 1.exr").metadata.captured_at == datetime.fromisoformat(time)
    assert Image.open("p.png").size == (64, 32)


def test_the_sidecar_holds_exactly_the_light_that_no_sun_leaves_out(generate, tmp_path):
    generate("lit.exr", "--sun", "80,30", *SMALL)
    generate("unlit.exr", "--sun", "80,30", *SMALL, "--no-sun")
    sun = json.loads((tmp_path / "unlit.sun.json").read_text())["sun"]
    missing = read_sky("lit.exr").energy() - read_sky("unlit.exr").energy()
    assert np.array(sun["colour"]) * sun["strength"] == pytest.approx(missing, rel=1e-4)
    assert not sun["in_image"]


def test_a_batch_steps_through_seeds(generate):
    generate("sky.exr", "--seed", "5", "--count", "2", *SMALL)
    generate("six.exr", "--seed", "6", *SMALL)
    assert np.array_equal(read_sky("sky_0001.exr").pixels, read_sky("six.exr").pixels)
    assert not np.array_equal(read_sky("sky_0000.exr").pixels, read_sky("six.exr").pixels)


def test_a_time_lapse_moves_without_flicker(generate, tmp_path):
    span = ["--at", "2027-03-01T10:00-07:00", "--until", "2027-03-01T10:15-07:00", "--every", "5"]
    generate("t.exr", *span, *GOLDEN, "--preset", "fair", "--size", "256", "--no-sun")
    frames = np.log2(
        [luminance(read_sky(path).pixels[:64]) for path in sorted(tmp_path.glob("*.exr"))]
    )
    assert len(frames) == 4
    assert abs(np.diff(frames.mean(axis=(1, 2)))).max() < 0.05
    # Steady motion: each step is small, and they add up instead of cancelling.
    steps = abs(np.diff(frames, axis=0)).mean(axis=(1, 2))
    assert steps.max() < 0.1
    assert abs(frames[-1] - frames[0]).mean() > 2 * steps.mean()


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["s.png"], 1, "must end in .exr"),
        (["s.exr", "--at", "2027-06-21T18:30", *GOLDEN], 2, "with its zone"),
        (["s.exr", "--at", "2027-06-21T18:30Z"], 2, "--site"),
        (["s.exr", "--at", "2027-06-21T01:00-07:00", *GOLDEN], 1, "below the horizon"),
        (["s.exr", "--sun", "nan,10"], 2, "azimuth and elevation"),
        (["s.exr", "--cloud-cover", "nan"], 1, "cloud cover must be"),
        (["s.exr", "--size", "65"], 1, "even width"),
        (["s.exr", "--size", "65536"], 2, "32768"),
        (["s.exr", "--every", "5"], 1, "time-lapse"),
        (
            [
                "s.exr",
                "--at",
                "2027-06-21T18Z",
                "--until",
                "2027-06-21T19Z",
                "--every",
                "inf",
                *GOLDEN,
            ],
            1,
            "--every",
        ),
        (["s.exr", "--blend", "0.5"], 2, "--blend-seed"),
        (["s.exr", "--cloud-mask", "none.png"], 1, "none.png: No such file"),
        (["s.exr", "--run", "nowhere"], 1, "nowhere"),
        (
            [
                "s.exr",
                "--at",
                "2027-06-21T12:00-07:00",
                "--until",
                "2027-06-21T23:00-07:00",
                "--every",
                "60",
                *GOLDEN,
            ],
            1,
            "below the horizon",
        ),
    ],
)
def test_a_bad_request_names_its_cause_and_writes_nothing(generate, tmp_path, words, code, cause):
    result = generate(*words)
    assert (result.exit_code, cause in result.output) == (code, True), result.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["s.exr", "--preview", "file/p.png"], "file: Not a directory"),
        (["taken.exr"], "taken.sun.json: is a folder"),
        (
            ["s.exr", "--cloud-mask", "p_0001.png", "--preview", "p.png", "--count", "2"],
            "the cloud",
        ),
    ],
)
def test_outputs_are_checked_before_any_is_written(generate, tmp_path, words, cause):
    (tmp_path / "file").touch()
    (tmp_path / "taken.sun.json").mkdir()
    Image.fromarray(left_half()).save("p_0001.png")
    assert cause in generate(*words, "--size", "16").output
    assert len(list(tmp_path.iterdir())) == 3


def test_a_time_lapses_previews_darken_as_the_sun_sinks_but_never_go_black(generate):
    span = ["--at", "2027-03-01T16:30-07:00", "--until", "2027-03-01T18:30-07:00", "--every", "60"]
    generate("t.exr", *span, *GOLDEN, *SMALL, "--preview", "t.png")
    shown, light = [], []
    for name in "t_0000", "t_0001", "t_0002":
        shown.append(((Image.open(f"{name}.png").getpixel((0, 6))[2] / 255 + 0.055) / 1.055) ** 2.4)
        light.append(read_sky(f"{name}.exr").pixels[6, 0, 2])
    assert light[1] < 0.7 * light[0] and light[2] < light[0] / 1000
    assert shown[1] / shown[0] == pytest.approx(light[1] / light[0], rel=0.05)
    assert shown[0] / 30 < shown[2] < shown[1]


@pytest.mark.parametrize(("wind", "seconds"), [([], 2), (["--wind", "270,8"], 300)])
def test_only_a_wind_that_was_given_blows_in_real_time(generate, wind, seconds):
    span = ["--at", "2027-03-01T10:00-07:00", "--until", "2027-03-01T10:05-07:00", "--every", "5"]
    generate("t.exr", *span, *GOLDEN, *SMALL, *wind)
    assert read_sky("t_0001.exr").metadata.provenance["generate"]["seconds"] == seconds


def test_a_time_lapse_keeps_its_step_when_the_clocks_change(drafts, tmp_path):
    start, end = (datetime(2027, 3, 28, hour, tzinfo=ZoneInfo("Europe/Oslo")) for hour in (1, 4))
    controls = Controls(at=start, site=Site(0, 170), cloud_cover=0)
    paths = api.generate(tmp_path / "t.exr", controls, size=8, until=end, every=60)
    times = [read_sky(path).metadata.captured_at.timestamp() for path in paths]
    assert np.diff(times).tolist() == [3600, 3600]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Controls(drift_km=np.nan), "drift_km"),
        (lambda: Controls(at=datetime(2027, 6, 21, 12), site=Site(0, 0)), "no time zone"),
        (lambda: CloudMask(np.full((8, 8), np.nan), Stereographic(8)), "finite"),
        (lambda: CloudMask(np.zeros((4, 4)), Stereographic(8)), "each pixel"),
    ],
)
def test_impossible_controls_are_refused(make, cause):
    with pytest.raises(SkyError, match=cause):
        make()


def left_half():
    return np.repeat([[255] * 8 + [0] * 8], 16, axis=0).astype(np.uint8)


@pytest.mark.parametrize(
    "picture",
    [
        *(Image.fromarray(left_half()).convert(mode) for mode in ("1", "L", "P", "RGB", "RGBA")),
        Image.fromarray(left_half().astype(np.uint16) * 257),
        Image.fromarray(np.dstack([np.full((16, 16, 3), 255, np.uint8), left_half()])),
    ],
)
def test_a_mask_reads_the_same_however_it_was_saved(picture, tmp_path):
    picture.save(tmp_path / "mask.png")
    assert CloudMask.read(tmp_path / "mask.png").values == pytest.approx(left_half() / 255)


def test_a_float_tiff_and_a_turned_photo_read_as_they_are_shown(tmp_path):
    Image.fromarray(left_half() / np.float32(255)).save(tmp_path / "float.tif")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # turn clockwise to view
    Image.fromarray(np.rot90(left_half())).save(tmp_path / "turned.jpg", exif=exif)
    for path in tmp_path.iterdir():
        assert CloudMask.read(path).values == pytest.approx(left_half() / 255, abs=0.02), path


def test_black_strokes_on_an_empty_layer_are_not_taken_for_a_clear_sky(tmp_path):
    Image.fromarray(np.dstack([0 * left_half(), left_half()])).save(tmp_path / "mask.png")
    with pytest.raises(SkyError, match="Paint in white"):
        CloudMask.read(tmp_path / "mask.png")


def test_a_latlong_mask_puts_cloud_in_the_east(tmp_path):
    Image.fromarray(left_half()[:8]).save(tmp_path / "mask.png")
    dome = Stereographic(32)
    values, east = CloudMask.read(tmp_path / "mask.png").on(dome), dome.directions()[..., 0]
    assert values[dome.covered()] == pytest.approx(1.0 * (east[dome.covered()] > 0), abs=1e-3)
