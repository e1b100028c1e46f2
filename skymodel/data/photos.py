"""Ordinary photos of the sky, from which super-resolution can learn (Špaček 2020, chapter 6)."""

from pathlib import Path

import cv2
import numpy as np

from skyprep import SUFFIXES, SkyError, decode_srgb, read_picture
from skyprep.support.arrays import Image

PHOTO_SIDE = 1024


def find_photos(folder: str | None) -> list[Path]:
    """Return the pictures in a folder and its subfolders, leaving hidden files out."""
    if folder is None:
        return []
    files = Path(folder).expanduser().rglob("[!.]*")
    photos = sorted(path for path in files if path.suffix.lower() in SUFFIXES and path.is_file())
    if not photos:
        raise SkyError(f"{folder}: holds no JPEG, PNG or TIFF photos. Correct the photos setting.")
    for photo in photos:  # a bad file should stop a run now, not hours into it
        shrunk_photo(photo, 2)
    return photos


def shrunk_photo(path: Path, halvings: int) -> Image:
    """Return linear light. Halving once hides demosaicing, sharpening and JPEG blocks."""
    encoded = read_picture(path)
    factor = max(1, max(encoded.shape) // (2 * PHOTO_SIDE)) << halvings
    height, width = (side // factor for side in encoded.shape[:2])
    if min(height, width) < 16:
        raise SkyError(f"{path}: too small to learn from. Use photos of 64 px or more.")
    encoded = np.clip(np.nan_to_num(encoded[: height * factor, : width * factor]), 0, 1)
    linear = decode_srgb(encoded)
    return cv2.resize(linear, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
