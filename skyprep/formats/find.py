"""Finding the sky files under a folder, and naming them."""

import os
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from skyprep.errors import SkyError
from skyprep.formats import laval

SUFFIXES = (".exr", ".hdr")


def find_skies(source: Path, *, exclude: Collection[Path] = ()) -> dict[str, Path]:
    """Return the skies in a file or folder by unique name, in order of name.

    A name is the path below `source` without its suffix, or YYYYMMDD_HHMMSS in the Laval layout.
    Hidden files and the folders in `exclude` are passed over.
    """
    if not source.exists():
        raise SkyError(f"{source}: no such file or folder. Give a sky, or a folder of them.")
    if not source.is_dir():
        return {PurePosixPath(sky_name(source.absolute())).name: source}
    skies: dict[str, Path] = {}
    # With .exr first, x.exr keeps the name x when x.hdr turns up beside it.
    for path in sorted(_walk(source, exclude), key=lambda path: (path.suffix.lower(), path)):
        name = _name_below(source, path)
        while name in skies:
            name += "_" + path.suffix[1:]
        skies[name] = path
    if not skies:
        raise SkyError(f"{source}: no .exr or .hdr files in it. Give a folder of HDR skies.")
    return dict(sorted(skies.items()))


def sky_name(path: Path) -> str:
    """Return a path without its suffix, and with the Laval layout's folders joined into a stem."""
    if len(path.parts) >= 3 and laval.capture_time(path):
        return (path.parents[2] / "_".join(path.parts[-3:-1])).as_posix()
    return path.with_suffix("").as_posix()


def _walk(source: Path, exclude: Collection[Path]) -> list[Path]:
    seen = {path.resolve() for path in exclude} - {source.resolve()}
    paths = []
    for folder, folders, files in os.walk(source, onerror=_raise, followlinks=True):
        real = Path(folder).resolve()
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths += [
            Path(folder, name)
            for name in files
            if name.lower().endswith(SUFFIXES) and not name.startswith(".")
        ]
    return paths


def _raise(error: OSError) -> None:
    raise error


def _name_below(root: Path, path: Path) -> str:
    below = path.relative_to(root)
    if laval.capture_time(path):  # the root may be a day's folder, whose name is needed
        below = Path(*below.parts[:-3], *path.absolute().parts[-3:])
    return sky_name(below)
