"""Writing files so that they appear whole or not at all."""

import os
import platform
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skyprep.errors import SkyError

# The writer's machine, its process, and a random part.
PARTIAL_FILES = "." + "[0-9a-f]" * 8 + "-[0-9]*-" + "[0-9a-f]" * 32 + ".partial"
_MACHINE = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_ABANDONED_AFTER_SECONDS = 24 * 3600


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, and move it into place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{_MACHINE}-{os.getpid()}-{uuid.uuid4().hex}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        if error.strerror and str(error.filename or partial) == str(partial):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with suppress(OSError):  # on a read-only disk, this would hide the first error
            partial.unlink()


def check_writable(folder: Path) -> None:
    """Refuse a folder that can be neither written nor made, before the work and not after it."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise SkyError(f"{nearest}: {error.strerror}. Write somewhere else.") from error


def remove_abandoned(folder: Path) -> None:
    """Delete the partial files of killed runs. Another machine's get a day to be finished."""
    for path in folder.glob(PARTIAL_FILES):
        import psutil  # seldom needed

        with suppress(OSError, ValueError):
            machine, process, _ = path.name[1:].split("-")
            dead = machine == _MACHINE and not psutil.pid_exists(int(process))
            if dead or time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                path.unlink()
