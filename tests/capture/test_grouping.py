from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyprep.capture.exif import Exif
from skyprep.capture.grouping import Capture, group_brackets
from tests.capture.support import NOON

RISING = (1 / 4000, 1 / 500, 1 / 60, 1 / 8, 1)
CENTRED = (1 / 250, 1 / 1000, 1 / 60)


def session(patterns, gap=0.3, pause=60.0, name=lambda bracket, n: f"IMG_{n + 1:04}.CR2"):
    """Return brackets as a camera that counts whole seconds would stamp them."""
    clock, numbers, brackets = 0.0, count(), []
    for index, pattern in enumerate(patterns):
        brackets.append([])
        for shutter in pattern:
            exif = Exif(shutter, 8, 100, NOON + timedelta(seconds=int(clock)))
            brackets[-1].append(Capture(Path(name(index, next(numbers))), exif))
            clock += shutter + gap
        clock += pause
    return brackets


def regrouped(brackets, **options):
    return group_brackets([capture for bracket in brackets for capture in bracket][::-1], **options)


CASES = {
    "an exposure outlasts the pause": session([(1 / 4, 2, 30, 15)] * 4, pause=5),
    "and the last one does": session([(1 / 4, 2, 30)] * 4, pause=5),
    "0, -2, +2": session([CENTRED] * 3),
    "0, -2, +2 alone": session([CENTRED]),
    "a repeated exposure": session([(1 / 250, 1 / 250, 1 / 1000, 1 / 60)] * 3),
    "a repeated exposure alone": session([(1 / 250, 1 / 1000, 1 / 60, 1 / 250)]),
    "a repeated exposure and no pause": session(
        [(1 / 250, 1 / 1000, 1 / 250, 1 / 60)] * 5, pause=0
    ),
    "one second for all": session([CENTRED], gap=0),
    "one second for several brackets": session([CENTRED] * 4, gap=0, pause=0),
    "a slow, tethered camera": session([CENTRED] * 4, gap=6, pause=40),
    "shifted shutter times": session([CENTRED, [2 * t for t in CENTRED]], pause=8),
    "drifting automatic exposure": session(
        [[t * 2 ** (k / 3) for t in CENTRED] for k in range(12)], pause=0
    ),
    "two frames": session([(1 / 4000, 1 / 60)] * 5, pause=10),
    "single frames": session([(1 / 60,)] * 6, pause=2),
    "single frames, exposed automatically": session([(2**-k,) for k in range(6)]),
    "the counter rolls over": session(
        [CENTRED] * 3, gap=0, name=lambda _, n: f"IMG_{(n + 9994) % 9999 + 1:04}.CR2"
    ),
    "card folders": session(
        [RISING] * 3,
        name=lambda _, n: f"{100 + n // 7}CANON/IMG_{n % 7:04}.{('CR2', 'cr2')[n % 2]}",
    ),
    "one folder per bracket": session(
        [CENTRED, RISING, CENTRED], gap=0, pause=0, name=lambda b, n: f"take {b}/{9 * b + n}.dng"
    ),
    "names without leading zeros": session([RISING] * 3, gap=0, name=lambda _, n: f"{n}.dng"),
}


@pytest.mark.parametrize("brackets", CASES.values(), ids=CASES)
def test_frames_fall_into_their_brackets(brackets):
    assert regrouped(brackets) == brackets


@given(
    pattern=st.sampled_from([RISING, RISING[::-1], CENTRED]),
    timing=st.sampled_from([(0.3, 60), (0.3, 4), (0.3, 0), (4, 8), (4, 120)]),
    where=st.tuples(st.integers(1, 9), st.integers(0, 2)),
)
def test_a_missing_frame_shortens_only_its_own_bracket(pattern, timing, where):
    brackets = session([pattern] * 10, *timing)
    del brackets[where[0]][where[1]]
    assert regrouped(brackets) == brackets


@pytest.mark.parametrize("frame", range(5))
@pytest.mark.parametrize("pause", [3, 60])
def test_the_first_bracket_may_be_the_short_one(frame, pause):
    brackets = session([RISING] * 10, pause=pause)
    del brackets[0][frame]
    assert regrouped(brackets) == brackets


def test_a_stall_inside_a_bracket_does_not_split_it():
    halves = session([RISING[:3], RISING[3:]], pause=8)
    assert regrouped(halves) == [halves[0] + halves[1]]


def test_given_shutter_times_set_the_length_of_untagged_brackets():
    frames = [Capture(Path(f"{n}.dng"), Exif()) for n in range(6)]
    assert group_brackets(frames, shutter=(1, 2, 4)) == [frames[:3], frames[3:]]


def test_fifty_thousand_frames_without_a_pause_are_grouped():
    brackets = session([RISING] * 10_000, pause=0)
    assert regrouped(brackets) == brackets
