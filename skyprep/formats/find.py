"""Finding the sky files under a folder, and naming them."""

import os
from collections.abc import Collection
from pathlib import Path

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
        return {_name(source, source.parent): source}
    skies: dict[str, Path] = {}
    # With .exr first, x.exr keeps the name x when x.hdr turns up beside it.
    for path in sorted(_walk(source, exclude), key=lambda path: (path.suffix.lower(), path)):
        name = _name(path, source)
        while name in skies:
            name += "_" + path.suffix[1:]
        skies[name] = path
    if not skies:
        raise SkyError(f"{source}: no .exr or .hdr files in it. Give a folder of HDR skies.")
    return dict(sorted(skies.items()))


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


def _name(path: Path, root: Path) -> str:
    if laval.capture_time(path):
        above = path.relative_to(root).parts[:-3]
        return "/".join([*above, "_".join(path.absolute().parts[-3:-1])])
    return path.relative_to(root).with_suffix("").as_posix()
