"""Whether a new sky is an earlier one, made anew or edited. Domes and pyramids both ask this."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from skyprep.identity.likeness import Signature
from skyprep.identity.origin import Origin, frames_of

# How far a disc's elevation moves between copies: the first, and the second of a dome's pixel.
_SUN_SLACK_DEG, _SUN_SLACK_PIXELS = 0.375, 0.25


class Version(NamedTuple):
    """What headers tell of a sky. An unknown time or source agrees with any."""

    origin: Origin
    clock_time: str | None
    source: str | None


class Look(NamedTuple):
    signature: Signature
    width: int
    disc_elevation: float | None

    @property
    def sun(self) -> tuple[float, float]:
        """The elevation, and how far off it may be. Two clear skies differ in little else."""
        if self.disc_elevation is None:
            return 0.0, float("inf")
        return self.disc_elevation, _SUN_SLACK_DEG + _SUN_SLACK_PIXELS * 180 / self.width


def is_edit(old: Version, new: Version, looks: Callable[[], Sequence[Look]]) -> bool:
    """`looks` gives the old and the new sky's, or none where the pixels can prove nothing."""
    if frames_of(old.origin) and frames_of(new.origin):
        return not frames_of(old.origin).isdisjoint(new.origin)
    same = agree(old.clock_time, new.clock_time), agree(old.source, new.source)
    if old.origin == new.origin:
        return any(same)
    if not (all(same) and (pair := looks())):
        return all(same)
    (before, slack), (now, more_slack) = (look.sun for look in pair)
    same_sun = abs(now - before) <= slack + more_slack
    return same_sun and pair[1].signature.may_be_edit_of(pair[0].signature)


def agree(first: str | None, second: str | None) -> bool:
    return first is None or second is None or first == second
