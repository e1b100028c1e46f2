"""Shards: files of compressed chunks, behind an index of their offsets and lengths."""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from skyprep.pyramid.codec import decode, decode_first_plane, encode
from skyprep.pyramid.layout import Level, damaged_store

_INDEX_ENTRY = struct.Struct("<2Q")
_ABSENT = 2**64 - 1


def encode_band(level: Level, band: NDArray[Any]) -> list[bytes]:
    """Return the chunks of one chunk's height of rows, from left to right."""
    step = level.chunk_shape[1]
    tiles = (band[:, left : left + step] for left in range(0, level.shape[1], step))
    return [encode(np.ascontiguousarray(tile, level.dtype)) for tile in tiles]


def join(level: Level, chunks: Sequence[bytes]) -> list[bytes]:
    """Return the pieces of a shard file. A shared shard may have few chunks, and empty ones."""
    chunks = [*chunks, *[b""] * (level.skies_per_shard - len(chunks))]
    index, offset = [], len(chunks) * _INDEX_ENTRY.size
    for chunk in chunks:
        index.append(_INDEX_ENTRY.pack(*((offset, len(chunk)) if chunk else (_ABSENT, _ABSENT))))
        offset += len(chunk)
    return [*index, *chunks]


def split(level: Level, path: Path) -> list[bytes]:
    """Return the chunks of a shared shard, one for each sky."""
    shard, index_size = path.read_bytes(), level.skies_per_shard * _INDEX_ENTRY.size
    if len(shard) < index_size:
        raise damaged_store(path)
    index = _INDEX_ENTRY.iter_unpack(shard[:index_size])
    return [shard[offset : offset + length] for offset, length in index]


def read_window(
    store: str,
    level: Level,
    slot: int,
    rows: range,
    columns: range,
    dtype: DTypeLike,
    first_only: bool = False,
) -> NDArray[Any]:
    """Return a window of one sky's bits, widened to `dtype`, from only the chunks it touches.

    Of the masks, the first channel can be had alone.
    """
    height, width, channels = level.chunk_shape
    longest = 2 * height * width * channels * level.dtype.itemsize + 64
    unpack, channels = (decode_first_plane, 1) if first_only else (decode, channels)
    window = np.empty((len(rows), len(columns), channels), dtype)
    if not window.size:
        return window
    chunk = np.empty((height, width, channels), f"<u{level.dtype.itemsize}")
    across = _pieces(columns, width)
    path = f"{store}/{level.shard(slot)}"
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs 2% of a patch)
            for row, into_rows, from_rows in _pieces(rows, height):
                first = slot % level.skies_per_shard + row * (level.shape[1] // width)
                file.seek((first + across[0][0]) * _INDEX_ENTRY.size)
                index = _INDEX_ENTRY.iter_unpack(file.read(len(across) * _INDEX_ENTRY.size))
                for (offset, length), (_, into, taken) in zip(index, across, strict=True):
                    file.seek(offset)
                    unpack(file.read(min(length, longest)), chunk)
                    window[into_rows, into] = chunk[from_rows, taken]
    except (FileNotFoundError, OverflowError, RuntimeError, ValueError, struct.error) as error:
        raise damaged_store(path) from error
    return window


def _pieces(span: range, step: int) -> list[tuple[int, slice, slice]]:
    """Return each chunk that a span crosses: its number, and their overlap in span and chunk."""
    pieces = []
    for number in range(span.start // step, (span.stop - 1) // step + 1):
        origin = number * step
        start, stop = max(span.start, origin), min(span.stop, origin + step)
        in_span = slice(start - span.start, stop - span.start)
        pieces.append((number, in_span, slice(start - origin, stop - origin)))
    return pieces
