"""Reading OpenEXR files: ours, and half, tiled, grey or cropped ones from other programs."""

import io
import mmap
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import OpenEXR

from skyprep.arrays import Floats, Mask
from skyprep.errors import SkyError
from skyprep.formats.exr_attributes import colour_matrix, from_attributes, validity
from skyprep.formats.exr_layout import Layout, Window, window_shape
from skyprep.formats.header import Header, check_size, damaged


def read_exr_header(path: Path) -> Header:
    with _opened(path) as layout:
        with path.open("rb") as file:
            attributes = OpenEXR.File(file, header_only=True).header()
        return from_attributes(path, attributes, window_shape(_frame(layout)))


def read_exr_pixels(path: Path, rows: int) -> tuple[Floats, Mask | None, Floats | None]:
    """Return at least the top `rows` as stored, their validity, and their colour matrix."""
    with _opened(path) as layout:
        data, frame = layout.window(), _frame(layout)
        top = layout.top_rows(rows) if data == frame else None
        with io.BytesIO(top) if top else path.open("rb") as stream:
            image = _decode(stream)
        if not image.parts:
            raise ValueError("its pixels cannot be decoded")
        channels = {name: channel.pixels for name, channel in image.channels().items()}
        pixels = _colours(path, channels)
        valid = validity(image.header(), window_shape(data))
        if data != frame:
            valid = np.ones(pixels.shape[:2], bool) if valid is None else valid
            pixels, valid = _placed(pixels, data, frame), _placed(valid, data, frame)
        return pixels, valid, colour_matrix(image.header())


def _decode(stream: BinaryIO) -> OpenEXR.File:
    try:
        return OpenEXR.File(stream)
    except ValueError:  # it cannot gather R, G, B and A where their types differ
        stream.seek(0)
        return OpenEXR.File(stream, separate_channels=True)


@contextmanager
def _opened(path: Path) -> Iterator[Layout]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        try:
            layout = Layout.of(content)
            for window in (b"dataWindow", b"displayWindow"):
                check_size(path, *window_shape(layout.window(window)))
            if layout.is_cut_short():
                raise damaged(path, "it is cut short")
            yield layout
        except SkyError:
            raise
        except (RuntimeError, ValueError, struct.error, zlib.error) as error:
            raise damaged(path, "OpenEXR cannot decode it") from error


def _frame(layout: Layout) -> Window:
    """Return the window that is the picture: the display window, unless the data merely moved."""
    data, display = layout.window(), layout.window(b"displayWindow")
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


def _colours(path: Path, channels: dict[str, Any]) -> Floats:
    # The binding gathers R, G, B and A under "RGB", "RGBA" or their layer's name.
    layers = {name: values for name, values in channels.items() if values.ndim == 3}
    if channels.keys() >= set("RGB"):
        return np.dstack([channels[name] for name in "RGB"])
    for name in sorted(layers):
        if name in ("RGB", "RGBA") or name.endswith("Combined") or len(layers) == 1:
            return layers[name][..., :3]
    grey = channels.keys() - {"A"}
    if len(grey) != 1:
        raise SkyError(
            f"{path}: no single RGB or grey image among its channels ({', '.join(channels)})."
            " Export it as plain RGB."
        )
    return np.repeat(channels[grey.pop()][..., None], 3, axis=2)
