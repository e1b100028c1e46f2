"""What a sky is known by: its origin, which is its RAW frames or the pixels that it came with."""

import hashlib
import os
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from pathlib import Path

import numpy as np

from skyprep.batch.jobs import sample_digest
from skyprep.geometry.projections import LatLong
from skyprep.metadata import Metadata
from skyprep.provenance import Forerunner, Merged
from skyprep.radiance_map import Sky

Origin = tuple[str, ...]
_FRAME, _PIXELS = "raw:", "pixels:"
_DIGITS = 24


def frame_origin(path: Path, captured_at: datetime | None) -> str:
    """Identify a RAW frame under any name. Its noise makes a sample as telling as the whole."""
    text = f"{sample_digest(path)} {clock_time(captured_at)}"
    return _FRAME + hashlib.sha256(text.encode()).hexdigest()[:_DIGITS]


def origin_of(sky: Sky) -> Origin:
    """Return a sky's recorded origin, or else identify its pixels above the horizon."""
    if sky.metadata.origin:
        return sky.metadata.origin
    rows = len(sky.pixels) // 2 if isinstance(sky.projection, LatLong) else None
    digest = hashlib.sha256(np.ascontiguousarray(sky.pixels[:rows]).data)
    return (_PIXELS + digest.hexdigest()[:_DIGITS],)


def frames_of(origin: Origin) -> frozenset[str]:
    return frozenset(part for part in origin if part.startswith(_FRAME))


def clock_time(time: datetime | None) -> str | None:
    """Return what the clock showed, which giving its zone later does not change."""
    return time.replace(tzinfo=None).isoformat() if time else None


def forerunners(metadata: Metadata) -> list[Forerunner]:
    """Return the name and clock time of each merge without origin that this one stands for."""
    return [(printable(name), time) for name, time in metadata.record(Merged).supersedes]


def printable(name: str) -> str:
    """Return a file's name as an EXR's provenance holds it."""
    return name.encode(errors="replace").decode()


def numbered(name: str) -> Iterator[str]:
    """Yield NAME, NAME-2, NAME-3 and so on."""
    return (f"{name}-{number}" if number > 1 else name for number in count(1))


def file_digest(path: Path) -> str:
    """Return the SHA-256 by which version 0.1.0 knew a pyramid's source."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def real_path(path: Path) -> Path:
    """Resolve the folders, but not a link that the file itself is."""
    return path.parent.resolve() / path.name


def path_from(folder: Path, path: Path) -> str:
    """Return the way from a resolved folder to a file, which holds when both move together."""
    path = real_path(path)
    same_drive = path.anchor == folder.anchor
    return Path(os.path.relpath(path, folder) if same_drive else path).as_posix()
