"""Eight-bit pictures of HDR skies, for people to look at."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skyprep.colour import luminance
from skyprep.support.arrays import Floats
from skyprep.support.atomic import atomic_path

Picture = NDArray[np.uint8]
_KNEE = 0.5  # linear up to here, then a shoulder


def auto_exposure(pixels: Floats) -> float:
    """Return a gain that shows both blue sky and bright cloud. The sun does not sway it."""
    step = max(1, pixels.shape[1] // 256)
    values = luminance(pixels[::step, ::step])
    lit = values[values > 0]
    if not lit.size:
        return 1.0
    median, bright = np.percentile(lit, [50, 92])
    return float(0.46 / np.sqrt(median * bright))


def tonemap(pixels: Floats, exposure: float | None = None) -> Picture:
    """Return sRGB (IEC 61966-2-1:1999), after applying `exposure` and a highlight roll-off."""
    gain = auto_exposure(pixels) if exposure is None else exposure
    linear = np.maximum(pixels * np.float32(gain), 0)
    over = np.maximum(linear - _KNEE, 0)
    linear = np.minimum(linear, _KNEE) + (1 - _KNEE) * over / (over + 1 - _KNEE)
    encoded = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    return (encoded * 255 + 0.5).astype(np.uint8)


def decode_srgb(encoded: Floats) -> Floats:
    """Return the linear values of sRGB ones from 0 to 1."""
    return np.where(encoded > 0.04045, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)


def contact_sheet(pictures: Sequence[Picture], columns: int, gap: int = 2) -> Picture:
    """Lay pictures of one size out in rows."""
    height, width = (side + gap for side in pictures[0].shape[:2])
    columns = min(columns, len(pictures))
    sheet = np.zeros((-(-len(pictures) // columns) * height, columns * width, 3), np.uint8)
    for index, picture in enumerate(pictures):
        top, left = index // columns * height, index % columns * width
        sheet[top : top + height - gap, left : left + width - gap] = picture
    return sheet[: len(sheet) - gap, : sheet.shape[1] - gap]


def save_png(path: Path | str, picture: Picture, text: Mapping[str, str] | None = None) -> None:
    from PIL import Image, PngImagePlugin

    notes = PngImagePlugin.PngInfo()
    for key, value in (text or {}).items():
        notes.add_text(key, value)
    with atomic_path(Path(path)) as partial:
        Image.fromarray(picture).save(partial, "PNG", pnginfo=notes)


def jpeg_url(picture: Picture, quality: int = 90) -> str:
    """Return a data URL, with no chroma subsampling."""
    from PIL import Image

    file = BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=quality, subsampling=0)
    return f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}"
