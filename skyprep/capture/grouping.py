"""Sorting captures into brackets, by their times and exposures."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from itertools import groupby, pairwise
from pathlib import Path
from statistics import mean

from skyprep.capture.exif import Exif

BURST_GAP = 2.5
"""Seconds between one frame's end and the next one's start, with clocks that count whole ones."""
LONGEST_GAP = 30.0
"""Seconds after which a bracket is over, whatever follows."""
SAME_EXPOSURE = 0.15
"""Stops."""
LONGEST_BRACKET = 32
_COUNTER_LIMIT = 10_000


@dataclass(frozen=True)
class Capture:
    path: Path
    exif: Exif

    @property
    def start(self) -> float:
        """Seconds on the camera's own clock, so that this computer's zone plays no part."""
        time = self.exif.captured_at
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else 0.0

    @property
    def stops(self) -> float:
        exif = self.exif
        return math.log2((exif.shutter or 1) * (exif.iso or 100) / (exif.f_number or 8) ** 2)

    @property
    def counter(self) -> int:
        numbers = re.findall(r"[0-9]+", self.path.stem)
        return int(numbers[-1]) if numbers else 0


Bracket = list[Capture]


def group_brackets(
    captures: Iterable[Capture], shutter: Sequence[float] | None = None
) -> list[Bracket]:
    """Return brackets, each in the order taken. Time is linear but for sorting.

    A pause ends a bracket, and so does the return of its pattern of exposures. With `shutter`,
    the times of one bracket's frames, every bracket has that many.
    """
    brackets: list[Bracket] = []
    for session in _sessions(captures):
        if shutter is None:
            runs = _split_at_pauses(session, _longest_gap_within(session))
            brackets += _rejoined(part for run in runs for part in _split_by_pattern(run))
            continue
        for run in _split_at_pauses(session, _typical_gap(session) * 2 + BURST_GAP + max(shutter)):
            brackets += [run[at : at + len(shutter)] for at in range(0, len(run), len(shutter))]
    return brackets


def _sessions(captures: Iterable[Capture]) -> Iterator[list[Capture]]:
    """Yield each camera's folders in time order, joined where a card went on in the next one."""
    cameras: dict[tuple[str, str], dict[Path, list[Capture]]] = defaultdict(dict)
    for capture in captures:
        kind = capture.exif.camera or "", capture.path.suffix.lower()
        cameras[kind].setdefault(capture.path.parent, []).append(capture)
    for _, folders in sorted(cameras.items()):
        ordered = [_in_order(folder) for folder in folders.values()]
        first, *rest = sorted(ordered, key=lambda f: (f[0].start, _natural(str(f[0].path.parent))))
        session = first
        for folder in rest:
            if not _continues(session[-1], folder[0]):
                yield session
                session = []
            session += folder
        yield session


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", name)]


def _in_order(folder: list[Capture]) -> list[Capture]:
    ordered: list[Capture] = []
    folder = sorted(folder, key=lambda capture: (capture.start, _natural(capture.path.name)))
    for _, group in groupby(folder, key=lambda capture: capture.start):
        tied = list(group)
        if len(tied) > 1:  # Where the counter rolled over, its high numbers came first.
            jumps = [b.counter - a.counter > _COUNTER_LIMIT / 2 for a, b in pairwise(tied)]
            at = jumps.index(True) + 1 if any(jumps) else 0
            tied = tied[at:] + tied[:at]
        ordered += tied
    return ordered


def _continues(last: Capture, first: Capture) -> bool:
    on_a_card = all(re.fullmatch(r"[0-9]{3}\w{5}", c.path.parent.name) for c in (last, first))
    rolled_over = str(last.counter).endswith("999") and first.counter <= 1
    counted_on = first.counter == last.counter + 1
    return first.start >= last.start and (on_a_card or rolled_over or counted_on)


def _gap(before: Capture, after: Capture) -> float:
    return max(0, after.start - before.start - (before.exif.shutter or 0))


