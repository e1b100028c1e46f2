"""A filter, declared or not, never gives a sky that is stops off."""

from datetime import UTC, timedelta

import pytest

from skyprep.camera.file import Camera, Filter
from skyprep.capture.merge import merge_folder
from skyprep.formats.read import read_sky
from skyprep.metadata import Site
from skyprep.simulate.dng import write_bracket
from skyprep.simulate.sensor import Shot
from tests.capture.support import NOON, record, scene

SKY = scene(sun=0, shape=(64, 80))
SAME = (2**-15, 2**-12, 2**-9)
"""Shutter times at f/8. The sky fills a sixth of the last, and is black behind the filter."""
LONGER = (2**-12, 2**-9, 2**-6)


def photograph(folder, bursts, captures=2, pause=0, interval=120):
    """Write captures of bursts, each given as its shutter times and its filter's transmission."""
    files = []
    for capture in range(captures):
        frames, seconds = [], capture * interval
        for times, passed in bursts:
            for shutter in times:
                time = NOON + timedelta(seconds=seconds)
                frames.append(Shot(shutter=shutter, time=time, transmission=(passed,) * 3))
                seconds += 1
            seconds += pause
        files.append(write_bracket(folder / "raw", SKY, frames, first=1 + 20 * capture))
    return files


def merge(folder, frames=(), passed=0.001):
    """Return the lengths of the merged brackets and the failures, having checked every sky."""
    camera = Camera(filter=None if frames == () else Filter(transmission=passed, frames=frames))
    report = merge_folder(folder / "raw", folder / "hdr", camera=camera)
    skies = [read_sky(path) for path in sorted(folder.glob("hdr/*.exr"))]
    for sky in skies:
        assert sky.pixels[..., 1].mean() == pytest.approx(SKY[..., 1].mean(), rel=0.03)
    return [len(record(sky)["files"]) for sky in skies], report.failures


DECLARED = {
    "first": ([(SAME, 0.001), (SAME, 1)], (1, 2, 3)),
    "last": ([(SAME, 1), (SAME, 0.001)], (4, 5, 6)),
    "on two of the times": ([(SAME[:2], 0.001), (SAME, 1)], (1, 2)),
    "on overlapping times": ([(LONGER, 0.001), (SAME, 1)], (1, 2, 3)),
    "last, on one more time": ([(SAME[1:], 1), (SAME, 0.001)], (3, 4, 5)),
    "before a chain": ([(SAME, 0.001), (SAME, 1), (LONGER, 1)], (1, 2, 3)),
    "after a chain": ([(SAME, 1), (LONGER, 1), (SAME, 0.001)], (7, 8, 9)),
}


@pytest.mark.parametrize(("bursts", "frames"), DECLARED.values(), ids=DECLARED)
@pytest.mark.parametrize(("captures", "pause"), [(1, 0), (1, 20), (3, 8)])
def test_frames_with_and_without_a_declared_filter_are_one_bracket(
    tmp_path, bursts, frames, captures, pause
):
    files = photograph(tmp_path, bursts, captures, pause)
    assert merge(tmp_path, frames) == ([len(files[0])] * captures, [])


@pytest.mark.parametrize("place", ["first", "last"])
@pytest.mark.parametrize(("pause", "interval"), [(0, 6), (57, 120), (100, 120), (240, 900)])
def test_the_pause_for_the_filter_may_be_as_long_as_that_between_captures(
    tmp_path, place, pause, interval
):
    bursts, frames = DECLARED[place]
    photograph(tmp_path, bursts, 4, pause, interval)
    assert merge(tmp_path, frames) == ([6] * 4, [])


def test_a_time_lapse_whose_every_frame_is_listed_as_filtered_stays_split(tmp_path):
    photograph(tmp_path, [((2**-5, 2**-2, 2), 0.001)], 4, interval=30)
    assert merge(tmp_path, (1, 2, 3)) == ([3] * 4, [])


@pytest.mark.parametrize("place", ["first", "last"])
@pytest.mark.parametrize("lost", [[0], [2], [3], [5], [0, 1, 2], [3, 4, 5]])
@pytest.mark.parametrize("captures", [1, 3])
def test_a_bracket_that_lost_frames_is_right_or_refused(tmp_path, place, lost, captures):
    bursts, frames = DECLARED[place]
    files = photograph(tmp_path, bursts, captures, pause=10)
    for frame in lost:
        files[0][frame].unlink()
    lengths, failures = merge(tmp_path, frames)
    assert lengths.count(6) == captures - 1
    assert len(lengths) + len(failures) == captures


@pytest.mark.parametrize("name", DECLARED)
@pytest.mark.parametrize(("captures", "pause"), [(1, 0), (2, 0), (2, 40)])
def test_an_undeclared_filter_is_refused(tmp_path, name, captures, pause):
    photograph(tmp_path, DECLARED[name][0], captures, pause, interval=300)
    _, failures = merge(tmp_path)
    assert len(failures) >= captures and all("[filter]" in line for line in failures)


@pytest.mark.parametrize(("frames", "passed"), [((4, 5, 6), 0.001), ((1, 2, 3), 0.1)])
def test_a_wrongly_declared_filter_is_refused(tmp_path, frames, passed):
    photograph(tmp_path, [(LONGER, 0.001), (SAME, 1)])
    assert merge(tmp_path, frames, passed)[1]


def test_a_declared_filter_that_was_left_off_is_refused(tmp_path):
    photograph(tmp_path, [(SAME, 1)], 1)
    assert "brighter than any sky" in merge(tmp_path, None)[1][0]


def test_a_fading_dusk_is_not_taken_for_a_filter(tmp_path):
    for k in range(3):
        frames = [Shot(shutter=t, time=NOON + timedelta(minutes=8 * k)) for t in (1 / 64, 1 / 8, 1)]
        write_bracket(tmp_path, SKY * 0.002 / 6**k, frames, first=1 + 3 * k)
    assert merge_folder(tmp_path, tmp_path / "hdr", camera=Camera()).exit_code == 0


@pytest.mark.parametrize(
    ("hours", "level", "passed", "merges"),
    [
        pytest.param(6.1, 0.02, 1, False, id="unfiltered at sunset"),
        pytest.param(6.1, 0.02, 1 / 32, True, id="filtered at sunset"),
        pytest.param(12, 1, 1 / 32, True, id="filtered by day, on a clock 12 hours off"),
    ],
)
def test_the_hour_tells_whether_a_lone_half_had_the_filter(tmp_path, hours, level, passed, merges):
    """On the equator the sun sets at 18:05, and leaves a sky of about 100 cd/m²."""
    times = [each / level / passed for each in SAME]
    start = NOON + timedelta(hours=hours)
    frames = [Shot(shutter=time, time=start, transmission=(passed,) * 3) for time in times]
    write_bracket(tmp_path / "raw", SKY * level, frames)
    camera = Camera(filter=Filter(transmission=1 / 32, frames=(1, 2, 3)))
    report = merge_folder(
        tmp_path / "raw", tmp_path / "hdr", camera=camera, site=Site(0, 0), utc_offset=UTC
    )
    assert len(report.done) == merges
    assert merges or "brighter than any sky at 2026-06-21 18:06" in report.failures[0]
