"""Camera views of skies, taken in one way from photographs and from renders.

Every view is interpolated from a 4K lat-long, so that neither side is the sharper.
"""

from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from skyprep.colour import luminance
from skyprep.geometry.directions import Direction, spherical_angles
from skyprep.geometry.projections import LatLong
from skyprep.preview import Picture
from skyprep.sky.window import local_frame
from skyprep.support.arrays import Floats

GRID = LatLong(4096)
KID_PIXELS = 224
LENSES_MM = (24, 50)
_KID_WIDTH_DEG, _KID_ELEVATIONS_DEG = 24, (24, 50)
_FILM_WIDTH_MM, _SHOT_PIXELS = 36, (640, 360)
_GLARE_DEG = 6
_GREY_MEAN, _GREY_DEVIATION = 128, 40
# Chosen by eye on the tuning half: below this, a photograph shows more JPEG noise than cloud.
_CLOUD_CONTRAST = 0.02
_WHITE, _MOST_CLIPPED = 0.97, 0.1


class Pinhole(NamedTuple):
    """A level pinhole camera."""

    aim: Direction
    width_deg: float
    columns: int
    rows: int

    def axes(self) -> Floats:
        """Return the unit vectors right, up and ahead, as rows."""
        return local_frame(self.aim)

    def rays(self) -> Floats:
        """Return a unit vector through each pixel's centre."""
        pitch = 2 * np.tan(np.radians(self.width_deg / 2)) / self.columns
        right = (np.arange(self.columns) + 0.5 - self.columns / 2) * pitch
        up = (self.rows / 2 - 0.5 - np.arange(self.rows)[:, None]) * pitch
        rays = np.stack(np.broadcast_arrays(right, up, 1.0), axis=-1) @ self.axes()
        return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


class Subject(NamedTuple):
    """A sky to point cameras at."""

    name: str
    sun: Direction
    pixels_at: Callable[[NDArray[np.intp], NDArray[np.intp]], Floats]
    """Linear RGB at these rows and columns of `GRID`."""
    skyline: Sequence[float] = (0,)
    """The elevation that clears all obstacles, in equal sectors of azimuth."""
    clips: bool = False
    """Whether highlights stop at 1."""


def view(subject: Subject, camera: Pinhole) -> Floats:
    """Interpolate bilinearly, asking the subject only for the pixels that this needs."""
    x, y = (part - 0.5 for part in GRID.to_pixels(camera.rays()))
    left, top = np.floor(x).astype(int), np.floor(y).astype(int)
    rows = np.maximum([top, top, top + 1, top + 1], 0)
    columns = np.array([left, left + 1, left, left + 1]) % GRID.width
    needed, places = np.unique(rows * GRID.width + columns, return_inverse=True)
    corners = subject.pixels_at(*np.divmod(needed, GRID.width))[places.reshape(rows.shape)]
    x, y = x - left, y - top
    weights = np.array([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y])
    return np.einsum("kij,kijc->ijc", weights, corners).astype(np.float32)


def cloudy_view(subject: Subject, camera: Pinhole) -> Floats | None:
    """Return the view, if it holds cloud, and no obstacle, sun or large blown highlight.

    The sun is left out because renders have no lens to flare.
    """
    rays = camera.rays()[::4, ::4]
    azimuth, zenith_angle = np.degrees(spherical_angles(rays))
    sectors = (azimuth / 360 * len(subject.skyline)).astype(int) % len(subject.skyline)
    if np.any(90 - zenith_angle < np.take(subject.skyline, sectors)):
        return None
    if np.max(rays @ subject.sun.vector) > np.cos(np.radians(_GLARE_DEG)):
        return None
    pixels = view(subject, camera)
    if subject.clips and np.mean(luminance(pixels) > _WHITE) > _MOST_CLIPPED:
        return None
    return pixels if cloud_contrast(pixels, camera) > _CLOUD_CONTRAST else None


def cloud_contrast(pixels: Floats, camera: Pinhole) -> float:
    """Return the RMS of log luminance at scales of 0.2° to 1.2°, where clear sky has none."""
    logs, per_degree = _log_luminance(pixels), camera.columns / camera.width_deg
    fine, coarse = (ndimage.gaussian_filter(logs, scale * per_degree) for scale in (0.2, 1.2))
    rim = round(2 * per_degree)  # a plain gradient seems curved where the blur meets the edge
    return float(np.std((fine - coarse)[rim:-rim, rim:-rim]))


def kid_views(subject: Subject, tries: int, rng: np.random.Generator) -> Iterator[Picture]:
    """Yield the grey views that hold cloud, of so many whose centres are 24° to 50° up."""
    for azimuth in (np.arange(tries) + rng.random(tries)) * 360 / tries:
        aim = Direction(azimuth, rng.uniform(*_KID_ELEVATIONS_DEG))
        pixels = cloudy_view(subject, Pinhole(aim, _KID_WIDTH_DEG, KID_PIXELS, KID_PIXELS))
        if pixels is not None:
            yield grey(pixels)


def grey(pixels: Floats) -> Picture:
    """Bring log luminance to one mean and deviation, so that grading is not judged."""
    logs = _log_luminance(pixels)
    levels = _GREY_MEAN + _GREY_DEVIATION * (logs - logs.mean()) / logs.std()
    return np.clip(levels + 0.5, 0, 255).astype(np.uint8)


def through_jpeg(picture: Picture, quality: int) -> Picture:
    file = BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file).convert("RGB"))


def shot(lens_mm: float, azimuth: float, lowest_deg: float) -> Pinhole:
    """Return a full-frame camera at 16:9, with the middle of its lower edge at this elevation."""
    columns, rows = _SHOT_PIXELS
    half_width = _FILM_WIDTH_MM / 2 / lens_mm
    half_width_deg, half_height_deg = np.degrees(
        np.arctan([half_width, half_width * rows / columns])
    )
    aim = Direction(azimuth, lowest_deg + half_height_deg)
    return Pinhole(aim, 2 * half_width_deg, columns, rows)


def low_shot(
    subject: Subject, lens_mm: float, rng: np.random.Generator
) -> tuple[Pinhole, Floats] | None:
    """Return a cloudy view at a random azimuth, as near the horizon as obstacles allow."""
    for lowest_deg in (2, 6, 10, 14, 18, 24):
        for azimuth in rng.uniform(0, 360, 5):
            camera = shot(lens_mm, azimuth, lowest_deg)
            pixels = cloudy_view(subject, camera)
            if pixels is not None:
                return camera, pixels
    return None


def _log_luminance(pixels: Floats) -> Floats:
    values = luminance(pixels)
    return np.log(np.maximum(values, 1e-3 * values.mean() + np.finfo(np.float32).tiny))
