"""Decoding a RAW file into its sensor's counts."""

from pathlib import Path

import numpy as np
import rawpy

from skyprep.arrays import Floats
from skyprep.capture.dng import read_dng
from skyprep.capture.frame import Frame, colour_matrix, damaged, unsupported
from skyprep.colour import XYZ_FROM_RGB
from skyprep.errors import SkyError

SMALLEST_SIDE = 22


def check_header(path: Path) -> None:
    """Raise unless the file starts like a RAW."""
    try:
        with rawpy.RawPy() as raw:
            raw.open_file(str(path))
    except rawpy.LibRawError as error:
        raise damaged(path) from error


def read_raw(path: Path) -> Frame:
    """Decode a RAW file, and crop it to the picture that the camera itself would show."""
    if path.suffix.lower() == ".x3f":
        raise unsupported(path, "Foveon sensors")
    frame = (read_dng(path) if path.suffix.lower() == ".dng" else None) or read_with_libraw(path)
    sound = frame.span > 0 and abs(np.linalg.det(frame.camera_from_rgb)) > 1e-6
    if not sound or min(frame.counts.shape) < SMALLEST_SIDE or _ends_in_zeros(frame):
        raise damaged(path)
    return frame


def read_with_libraw(path: Path) -> Frame:
    try:
        raw = rawpy.imread(str(path))
        stored = raw.raw_image  # The array keeps the decoder's memory alive.
    except rawpy.LibRawError as error:
        raise damaged(path) from error
    _check_sensor(path, raw)
    top, left, height, width = _picture_area(raw)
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
    counts = np.ascontiguousarray(picture)
    return Frame(counts, pattern, black, float(raw.white_level), _matrix(path, raw))


def _check_sensor(path: Path, raw: rawpy.RawPy) -> None:
    sizes = raw.sizes
    if raw.num_colors == 1:
        kind = "monochrome"
    elif raw.num_colors != 3 or not raw.color_desc.startswith(b"RGB"):
        kind = f"{raw.color_desc.decode(errors='replace')} colour filter"
    elif sizes.height > sizes.raw_height or sizes.width > sizes.raw_width:
        kind = "diagonal (Super CCD)"
    elif (tile := raw.raw_pattern) is not None and len(tile) not in (2, 6):
        kind = f"{len(tile)}-row mosaic"
    else:
        return
    raise unsupported(path, f"{kind} sensors")


def _picture_area(raw: rawpy.RawPy) -> tuple[int, int, int, int]:
    """Return the top, left, height and width of the picture among the stored pixels."""
    s = raw.sizes
    area = s.top_margin, s.left_margin, s.height, s.width
    crop = s.crop_top_margin, s.crop_left_margin, s.crop_height, s.crop_width
    top, left, height, width = crop
    fits = height > 0 and width > 0 and top + height <= s.raw_height and left + width <= s.raw_width
    return crop if fits else area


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
    return colour_matrix(matrix)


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
