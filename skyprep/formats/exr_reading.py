"""Reading OpenEXR files: ours, and half, tiled, layered or cropped ones from other programs."""

import math
import mmap
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import OpenEXR

from skyprep.errors import SkyError
from skyprep.formats.exr_attributes import colour_matrix, from_attributes, validity
from skyprep.formats.exr_channels import Picture, choose_picture
from skyprep.formats.exr_layout import Layout, Window, window_shape
from skyprep.formats.header import Header, Stored, check_size, damaged
from skyprep.formats.holes import clear_transparent, without
from skyprep.support.threads import core_count

_THREADED_FROM_PIXELS = 1 << 20
_ROUNDS_TO_HALF = (OpenEXR.DWAA_COMPRESSION, OpenEXR.DWAB_COMPRESSION)
_may_start_threads = Event()


def decode_on_every_core() -> None:
    """Allow OpenEXR's threads. They serve the whole process and would hang a fork of it."""
    _may_start_threads.set()


def _decoding_threads() -> int:
    """Start the threads at the first need: once they run, each row written is handed to one."""
    if _may_start_threads.is_set() and not OpenEXR.global_thread_count():
        OpenEXR.set_global_thread_count(core_count())
    return OpenEXR.global_thread_count()


def read_exr_header(path: Path) -> Header:
    with _opened(path) as (_, _, attributes):
        return from_attributes(path, attributes, window_shape(_frame(attributes)))


def read_exr_pixels(path: Path, rows: range) -> Stored:
    """Return at least these rows, which start at the top or end at the bottom."""
    with _opened(path) as (layout, picture, attributes):
        data, frame = _window(attributes), _frame(attributes)
        if data == frame:
            layout.keep(rows)
        # Chunks of one row are decoded sooner than they are handed to a thread.
        large = math.prod(window_shape(data)) >= _THREADED_FROM_PIXELS
        threads = _decoding_threads() if large and layout.rows_per_chunk != 1 else 0
        try:
            image = _file(layout, num_threads=threads)
        except ValueError:  # it cannot gather R, G, B and A where their types differ
            image = _file(layout, num_threads=threads, separate_channels=True)
        # The binding only prints a warning about a part that it cannot decode, and leaves it out.
        parts = {part.part_index: part for part in image.parts}
        if picture.part not in parts:
            raise ValueError("its pixels cannot be decoded")
        channels = parts[picture.part].channels
        pixels, alpha = picture.pixels(channels), picture.alpha(channels)
        valid = validity(attributes, window_shape(data))
    if alpha is not None:
        valid = without(
            valid, clear_transparent(pixels, alpha, window_shape(data)[0]), window_shape(data)
        )
    if data != frame:
        valid = np.ones(pixels.shape[:2], bool) if valid is None else valid
        pixels, valid = _placed(pixels, data, frame), _placed(valid, data, frame)
    through_half = pixels.dtype == np.float16 or attributes["compression"] in _ROUNDS_TO_HALF
    return Stored(pixels, valid, colour_matrix(attributes), through_half)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Layout, Picture, dict[str, Any]]]:
    """Yield the file, its picture, and the attributes of the part that holds it."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as content:
        try:
            layout = Layout.of(content)
            for window in (b"dataWindow", b"displayWindow"):
                check_size(path, *window_shape(layout.window(window)))
            if layout.is_cut_short():
                raise damaged(path, "it is cut short")
            layout.blank_foreign_texts()
            headers = [part.header for part in _file(layout, header_only=True).parts]
            for header in headers[1:]:  # the binding decodes every part
                check_size(path, *window_shape(_window(header)))
            picture = choose_picture(path, headers)
            yield layout, picture, headers[picture.part]
        except SkyError:
            raise
        except (RuntimeError, ValueError, struct.error, zlib.error) as error:
            raise damaged(path, "OpenEXR cannot decode it") from error


def _file(layout: Layout, **options: Any) -> OpenEXR.File:
    stream: Any = layout.content
    stream.seek(0)
    return OpenEXR.File(stream, **options)


def _window(attributes: dict[str, Any], name: str = "dataWindow") -> Window:
    left, top, right, bottom = np.ravel(attributes[name]).tolist()
    return left, top, right, bottom


def _frame(attributes: dict[str, Any]) -> Window:
    """Return the window that is the picture: the display window, unless the data merely moved."""
    data, display = _window(attributes), _window(attributes, "displayWindow")
    data_is_sky, display_is_sky = (
        width in (height, 2 * height) for height, width in map(window_shape, (data, display))
    )
    moved = window_shape(data) == window_shape(display) or (data_is_sky and not display_is_sky)
    return data if moved else display


def _placed(values: Any, data: Window, frame: Window) -> Any:
    """Return what the frame shows of the data window, with zeros where it has nothing."""
    placed = np.zeros(window_shape(frame) + values.shape[2:], values.dtype)
    left, top = max(data[0], frame[0]), max(data[1], frame[1])
    right, bottom = min(data[2], frame[2]) + 1, min(data[3], frame[3]) + 1
    if left < right and top < bottom:
        source, target = (
            np.s_[top - y : bottom - y, left - x : right - x] for x, y, _, _ in (data, frame)
        )
        placed[target] = values[source]
    return placed
