"""What an image file says before its pixels are read."""

from dataclasses import dataclass
from pathlib import Path

from skyprep.errors import SkyError
from skyprep.geometry.projections import MAX_WIDTH, Projection
from skyprep.metadata import Metadata


@dataclass(frozen=True)
class Header:
    shape: tuple[int, int]
    """Rows and columns."""
    projection: Projection | None
    metadata: Metadata
    native: bool = False
    """Whether this project wrote the file."""


def check_size(path: Path, height: int, width: int) -> None:
    """Refuse a header's claim before any memory is set aside for it."""
    if max(height, width) > MAX_WIDTH:
        raise SkyError(
            f"{path}: its size, {width}×{height}, is above the limit of {MAX_WIDTH} pixels a side."
            " Shrink it first."
        )
    if min(height, width) < 1:
        raise damaged(path, "it has no pixels")


def damaged(path: Path, cause: str) -> SkyError:
    return SkyError(f"{path}: the file is damaged ({cause}). Copy or export it again.")
