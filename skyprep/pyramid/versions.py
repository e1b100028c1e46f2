"""Whether a new sky is another version of a stored one, or a different sky."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path, PurePosixPath

from skyprep.identity.dome_source import source_time
from skyprep.identity.edits import Version, agree, is_edit
from skyprep.identity.origin import Origin, clock_time, forerunners, frames_of
from skyprep.identity.superseding import superseded, was_regrouped
from skyprep.metadata import may_be_one_capture
from skyprep.pyramid.catalogue import Entry
from skyprep.pyramid.listing import Listing, stem_of
from skyprep.pyramid.lookalikes import look_of
from skyprep.pyramid.sources import SourceFile

# In stops. Another size of a sky lies this close to it, and a turn by a few degrees does not.
_SAME_VIEW = 0.1


def earlier_versions(listed: Listing, file: SourceFile, new: Entry, home: Path) -> Iterator[Entry]:
    """Yield the stored skies that `new` is another version of, the surest first."""
    for old in listed.find("source", new.source):
        if set(file.lineage) & set(old.origin) or _is_edit(old, new):
            yield old
    for old in listed.find("origin", *new.origin):
        # A capture's dome may move, and look different once its lens is calibrated.
        merged = bool(frames_of(old.origin))
        moved = merged and not (home / old.source).exists()
        same_moment = agree(clock_time(old.time), clock_time(new.time))
        if (merged or same_moment) and (moved or _shows_the_same(old, new)):
            yield old
    for old in listed.find("stem", stem_of(new.source)):
        moved = not old.origin and old.time == new.time and _shows_the_same(old, new)
        if moved or _is_forerunner(old, file):
            yield old


def stale_merges(listed: Listing, files: list[SourceFile], home: Path) -> set[SourceFile | int]:
    """Return the files, and the slots of stored skies, that another merge supersedes."""
    merges: dict[SourceFile | int, tuple[Origin, int]] = {}
    stale: set[SourceFile | int] = set()
    regrouped = cache(was_regrouped)
    skies: list[tuple[SourceFile | int, SourceFile | Entry, Origin]]
    skies = [*((e.slot, e, e.origin) for e in listed), *((f, f, f.metadata.origin) for f in files)]
    for key, sky, origin in skies:
        if sky.made_from and regrouped(home / sky.made_from, origin):
            stale.add(key)
        else:
            merges[key] = origin, sky.modified
    for file in files:
        for name, _ in forerunners(file.metadata):
            stale |= {old.slot for old in listed.find("stem", name) if _is_forerunner(old, file)}
    return stale | superseded(merges)


def _is_edit(old: Entry, new: Entry) -> bool:
    """Whether `new`, which lies at the path of `old`, is that sky made anew or edited."""
    merged = frames_of(old.origin) and frames_of(new.origin)
    # A sky without origin may have been stored before its clock was corrected.
    first = Version(old.origin, clock_time(old.time) if old.origin else None, old.made_from)
    second = Version(new.origin, clock_time(new.time), new.made_from)
    return bool(merged or may_be_one_capture(old.time, new.time)) and is_edit(
        first, second, lambda: [look_of(old), look_of(new)] if old.signature else []
    )


def _shows_the_same(old: Entry, new: Entry) -> bool:
    """Whether two skies differ in little but size and exposure."""
    if not old.signature:
        return False
    return look_of(old).signature.distance(look_of(new).signature, turned=False) < _SAME_VIEW


def _is_forerunner(old: Entry, file: SourceFile) -> bool:
    """Whether a stored sky came from a merge without origin, which the file's merge superseded."""
    if frames_of(old.origin) or old.time is None:
        return False
    now, uncorrected = file.metadata.captured_at, source_time(file.metadata)
    correction = timedelta()
    if now and uncorrected:
        correction = now.replace(tzinfo=None) - datetime.fromisoformat(uncorrected)
    stem, stored = stem_of(old.source), old.time.replace(tzinfo=None)
    times = [datetime.fromisoformat(t) for n, t in forerunners(file.metadata) if t and n == stem]
    if PurePosixPath(old.source).parent == PurePosixPath(file.source).parent:
        return any(may_be_one_capture(stored, time) for time in times)
    return any(stored in (time, time + correction) for time in times)
