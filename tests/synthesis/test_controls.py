"""Presets, the weather's options, and the sheet."""

import numpy as np
import pytest
from PIL import Image

from skymodel import CloudMask, Controls, Generator
from skymodel.cli.generate import KINDS
from skymodel.presets import PRESETS
from skyprep import CLOUD_KINDS, Direction, SkyError, Stereographic, read_sky

TINY = ["--size", "16"]


def record_of(path):
    return read_sky(path).metadata.provenance["generate"]


def test_the_help_names_the_engines_kinds():
    assert tuple(KINDS.split(", ")) == CLOUD_KINDS


@pytest.mark.parametrize("typed", ["Golden Hour", "golden_hour", "GOLDENHOUR", " golden-hour sky"])
def test_a_preset_is_found_as_people_type_it(typed):
    assert Controls(preset=typed) == Controls(preset="golden-hour")


@pytest.mark.parametrize(
    "clouds",
    [
        "storm:0.4,cirrus",
        " Cumulonimbus : 40%, Cirrus",
        {"storm": 0.4, "cirrus": None},
        [("storm", 0.4), "cirrus"],
    ],
)
def test_layers_are_read_however_they_are_given(clouds):
    assert Controls(clouds=clouds).weather().clouds == (("storm", 0.4), ("cirrus", None))


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("given", [{}, {"cloud_cover": 0.7}, {"clouds": "stratus:0.7"}])
def test_a_preset_has_its_cover_unless_another_is_given(name, given):
    _, cover = Generator().conditions(Controls(preset=name, **given))
    assert cover == pytest.approx(0.7 if given else PRESETS[name].total_cover, abs=0.06)


def test_each_option_overrides_its_part_of_a_preset_and_no_other():
    sun, golden = Direction(10, 20), PRESETS["golden-hour"]
    assert Controls(preset="golden-hour").sun_direction() == Direction(*golden.sun)
    controls = Controls(preset="golden-hour", sun=sun, open_sun=False)
    weather = controls.weather()
    assert (controls.sun_direction(), weather.open_sun) == (sun, False)
    assert (weather.clouds, weather.haze) == (golden.clouds, golden.haze)
    assert Controls(preset="golden-hour", haze=0).weather().haze == 0
    assert Controls(preset="overcast", clouds="stratus").weather().cover == 1
    assert Controls(preset="clear", clouds="cirrus").weather().cover is None
    mask = CloudMask(np.ones((8, 8), np.float32), Stereographic(8))
    assert Controls(preset="storm", cloud_mask=mask).weather().cover is None
    with pytest.raises(SkyError, match="Leave out its cover"):
        Controls(clouds="storm:0.5", cloud_mask=mask)


def test_numpys_numbers_serve_as_controls():
    controls = Controls(seed=np.int64(3), haze=np.float32(0.25), cloud_cover=np.float32(0))
    record = Generator().render(controls).metadata.provenance["generate"]
    assert (record["seed"], record["haze"]) == (3, 0.25)


def test_the_file_records_the_weather_that_was_asked_for(generate):
    weather = ["--clouds", "cirrus:0.2", "--haze", "0.3", "--wind", "270,8", "--open-sun"]
    assert not generate("s.exr", "--preset", "Sunset", *weather, *TINY).exit_code
    record = record_of("s.exr")
    assert (record["model"], record["preset"], record["open_sun"]) == ("engine", "sunset", True)
    assert (record["clouds"], record["haze"], record["wind"]) == ([["cirrus", 0.2]], 0.3, [270, 8])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--preset", "noonish"], "Choose from clear, fair"),
        (["--clouds", "fluffy"], "Choose from cumulus"),
        (["--clouds", ""], "Choose from cumulus"),
        (["--clouds", "cumulus:lots"], "such as cumulus:0.3"),
        (["--clouds", "cumulus:30"], "cover"),
        (["--clouds", "cumulus,cirrus,stratus,storm"], "0 to 3"),
        (["--haze", "-1"], "haze"),
        (["--haze", "nan"], "haze"),
        (["--wind", "west"], "such as 270,8"),
        (["--wind", "270,-3"], "wind"),
        (["--wind", "nan,3"], "wind"),
    ],
)
def test_bad_weather_is_wrong_usage(generate, tmp_path, words, cause):
    result = generate("s.exr", *words)
    assert (result.exit_code, cause in result.output.splitlines()[-1]) == (2, True), result.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name the OUT.exr"),
        (["--sheet", "s.png", "--preview", "p.png"], "name the OUT.exr"),
        (["--sheet", "s.jpg"], "must end in .png"),
        (["--sheet", "s.png", "--count", "500"], "up to 120"),
        (["s.exr", "--sheet", "s.png", "--preview", "./s.png"], "two outputs"),
    ],
)
def test_a_bad_sheet_is_refused_before_any_work(generate, tmp_path, words, cause):
    result = generate(*words)
    assert result.exit_code and cause in result.output
    assert not list(tmp_path.iterdir())


def test_a_sheet_needs_no_exr_and_shows_each_seed_as_it_is_alone(generate, tmp_path):
    generate("--sheet", "two.png", "--preset", "clear", "--seed", "4", "--count", "2")
    assert [path.name for path in tmp_path.iterdir()] == ["two.png"]
    generate(
        "s.exr", "--sheet", "one.png", "--preset", "clear", "--seed", "5", "--count", "1", *TINY
    )
    two, one = (np.asarray(Image.open(name)) for name in ("two.png", "one.png"))
    assert np.array_equal(two[:, -one.shape[1] :], one)
    assert not np.array_equal(two[:, : one.shape[1]], one)


def test_the_sheets_first_view_faces_a_setting_sun_and_is_upright(generate):
    generate("--sheet", "s.png", "--sun", "77,4", "--cloud-cover", "0", "--count", "1")
    page = np.asarray(Image.open("s.png"), float).sum(-1)[:176]
    towards, away = page[:, :264], page[:, 266:530]
    assert towards.mean() > away.mean()
    # 20° left of the axis and 17° below it, at a focal length of 176 px.
    row, column = np.argwhere(towards >= towards.max() - 3).mean(0)
    assert (column, row) == pytest.approx((132 - 66, 88 + 53), abs=8)


def test_a_blue_hour_preview_is_blue_and_well_exposed(generate):
    generate("s.exr", "--preset", "blue-hour", "--size", "64", "--preview", "p.png")
    red, green, blue = np.median(np.asarray(Image.open("p.png"))[:12].reshape(-1, 3), axis=0)
    assert red < green < blue and 100 < blue < 230
