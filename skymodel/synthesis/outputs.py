"""Naming the files of a request, and making sure of them before any work is done."""

from collections.abc import Iterable
from pathlib import Path

from skyprep import SkyError, read_header
from skyprep.support.atomic import check_writable


def output_names(path: Path | str, suffix: str, count: int | None) -> list[Path]:
    """Return the name itself, or with a `count` that many numbered ones."""
    path = Path(path)
    if path.suffix.lower() != suffix:
        raise SkyError(f"{path}: the name must end in {suffix}.")
    if count is None:
        return [path]
    return [path.with_stem(f"{path.stem}_{index:04d}") for index in range(count)]


def check_outputs(paths: Iterable[Path], source: Path | None) -> None:
    """Refuse files that cannot be written, or that would replace `source` or each other."""
    folders, names = set(), set()
    for path in paths:
        folders.add(path.parent)
        if (name := path.resolve()) in names:
            raise SkyError(f"{path}: is named for two outputs. Choose another name for one.")
        names.add(name)
        if path.is_dir():
            raise SkyError(f"{path}: is a folder. Choose another name.")
        if source and source.exists() and path.exists() and path.samefile(source):
            raise SkyError(f"{path}: would overwrite the cloud mask. Choose another name.")
    for folder in folders:
        check_writable(folder)


def check_replaceable(image: Path, *, named_by_user: bool) -> None:
    """Refuse to replace a capture or a dome, or any outside sky that the numbering happens on."""
    try:
        header = read_header(image)
    except (SkyError, OSError):
        return
    generated = header.metadata.provenance.keys() & {"generate", "sample"}
    if not generated and (header.native or not named_by_user):
        raise SkyError(f"{image}: holds a sky that was not generated. Choose another name.")
