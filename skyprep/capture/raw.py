"""Decoding a RAW file into its sensor's counts."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rawpy
import tifffile
from numpy.typing import NDArray

from skyprep.arrays import Floats
from skyprep.colour import XYZ_FROM_RGB
from skyprep.errors import SkyError

# tifffile logs every maker's deviation from TIFF.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

Counts = NDArray[np.uint16]
Pattern = NDArray[np.intp]

_MOSAIC, _LINEAR = 32803, 34892
_WAY_OUT = "Bayer, X-Trans and demosaiced RGB files with integer samples can be merged."


@dataclass(frozen=True, eq=False)
class Frame:
    """The picture area of a sensor, never turned or white-balanced.

    A demosaiced file is held as a mosaic three times as wide, whose pattern is one row of RGB.
    """

    counts: Counts
    pattern: Pattern
    """The repeating tile of colours: 0, 1 and 2 for red, green and blue."""
    black: Floats
    """The repeating tile of black levels."""
    white: float
    """The declared white level, which sets the scale. The sensor may clip below it."""
    camera_from_rgb: Floats
    """From Rec.709, so that D65 white gives 1 in the most sensitive channel."""

    @property
    def span(self) -> float:
        """The counts from black to white."""
        return self.white - float(self.black.mean())


def samples_per_pixel(pattern: Pattern) -> int:
    return 3 if len(pattern) == 1 else 1


def tiled(tile: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    """Repeat a tile over this many rows and columns."""
    return tile[np.ix_(np.arange(rows) % tile.shape[0], np.arange(columns) % tile.shape[1])]


def damaged(path: Path) -> SkyError:
    return SkyError(f"{path}: damaged, cut short or not a known RAW format. Copy the file again.")


def check_header(path: Path) -> None:
    """Raise unless the file starts like a RAW."""
    try:
        with rawpy.RawPy() as raw:
            raw.open_file(str(path))
    except rawpy.LibRawError as error:
        raise damaged(path) from error


def read_raw(path: Path) -> Frame:
    """Decode a RAW file, and crop it to the picture that the camera itself would show."""
    tags = _tiff_tags(path)
    if path.suffix.lower() == ".x3f":
        raise SkyError(f"{path}: Foveon sensors are not supported. {_WAY_OUT}")
    try:
        raw = rawpy.imread(str(path))
        stored = raw.raw_image  # The array keeps the decoder's memory alive.
    except rawpy.LibRawError as error:
        raise damaged(path) from error
    _check_sensor(path, raw)
    top, left, height, width = _picture_area(raw, tags)
    picture = stored[top : top + height, left : left + width]
    if picture.ndim == 3:
        picture, pattern = picture[..., :3].reshape(height, -1), np.array([[0, 1, 2]])
        black = np.array([raw.black_level_per_channel[:3]], float)
    else:
        colours = np.array([[raw.raw_color(top + y, left + x) for x in range(6)] for y in range(6)])
        if np.array_equal(colours, np.tile(colours[:2, :2], (3, 3))):
            colours = colours[:2, :2]
        pattern = np.where(colours == 3, 1, colours)
        black = np.array(raw.black_level_per_channel, float)[colours]
        if "BlackLevel" in tags:
            black = _dng_black(tags, top, left)
    frame = Frame(
        np.ascontiguousarray(picture), pattern, black, float(raw.white_level), _matrix(path, raw)
    )
    if frame.span <= 0 or _ends_in_zeros(frame):
        raise damaged(path)
    return frame


def _tiff_tags(path: Path) -> dict[str, Any]:
    """Check that a TIFF-based file is whole. Return a DNG's tags, some of which rawpy hides."""
    try:
        with tifffile.TiffFile(path) as tiff:
            first = tiff.pages.first
            pages = [page.aspage() for page in (first, *(first.pages or ()))]
            page = next(p for p in pages if p.photometric in (_MOSAIC, _LINEAR))
            end = np.add(page.dataoffsets, page.databytecounts).max()
            tags = {tag.name: _numbers(tag) for tag in page.tags} if tiff.is_dng else {}
    except (ValueError, StopIteration, LookupError, TypeError):
        return {}  # Another layout, for LibRaw to judge.
    if tags and end > path.stat().st_size:
        raise damaged(path)
    if page.sampleformat == tifffile.SAMPLEFORMAT.IEEEFP:
        raise SkyError(f"{path}: floating-point DNGs are not supported. {_WAY_OUT}")
    return tags


