"""Reading mosaic DNG files, several times faster than LibRaw and with their black level tiles."""

import logging
import struct
from pathlib import Path

import numpy as np
import tifffile

from skyprep.arrays import Floats
from skyprep.capture.frame import Frame, colour_matrix, damaged, unsupported
from skyprep.colour import XYZ_FROM_RGB
from skyprep.errors import SkyError

# tifffile logs every maker's deviation from TIFF.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

_MOSAIC, _LINEAR = 32803, 34892
_FILTER_COLOURS = "RGBCMYW"
_INTERLEAVING = (50974, 50975, 52547)  # SubTileBlockSize, and the row and column factors
# The daylights among Exif's light sources, nearest to D65 first.
_DAYLIGHTS = (21, 10, 22, 20, 1, 9, 4, 11, 23)


def read_dng(path: Path) -> Frame | None:
    """Return the picture in a DNG, or None for the layouts that are left to LibRaw."""
    try:
        with tifffile.TiffFile(path) as tiff:
            first = tiff.pages.first
            pages = [page.aspage() for page in (first, *(first.pages or ()))]
            page = next(p for p in pages if p.photometric in (_MOSAIC, _LINEAR))
            if np.add(page.dataoffsets, page.databytecounts).max() > tiff.filehandle.size:
                raise damaged(path)
            if page.sampleformat == tifffile.SAMPLEFORMAT.IEEEFP:
                raise unsupported(path, "floating-point DNGs")
            plain = page.samplesperpixel == 1 and not any(tag in page.tags for tag in _INTERLEAVING)
            if page.photometric != _MOSAIC or not plain or "ColorMatrix1" not in first.tags:
                return None
            return _read_mosaic(path, page, first)
    except SkyError:
        raise
    except (ValueError, RuntimeError, StopIteration, LookupError, TypeError, struct.error):
        return None


def _numbers(page: tifffile.TiffPage, name: str, default: object = ()) -> Floats:
    tag = page.tags.get(name)
    if tag is None:
        return np.array(default, float, ndmin=1)
    values = np.array(
        list(tag.value) if isinstance(tag.value, bytes) else tag.value, float, ndmin=1
    )
    rational = tag.dtype in (tifffile.DATATYPE.RATIONAL, tifffile.DATATYPE.SRATIONAL)
    return values[::2] / np.where(values[1::2], values[1::2], 1) if rational else values


def _read_mosaic(path: Path, page: tifffile.TiffPage, first: tifffile.TiffPage) -> Frame:
    def integers(name: str, default: object = ()) -> list[int]:
        return _numbers(page, name, default).astype(int).tolist()

    colours = integers("CFAPlaneColor", (0, 1, 2))
    if colours != [0, 1, 2]:
        names = "".join(_FILTER_COLOURS[colour] for colour in colours)
        raise unsupported(path, f"{names} colour filter sensors")
    pattern = np.reshape(integers("CFAPattern"), integers("CFARepeatPatternDim"))
    if pattern.shape not in ((2, 2), (6, 6)) or set(pattern.flat) != {0, 1, 2}:
        raise unsupported(path, f"sensors with this {'×'.join(map(str, pattern.shape))} mosaic")
    black = np.resize(_numbers(page, "BlackLevel", 0), integers("BlackLevelRepeatDim", (1, 1)))
    black += sum(_numbers(page, f"BlackLevelDelta{axis}", 0).mean() for axis in "HV")

    # The colour and black tiles start at the active area's corner, and so does the crop's origin.
    top, left, bottom, right = integers("ActiveArea", (0, 0, *page.shape))
    x, y = integers("DefaultCropOrigin", (0, 0))
    width, height = integers("DefaultCropSize", (right - left, bottom - top))
    counts = page.asarray(maxworkers=1)[top:bottom, left:right][y : y + height, x : x + width]
    if curve := integers("LinearizationTable"):
        counts = np.take(np.array(curve, np.uint16), counts, mode="clip")
    return Frame(
        np.ascontiguousarray(counts, np.uint16),
        np.roll(pattern, (-y, -x), axis=(0, 1)),
        np.roll(black, (-y, -x), axis=(0, 1)),
        float(_numbers(page, "WhiteLevel", 2**page.bitspersample - 1)[0]),
        _daylight_matrix(first),
    )


def _daylight_matrix(page: tifffile.TiffPage) -> Floats:
    def distance(number: int) -> int:
        light = _numbers(page, f"CalibrationIlluminant{number}", 0)[0]
        return _DAYLIGHTS.index(light) if light in _DAYLIGHTS else len(_DAYLIGHTS)

    number = min((n for n in (1, 2) if f"ColorMatrix{n}" in page.tags), key=distance)
    from_xyz = _numbers(page, f"ColorMatrix{number}").reshape(3, 3)
    calibration = _numbers(page, f"CameraCalibration{number}", np.eye(3)).reshape(3, 3)
    balance = np.diag(_numbers(page, "AnalogBalance", (1, 1, 1)))
    return colour_matrix(balance @ calibration @ from_xyz @ XYZ_FROM_RGB)
