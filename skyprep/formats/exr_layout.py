"""Where things lie in an EXR file: a header, a table of chunk offsets, then the chunks.

The OpenEXR binding encodes and decodes only whole images. Knowing the layout lets us hand it one
band at a time, and refuse a cut or oversized file before it allocates anything. For reading, the
file is mapped copy-on-write, so that its header can be edited in memory.
"""

import struct
from dataclasses import dataclass
from mmap import mmap

import numpy as np
from numpy.typing import NDArray

MAGIC = b"\x76\x2f\x31\x01"
Window = tuple[int, int, int, int]
"""Left, top, right and bottom, all inclusive."""

_BOX = struct.Struct("<4i")
_TO_ASCII = bytes(range(128)) + b"?" * 128
_TILED_DEEP_OR_MULTIPART = 0x1A
# By compression code: none, RLE, ZIPS, ZIP, PIZ, PXR24, B44, B44A, DWAA, DWAB.
_ROWS_PER_CHUNK = dict(enumerate((1, 1, 1, 16, 32, 16, 32, 32, 32, 256)))


@dataclass(frozen=True)
class Layout:
    """Raises ValueError or struct.error where the bytes end too early."""

    content: bytearray | mmap
    positions: dict[bytes, int]
    """Where each attribute's value starts."""
    texts: dict[bytes, slice]
    """The values of the attributes that hold text."""
    header_size: int

    @classmethod
    def of(cls, content: bytearray | mmap) -> "Layout":
        positions, texts, start = {}, {}, 8
        while content[start : start + 1] != b"\0":
            name_end = content.find(b"\0", start)
            type_end = content.find(b"\0", name_end + 1)
            if min(name_end, type_end) < 0:
                raise ValueError("the header is cut short")
            name, value = bytes(content[start:name_end]), type_end + 5
            positions[name], start = value, value + struct.unpack_from("<I", content, value - 4)[0]
            if content[name_end + 1 : type_end] == b"string":
                texts[name] = slice(value, start)
        if not {b"dataWindow", b"displayWindow", b"compression"} <= positions.keys():
            raise ValueError("the header lacks a required attribute")
        return cls(content, positions, texts, start + 1)

    def window(self, name: bytes = b"dataWindow") -> Window:
        return _BOX.unpack_from(self.content, self.positions[name])

    @property
    def rows_per_chunk(self) -> int | None:
        """None unless the file is a single image of scan lines."""
        if self.content[5] & _TILED_DEEP_OR_MULTIPART:
            return None
        return _ROWS_PER_CHUNK.get(self.content[self.positions[b"compression"]])

    def offsets(self, rows_per_chunk: int) -> NDArray[np.int64]:
        count = -(-window_shape(self.window())[0] // rows_per_chunk)
        table = self.content[self.header_size : self.header_size + 8 * count]
        return np.frombuffer(table, "<i8", count)

    def is_cut_short(self) -> bool:
        """Whether scan lines are missing. Other kinds of file are left to the decoder."""
        if self.rows_per_chunk is None:
            return False
        offsets = self.offsets(self.rows_per_chunk)
        last = int(offsets.max())
        if offsets.min() <= 0 or last + 8 > len(self.content):
            return True
        return last + 8 + struct.unpack_from("<I", self.content, last + 4)[0] > len(self.content)

    def end_at(self, bottom: int) -> None:
        """Change the data window's last row."""
        _BOX.pack_into(self.content, self.positions[b"dataWindow"], *self.window()[:3], bottom)

    def keep(self, rows: range) -> None:
        """Shrink the data window to the chunks that hold these rows, where that can be done."""
        if step := self.rows_per_chunk:
            first, stop = rows.start // step, -(-rows.stop // step)
            table = self.offsets(step)[first:stop].tobytes()
            self.content[self.header_size : self.header_size + len(table)] = table
            left, top, right, bottom = self.window()
            window = left, top + first * step, right, min(top + stop * step - 1, bottom)
            _BOX.pack_into(self.content, self.positions[b"dataWindow"], *window)

    def blank_foreign_texts(self) -> None:
        """The binding refuses a whole file over one Latin-1 letter, as in an owner's name."""
        for name, span in self.texts.items():
            if not name.startswith(b"skydome"):
                self.content[span] = self.content[span].translate(_TO_ASCII)


def window_shape(window: Window) -> tuple[int, int]:
    left, top, right, bottom = window
    return bottom - top + 1, right - left + 1
