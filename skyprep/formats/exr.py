"""Writing skies as OpenEXR files, whole or band by band."""

import io
import os
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR

from skyprep.formats.exr_attributes import to_attributes
from skyprep.formats.exr_layout import Layout
from skyprep.geometry.projections import Projection
from skyprep.metadata import Metadata
from skyprep.radiance_map import Sky
from skyprep.support.arrays import Image
from skyprep.support.atomic import atomic_path

_BAND_PIXELS = 1 << 20
# Rows with less black than this hold a sixth of a dome's corners, and take 60% of the time.
_LEAST_BLACK, _SAMPLE_STEP = 0.2, 8


def write_exr(path: str | os.PathLike[str], sky: Sky) -> None:
    """Write a sky as lossless float32 RGB, with its metadata. It appears whole or not at all."""
    height, width = sky.pixels.shape[:2]
    step = max(1, _BAND_PIXELS // width)
    bands = (sky.pixels[top : top + step] for top in range(0, height, step))
    attributes = to_attributes(sky.projection, sky.metadata, sky.valid)
    _write(Path(path), (height, width), attributes, bands)


def write_exr_bands(
    path: str | os.PathLike[str], projection: Projection, metadata: Metadata, bands: Iterable[Image]
) -> None:
    """Write the same file as `write_exr` from bands of any height, top first, one at a time."""
    _write(Path(path), projection.shape, to_attributes(projection, metadata), bands)


def _write(
    path: Path, shape: tuple[int, int], attributes: dict[str, Any], bands: Iterable[Image]
) -> None:
    """Have the library encode each band as a small file, and join their chunks under one header."""
    height, width = shape
    attributes = attributes | {"displayWindow": _window(0, height, width)}
    offsets = np.zeros(height, "<i8")
    top = table_start = 0
    with atomic_path(path) as partial, partial.open("wb") as file:
        for pixels, compression in chain.from_iterable(map(_runs, bands)):
            bottom = top + len(pixels)
            if pixels.shape[1:] != (width, 3) or bottom > height:
                raise ValueError(f"a band of {pixels.shape} at row {top} does not fit {shape}")
            own = {"dataWindow": _window(top, bottom, width), "compression": compression}
            band = _encode(attributes | own, pixels)
            starts = band.offsets(rows_per_chunk=1)
            if top == 0:
                band.end_at(height - 1)
                band.content[band.positions[b"compression"]] = OpenEXR.RLE_COMPRESSION.value
                table_start = file.write(band.content[: band.header_size])
                file.write(offsets.tobytes())
            offsets[top:bottom] = starts - starts[0] + file.tell()
            file.write(memoryview(band.content)[starts[0] :])
            top = bottom
        if top != height:
            raise ValueError(f"the bands hold {top} rows, not {height}")
        file.seek(table_start)
        file.write(offsets.tobytes())


def _runs(pixels: Image) -> Iterator[tuple[Image, OpenEXR.Compression]]:
    """Split a band into the rows that are worth compressing and those that are not.

    Float noise hardly compresses, but RLE removes black corners at a fraction of ZIP's cost. A file
    of any codec may hold a row as it is.
    """
    black = np.mean(pixels[:, ::_SAMPLE_STEP, :1] == 0, axis=(1, 2)) > _LEAST_BLACK
    starts = np.flatnonzero(np.diff(black, prepend=~black[:1]))
    for start, stop in pairwise([*starts, len(black)]):
        yield (
            pixels[start:stop],
            OpenEXR.RLE_COMPRESSION if black[start] else OpenEXR.NO_COMPRESSION,
        )


def _window(top: int, bottom: int, width: int) -> tuple[Any, Any]:
    return np.array([0, top], np.int32), np.array([width - 1, bottom - 1], np.int32)


def _encode(attributes: dict[str, Any], pixels: Image) -> Layout:
    # The binding ignores strides, and would write wrong pixels for a view.
    channels: dict[str, Any] = {"RGB": np.ascontiguousarray(pixels, np.float32)}
    header = attributes | {"type": OpenEXR.scanlineimage}
    stream = io.BytesIO()
    threads = OpenEXR.global_thread_count()  # With fewer, each row would wait for the last.
    OpenEXR.File(header, channels, num_threads=threads).write(stream)
    return Layout.of(bytearray(stream.getbuffer()))
