"""What a dome records of its source, and whether a new dome is another version of it."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from skyprep.batch.jobs import sample_digest
from skyprep.errors import SkyError
from skyprep.formats.read import read_sky
from skyprep.geometry.projections import LatLong
from skyprep.identity.edits import Look, Version, is_edit
from skyprep.identity.likeness import Signature
from skyprep.identity.origin import (
    Origin,
    clock_time,
    file_digest,
    forerunners,
    frames_of,
    origin_of,
    path_from,
    printable,
)
from skyprep.image import reproject
from skyprep.metadata import Metadata
from skyprep.provenance import Forerunner, Merged, Reprojected
from skyprep.radiance_map import Sky

_COMPARED_FROM = LatLong(256)


def source_record(path: Path, metadata: Metadata, output: Path) -> Reprojected:
    way = path_from(output.parent.resolve(), path)
    return Reprojected(
        source=path.name,
        source_path=quote(os.fsencode(way)),  # JSON cannot hold a name that is not UTF-8
        source_time=metadata.captured_at.isoformat() if metadata.captured_at else None,
        source_modified=modified(path, metadata),
        source_sample=sample_digest(path),
    )


def made_from(dome: Path, metadata: Metadata) -> Path | None:
    """Return the file that a dome was made from, where it records that."""
    way = metadata.record(Reprojected).source_path
    if way is None:
        return None
    return Path(os.path.normpath(dome.parent.resolve() / os.fsdecode(unquote_to_bytes(way))))


def modified(path: Path, metadata: Metadata) -> int:
    """Return when the file that a sky came from was written, in nanoseconds."""
    return metadata.record(Reprojected).source_modified or path.stat().st_mtime_ns


def source_time(metadata: Metadata) -> str | None:
    """Return the clock time of a dome's source, before any correction."""
    time = metadata.record(Reprojected).source_time
    return clock_time(datetime.fromisoformat(time)) if time else None


def is_version_of(path: Path, old: Metadata, dome: Sky) -> bool:
    """Whether the file is a dome of the same sky, or of the same source before it was edited."""
    new = dome.metadata
    before, now = old.record(Reprojected), new.record(Reprojected)
    if not old.went_through(Reprojected):
        return False
    marks = [(r.source_path, r.source_modified, r.source_sample) for r in (before, now)]
    if marks[0] == marks[1] or is_forerunner(old, set(forerunners(new))):
        return True  # the same file read in another way, or the merge that it stands for
    # Version 0.1.0 recorded no origin, and of the source only its name.
    first, second = (
        Version(
            each.origin, source_time(each), r.source_path if old.origin else printable(r.source)
        )
        for each, r in ((old, before), (new, now))
    )
    return is_edit(first, second, lambda: _looks(path, old, dome))


def _looks(path: Path, old: Metadata, dome: Sky) -> list[Look]:
    new = dome.metadata
    if not old.origin and old.went_through(Merged) and old.record(Merged) == new.record(Merged):
        return []  # the same merge, perhaps through a lens that has been calibrated since
    try:
        pair = read_sky(path), dome
    except SkyError:
        return []  # nothing is left of it
    # An edit shows only between equals: a coarser grid blurs more.
    grid = max((sky.grid for sky in pair), key=lambda grid: grid.pixel_angle)
    coarse = grid.pixel_angle > _COMPARED_FROM.pixel_angle
    return [
        Look(Signature.of(reproject(sky, grid) if coarse else sky), sky.grid.width, _disc(sky))
        for sky in pair
    ]


def _disc(sky: Sky) -> float | None:
    found = sky.metadata.findings
    return found.sun_direction.elevation if found and found.sun_source == "disc" else None


def lineage(path: Path, old: Metadata, origin: Origin) -> list[str]:
    """Return the digests by which a pyramid may know the dome that a new version replaces."""
    known = list(old.record(Reprojected).replaces)
    if old.origin:
        return known if old.origin == origin or frames_of(old.origin) else [*known, *old.origin]
    with suppress(SkyError):
        known += origin_of(read_sky(path))
    return [*known, file_digest(path)]


def is_forerunner(old: Metadata, known: set[Forerunner]) -> bool:
    stem = Path(old.record(Reprojected).source).stem
    return not frames_of(old.origin) and (stem, source_time(old)) in known
