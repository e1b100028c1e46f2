"""Jobs, their results, and the fingerprints by which finished ones are recognised."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Result:
    notes: tuple[str, ...] = ()
    """What the user should know, such as an assumption or a repair."""
    skipped: bool = False
    value: Any = None
    """Handed to the batch's `collect`."""


@dataclass(frozen=True)
class Job:
    """One piece of work. On a cluster it may run twice, and in another folder."""

    name: str
    work: Callable[[], Result]
    """A `functools.partial` of a module's function, with absolute paths. Raises SkyError."""
    output: Path | None = None
    """The EXR file that `work` writes, with `fingerprint` in its metadata."""
    fingerprint: str | None = None
    memory: int = 0
    """Roughly the bytes it needs, so that large jobs do not all run at once."""


def fingerprint(inputs: Iterable[Path], settings: object = None) -> str:
    """Identify files, by name, size and time of change, and settings, by their JSON or repr."""
    files = [(path.name, *_stamp(path)) for path in inputs]
    text = json.dumps([_version(), files, settings], sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:  # the job that reads it will say so
        return ()
    return status.st_size, status.st_mtime_ns


@cache
def _version() -> str:
    return version("skydome")
