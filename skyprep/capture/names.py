"""Naming merged files, so that no capture ever takes the place of another."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from skyprep.capture.grouping import Bracket
from skyprep.errors import SkyError
from skyprep.formats.read import read_header


def usual_name(bracket: Bracket, source: Path) -> str:
    """Return the path of a bracket's first frame below `source`, as one word."""
    root = source if source.is_dir() else source.parent
    return "_".join(bracket[0].path.relative_to(root).with_suffix("").parts)


def output_names(brackets: Sequence[Bracket], source: Path, destination: Path) -> Iterator[str]:
    """Yield each bracket's usual name, or NAME-2, NAME-3 and so on where that is taken.

    A formatted card counts from 1 again, and the skies merged from it before are all that is left
    of them. Names also stay apart where file systems ignore case.
    """
    taken: set[str] = set()
    for bracket in brackets:
        base = usual_name(bracket, source)
        names = (f"{base}-{copy}" if copy > 1 else base for copy in count(1))
        name = next(
            name
            for name in names
            if name.casefold() not in taken and _is_free(destination / f"{name}.exr", bracket)
        )
        taken.add(name.casefold())
        yield name


def _is_free(output: Path, bracket: Bracket) -> bool:
    """Whether there is no whole image at `output`, or only an earlier merge of this bracket."""
    try:
        metadata = read_header(output).metadata
    except (SkyError, OSError):
        return True
    if "merge" not in metadata.provenance or "reproject" in metadata.provenance:
        return False
    times = (metadata.captured_at, *(capture.exif.captured_at for capture in bracket))
    merged, *frames = (time and time.replace(tzinfo=None) for time in times)
    return merged in frames
