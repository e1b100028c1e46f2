"""Just enough TIFF for a DNG. tifffile cannot write the Exif and GPS directories."""

import struct
from collections.abc import Sequence
from fractions import Fraction
from typing import BinaryIO

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SRATIONAL = 1, 2, 3, 4, 5, 7, 10
_CODES = {BYTE: "B", SHORT: "H", LONG: "I", RATIONAL: "I", UNDEFINED: "B", SRATIONAL: "i"}

Directory = dict[int, tuple[int, str | Sequence[float]]]
"""The type and the values of each tag."""


class TiffWriter:
    """Appends blocks and directories to a little-endian file, each before what points to it."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        file.write(b"II*\0\0\0\0\0")

    def block(self, data: bytes) -> int:
        """Write data, and return its offset."""
        offset = self.file.tell()
        self.file.write(data)
        self.file.write(b"\0" * (len(data) % 2))
        return offset

    def directory(self, tags: Directory) -> int:
        """Write a directory, and return its offset."""
        entries = []
        for tag, (kind, values) in sorted(tags.items()):
            data = _pack(kind, values)
            count = len(data) if kind == ASCII else len(values)
            field = data if len(data) <= 4 else struct.pack("<I", self.block(data))
            entries.append(struct.pack("<HHI4s", tag, kind, count, field))
        return self.block(struct.pack("<H", len(entries)) + b"".join(entries) + b"\0" * 4)

    def finish(self, tags: Directory) -> None:
        """Write the first directory."""
        offset = self.directory(tags)
        self.file.seek(4)
        self.file.write(struct.pack("<I", offset))


def _pack(kind: int, values: str | Sequence[float]) -> bytes:
    if isinstance(values, str):
        return values.encode("ascii") + b"\0"
    if kind in (RATIONAL, SRATIONAL):
        values = [part for value in values for part in _ratio(float(value))]
    return struct.pack(f"<{len(values)}{_CODES[kind]}", *values)


def _ratio(value: float) -> tuple[int, int]:
    return Fraction(value).limit_denominator(int(1e9 / max(1, abs(value)))).as_integer_ratio()
