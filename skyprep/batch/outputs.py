"""Care for a batch's output files."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from skyprep.atomic import PARTIAL_FILES
from skyprep.batch.jobs import Job
from skyprep.errors import SkyError

_QUIET_SECONDS = 3.0


def is_up_to_date(job: Job) -> bool:
    """Whether the job's output is whole, and was made from the same inputs and settings."""
    from skyprep.formats.read import read_header

    if job.output is None or job.fingerprint is None:
        return False
    try:
        return read_header(job.output).metadata.fingerprint == job.fingerprint
    except (SkyError, OSError):
        return False


def remove_abandoned(folders: Iterable[Path]) -> None:
    """Delete the partial files of killed runs. One that still grows belongs to a live run."""
    changed = {}
    for path in (path for folder in folders for path in folder.glob(PARTIAL_FILES)):
        with suppress(OSError):
            changed[path] = path.stat().st_mtime
    if changed:
        age = time.time() - max(changed.values())
        time.sleep(min(max(_QUIET_SECONDS - age, 0), _QUIET_SECONDS))
    for path, moment in changed.items():
        with suppress(OSError):
            if path.stat().st_mtime == moment:
                path.unlink()
