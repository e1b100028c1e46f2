"""Reading Radiance pictures (.hdr): run-length coded RGBE (Ward 1991, "Real Pixels").

OpenCV's decoder takes 2.7 times as long on real 1K skies (`benchmarks.readers`).
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
from numpy.typing import NDArray

from skyprep.colour import RGB_FROM_XYZ
from skyprep.errors import SkyError
from skyprep.formats.header import Header, Stored, check_size, damaged
from skyprep.formats.primaries import rec_709_from
from skyprep.metadata import Metadata
from skyprep.support.arrays import Floats, Image
from skyprep.support.kernels import kernel

_MAX_HEADER_BYTES = 1 << 16
_RESOLUTION = re.compile(rb"\n\r?\n([-+][XY]) +(\d{1,18}) +([-+][XY]) +(\d{1,18})\r?\n")
_RGB, _XYZ = b"32-bit_rle_rgbe", b"32-bit_rle_xyze"
_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class _Picture:
    text: bytes
    """Everything before the pixels."""
    axes: tuple[bytes, bytes]
    """How scan lines follow each other, and how each runs. Usually -Y and +X."""
    lines: int
    length: int

    @property
    def transposed(self) -> bool:
        return self.axes[0].endswith(b"X")

    def values(self, variable: bytes) -> list[bytes]:
        """Return each assignment. Indented ones describe an input of the picture, not itself."""
        return re.findall(rb"^%b=[ \t]*(.*?)[ \t\r]*$" % variable, self.text, re.MULTILINE)

    def numbers(self, variable: bytes, count: int) -> list[list[float]]:
        """Return each assignment of at least this many numbers."""
        # C's printf writes a decimal comma in many locales.
        values = (
            each if b"." in each else re.sub(rb"(?<=\d),(?=\d)", b".", each)
            for each in self.values(variable)
        )
        rows = map(_NUMBER.findall, values)
        return [list(map(float, row[:count])) for row in rows if len(row) >= count]


def read_radiance_header(path: Path) -> Header:
    picture = _parse(path)
    shape = picture.lines, picture.length
    return Header(shape[::-1] if picture.transposed else shape, None, Metadata())


def read_radiance_pixels(path: Path, rows: range) -> Stored:
    """Return the picture, with at least these rows filled in."""
    picture = _parse(path)
    pixels = np.zeros((picture.lines, picture.length, 3), np.float32)
    wanted = rows if picture.axes[0] == b"-Y" else range(picture.lines)
    # Radiance itself adds half a step. OpenCV does not, and so a black channel stays black.
    steps = np.ldexp(1 / _exposure(path, picture), np.arange(256)[:, None] - 136)
    steps[0] = 0
    data = np.fromfile(path, np.uint8, offset=len(picture.text))
    if not _decode(data, steps, pixels, wanted.start, wanted.stop):
        raise damaged(path, "its pixels are cut short or garbled")
    if picture.transposed:
        pixels = pixels.swapaxes(0, 1)
    pixels = pixels[:: 1 if b"-Y" in picture.axes else -1, :: 1 if b"+X" in picture.axes else -1]
    if _XYZ in picture.values(b"FORMAT"):
        return Stored(pixels, to_rec_709=RGB_FROM_XYZ)
    primaries = picture.numbers(b"PRIMARIES", 8)
    return Stored(pixels, to_rec_709=rec_709_from(primaries[-1]) if primaries else None)


def _parse(path: Path) -> _Picture:
    with path.open("rb") as file:
        start = file.read(_MAX_HEADER_BYTES)
    found = _RESOLUTION.search(start)
    if not found:
        raise damaged(path, "its header gives no size")
    picture = _Picture(start[: found.end()], (found[1], found[3]), int(found[2]), int(found[4]))
    check_size(path, picture.lines, picture.length)
    if not {_RGB, _XYZ}.issuperset(picture.values(b"FORMAT")):
        raise SkyError(f"{path}: its FORMAT is neither RGBE nor XYZE. Convert it to one of those.")
    return picture


def _exposure(path: Path, picture: _Picture) -> Floats:
    """Return the factors by which the channels have been multiplied since they were radiances."""
    exposure = np.prod([[1.0] * 3, *picture.numbers(b"COLORCORR", 3)], axis=0)
    # FreeImage writes 0 where it has no exposure to state.
    exposure *= np.prod([factor or 1 for [factor] in picture.numbers(b"EXPOSURE", 1)])
    if not np.all((exposure > 0) & (exposure < np.inf)):
        raise damaged(path, "its EXPOSURE or COLORCORR is not a positive number")
    return exposure


@numba.njit(cache=True, nogil=True)
def _decode(data: _Bytes, steps: Floats, pixels: Image, start: int, stop: int) -> bool:
    """Fill the lines from `start` to `stop`, and return whether all lines are whole."""
    lines, length, _ = pixels.shape
    line = np.zeros((4, length), np.uint8)
    at = 0
    for row in range(lines):
        if at + 4 > len(data):
            return False
        if data[at] == 2 and data[at + 1] == 2 and data[at + 2] * 256 + data[at + 3] == length:
            at = _planar_line(data, at + 4, line)
        else:
            at = _flat_line(data, at, line)
        if at < 0:
            return False
        if start <= row < stop:
            for x in range(length):
                step, pixel = steps[line[3, x]], pixels[row, x]
                pixel[0], pixel[1] = line[0, x] * step[0], line[1, x] * step[1]
                pixel[2] = line[2, x] * step[2]
    return True


@kernel()
def _planar_line(data: _Bytes, at: int, line: _Bytes) -> int:
    """Decode runs and literals, channel after channel. Return where they end, or -1."""
    for channel in range(4):
        x = 0
        while x < line.shape[1]:
            if at >= len(data):
                return -1
            is_run = data[at] > 128
            count = int(data[at]) - 128 * is_run
            end = at + (2 if is_run else 1 + count)
            if count == 0 or x + count > line.shape[1] or end > len(data):
                return -1
            # Unsigned indices skip a wrap check, which would keep this loop from vectorising.
            for i in range(np.uint64(count)):
                value = data[np.uint64(at + 1) + (np.uint64(0) if is_run else i)]
                line[channel, np.uint64(x) + i] = value
            x, at = x + count, end
    return at


@kernel()
def _flat_line(data: _Bytes, at: int, line: _Bytes) -> int:
    """Decode whole pixels, where (1, 1, 1, n) repeats the last. Return where they end, or -1."""
    x = shift = 0
    while x < line.shape[1]:
        if at + 4 > len(data):
            return -1
        if x > 0 and data[at] == 1 and data[at + 1] == 1 and data[at + 2] == 1:
            count = int(data[at + 3]) << shift
            if shift > 16 or x + count > line.shape[1]:
                return -1
            for i in range(x, x + count):
                for channel in range(4):
                    line[channel, i] = line[channel, x - 1]
            x, shift = x + count, shift + 8
        else:
            for channel in range(4):
                line[channel, x] = data[at + channel]
            x, shift = x + 1, 0
        at += 4
    return at