def _numbers(tag: tifffile.TiffTag) -> Any:
    if tag.name not in ("BlackLevel", "BlackLevelRepeatDim", "ActiveArea", *_CROP):
        return None
    values = np.array(tag.value, float, ndmin=1)
    return values[::2] / values[1::2] if tag.dtype == tifffile.DATATYPE.RATIONAL else values


_CROP = ("DefaultCropOrigin", "DefaultCropSize")


def _check_sensor(path: Path, raw: rawpy.RawPy) -> None:
    sizes = raw.sizes
    if raw.num_colors == 1:
        kind = "monochrome"
    elif raw.num_colors != 3 or not raw.color_desc.startswith(b"RGB"):
        kind = f"{raw.color_desc.decode(errors='replace')} colour filter"
    elif sizes.height > sizes.raw_height or sizes.width > sizes.raw_width:
        kind = "diagonal (Super CCD)"
    elif raw.raw_image.ndim == 2 and len(raw.raw_pattern) not in (2, 6):
        kind = f"{len(raw.raw_pattern)}-row mosaic"
    else:
        return
    raise SkyError(f"{path}: {kind} sensors are not supported. {_WAY_OUT}")


def _picture_area(raw: rawpy.RawPy, tags: dict[str, Any]) -> tuple[int, int, int, int]:
    """Return the top, left, height and width of the picture among the stored pixels."""
    s = raw.sizes
    area = s.top_margin, s.left_margin, s.height, s.width
    crop = s.crop_top_margin, s.crop_left_margin, s.crop_height, s.crop_width
    if tags:  # LibRaw moves odd margins, and ignores some crops.
        top, left, bottom, right = tags.get("ActiveArea", (0, 0, s.raw_height, s.raw_width))
        x, y = tags.get("DefaultCropOrigin", (0, 0))
        width, height = tags.get("DefaultCropSize", (right - left, bottom - top))
        crop = int(top + y), int(left + x), int(height), int(width)
    top, left, height, width = crop
    fits = height > 0 and width > 0 and top + height <= s.raw_height and left + width <= s.raw_width
    return crop if fits else area


def _dng_black(tags: dict[str, Any], top: int, left: int) -> Floats:
    rows, columns = map(int, tags.get("BlackLevelRepeatDim", (1, 1)))
    active_top, active_left = map(int, tags.get("ActiveArea", (0, 0))[:2])
    tile = np.resize(tags["BlackLevel"], (rows, columns))
    return np.roll(tile, (active_top - top, active_left - left), axis=(0, 1))


def _matrix(path: Path, raw: rawpy.RawPy) -> Floats:
    rgb_from_balanced, from_xyz = raw.color_matrix[:, :3], raw.rgb_xyz_matrix[:3]
    balance = np.array(raw.daylight_whitebalance[:3])
    own = abs(np.linalg.det(rgb_from_balanced)) > 1e-3 and balance.min() > 0
    if own and (path.suffix.lower() == ".dng" or not from_xyz.any()):
        matrix = np.linalg.inv(rgb_from_balanced.astype(float)) / balance[:, None]
    elif from_xyz.any():
        matrix = from_xyz @ XYZ_FROM_RGB
    else:
        raise SkyError(f"{path}: this camera's colours are unknown. Convert its files to DNG.")
    return matrix / matrix.sum(axis=1).max()


def _ends_in_zeros(frame: Frame) -> bool:
    """Whether the pixels stop early: some decoders fill the rest with zeros and report nothing."""
    if frame.counts[-1, -max(1, frame.counts.shape[1] // 16) :].any():
        return False
    if frame.black.min() > 8:
        return True
    # Where black is 0, darkness may read 0 too, but a lit scene does not end along a row.
    lit = np.flatnonzero(frame.counts.any(axis=1))
    if lit.size < 2 or lit[-1] == len(frame.counts) - 1:
        return False
    return bool(np.all(frame.counts[lit[-2]] > 0))