def _typical_gap(session: list[Capture]) -> float:
    """Most gaps lie inside brackets, and at least half do where a bracket has two frames."""
    gaps = sorted(_gap(a, b) for a, b in pairwise(session))
    return gaps[len(gaps) * 2 // 5] if gaps else 0


def _longest_gap_within(session: list[Capture]) -> float:
    """Allow for slow, tethered cameras, unless this is a time-lapse of single frames."""
    changes = [abs(a.stops - b.stops) > SAME_EXPOSURE for a, b in pairwise(session)]
    if not changes or mean(changes) < 0.5 or (typical := _typical_gap(session)) > LONGEST_GAP:
        return BURST_GAP
    return min(2 * typical + BURST_GAP, LONGEST_GAP)


def _split_at_pauses(session: list[Capture], pause: float) -> list[Bracket]:
    runs = [[session[0]]]
    for before, after in pairwise(session):
        if _gap(before, after) > pause:
            runs.append([])
        runs[-1].append(after)
    return runs


def _split_by_pattern(run: list[Capture]) -> list[Bracket]:
    """Split frames taken without a clear pause."""
    stops = [capture.stops for capture in run]
    if max(stops) - min(stops) < SAME_EXPOSURE:
        one_moment = run[0].exif.captured_at and run[-1].start - run[0].start < 1
        return [run] if one_moment and len(run) <= LONGEST_BRACKET else [[c] for c in run]
    period, tolerance = _period(stops)
    if period is None and len(run) <= LONGEST_BRACKET:
        return [run]
    opening = _opening(run, stops, period, tolerance) if period else math.inf
    # A second frame at the opening exposure may belong to the pattern itself.
    unique = period is not None and _has_no_repeats(stops, period, tolerance)
    brackets: list[Bracket] = [[]]
    seen: list[float] = []
    for capture, value in zip(run, stops, strict=True):
        if period:
            opens = len(seen) == period or (unique and abs(value - opening) < tolerance)
        else:
            opens = any(abs(value - other) < SAME_EXPOSURE for other in seen)
        if seen and opens:
            brackets.append([])
            seen = []
        if not seen and abs(value - opening) < tolerance:
            opening = value  # Automatic exposure drifts through the day.
        brackets[-1].append(capture)
        seen.append(value)
    return brackets


def _period(stops: list[float]) -> tuple[int | None, float]:
    """Return after how many frames the exposures repeat, and the stops within which they do."""
    steps = sorted(step for a, b in pairwise(stops) if (step := abs(a - b)) > SAME_EXPOSURE)
    tolerance = 0.55 * steps[0] if steps else SAME_EXPOSURE
    periods = range(2, min(len(stops) - 2, LONGEST_BRACKET) + 1)
    scores = {
        period: mean(abs(a - b) < tolerance for a, b in zip(stops, stops[period:], strict=False))
        for period in periods
    }
    best = max(scores.values(), default=0)
    if best < 0.5:
        return _period_of_returns(stops, tolerance), tolerance
    return next(period for period, score in scores.items() if score >= 0.75 * best), tolerance


def _period_of_returns(stops: list[float], tolerance: float) -> int | None:
    """In a few brackets with frames missing, go by the longest stretch without a repeat."""
    lengths, seen = [], [stops[0]]
    for before, value in pairwise(stops):
        if abs(value - before) > tolerance and any(abs(value - s) < tolerance for s in seen):
            lengths.append(len(seen))
            seen = []
        seen.append(value)
        del seen[:-LONGEST_BRACKET]
    lengths.append(len(seen))
    return max(lengths) if sum(length > 1 for length in lengths) > 1 else None


def _opening(run: list[Capture], stops: list[float], period: int, tolerance: float) -> float:
    """Return the exposure with which brackets begin: the first, or the one after longer gaps."""
    gaps = [_gap(a, b) for a, b in pairwise(run)]

    def gap_before(value: float) -> float:
        before = [g for g, s in zip(gaps, stops[1:], strict=True) if abs(s - value) < tolerance]
        return mean(before or [0])

    after_a_pause = max(stops[:period], key=gap_before)
    return after_a_pause if gap_before(after_a_pause) > gap_before(stops[0]) + 1 else stops[0]


def _has_no_repeats(stops: list[float], period: int, tolerance: float) -> bool:
    """Whether exposures are unique within the pattern, judging by the first brackets."""
    windows = [
        sorted(stops[at : at + period]) for at in range(min(3 * period, len(stops) - period))
    ]
    return any(all(b - a >= tolerance for a, b in pairwise(window)) for window in windows)


def _rejoined(parts: Iterable[Bracket]) -> list[Bracket]:
    """Join parts whose exposures extend each other, as after a full buffer or a new filter."""
    brackets: list[Bracket] = []
    for part in parts:
        if brackets and _extends(brackets[-1], part):
            brackets[-1] += part
        else:
            brackets.append(part)
    return brackets


def _extends(bracket: Bracket, part: Bracket) -> bool:
    # Long-exposure noise reduction adds a dark frame as long as the last one.
    if _gap(bracket[-1], part[0]) > LONGEST_GAP / 2 + (bracket[-1].exif.shutter or 0):
        return False
    stops = [capture.stops for capture in bracket]
    return all(not min(stops) - 0.9 < capture.stops < max(stops) + 0.9 for capture in part)
