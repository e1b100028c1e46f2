"""Projections: pairs of functions between pixels and directions.

Pixel coordinates are x to the right and y down, with pixel centres at half-integers.
The domes are the classic fisheye projections (Kannala and Brandt 2006), with r = 1 at the horizon.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from skyprep.errors import SkyError
from skyprep.geometry.directions import spherical_angles, unit_vectors
from skyprep.support.arrays import Floats, Mask

MAX_WIDTH = 32768
ALL = slice(None)


@dataclass(frozen=True)
class Projection(ABC):
    """A pixel grid on the sphere. Methods that take `rows` and `columns` work on that window."""

    name: ClassVar[str]
    width: int

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""

    @property
    @abstractmethod
    def pixel_angle(self) -> float:
        """The side of a square with the mean pixel's solid angle, in radians."""

    @property
    def sky_rows(self) -> int:
        """How many rows, from the top, show sky."""
        return self.shape[0]

    @property
    def pixel_deg(self) -> float:
        return float(np.degrees(self.pixel_angle))

    @abstractmethod
    def to_directions(self, x: Floats, y: Floats) -> Floats:
        """Return the unit vectors seen at pixel coordinates, which broadcast."""

    @abstractmethod
    def to_pixels(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Return the pixel coordinates x and y of unit vectors."""

    @abstractmethod
    def solid_angles(self, rows: slice = ALL, columns: slice = ALL) -> Floats:
        """Return each pixel's exact solid angle in steradians: 0 where it sees nothing."""

    @abstractmethod
    def covered(self, rows: slice = ALL, columns: slice = ALL) -> Mask:
        """Return which pixels see something."""

    def doubled(self) -> Self:
        """Return the grid that splits each of these pixels into four."""
        return replace(self, width=2 * self.width)

    def bands(self, pixels: int = 1 << 18, multiple: int = 2) -> list[slice]:
        """Split the rows into bands of about this many pixels, to bound temporary memory."""
        height, width = self.shape
        step = max(1, pixels // width // multiple) * multiple
        return [slice(top, min(top + step, height)) for top in range(0, height, step)]

    def centres(self, rows: slice = ALL, columns: slice = ALL) -> tuple[Floats, Floats]:
        """Return the pixel centres as a row of x and a column of y."""
        height, width = self.shape
        return np.arange(width)[None, columns] + 0.5, np.arange(height)[rows, None] + 0.5

    def directions(self, rows: slice = ALL, columns: slice = ALL) -> Floats:
        """Return the unit vector at each pixel's centre."""
        return self.to_directions(*self.centres(rows, columns))


@dataclass(frozen=True)
class LatLong(Projection):
    """The whole sphere, equirectangular: column = azimuth / 360°, row = zenith angle / 180°."""

    name = "latlong"

    def __post_init__(self) -> None:
        if self.width < 4 or self.width % 2:
            raise SkyError(f"a latlong image needs an even width of 4 or more, not {self.width}.")

    @property
    def shape(self) -> tuple[int, int]:
        return self.width // 2, self.width

    @property
    def sky_rows(self) -> int:
        return (self.shape[0] + 1) // 2

    @property
    def pixel_angle(self) -> float:
        return float(np.sqrt(8 * np.pi)) / self.width

    def to_directions(self, x: Floats, y: Floats) -> Floats:
        step = 2 * np.pi / self.width
        return unit_vectors(x * step, y * step)

    def to_pixels(self, vectors: Floats) -> tuple[Floats, Floats]:
        azimuth, zenith_angle = spherical_angles(vectors)
        step = 2 * np.pi / self.width
        return azimuth / step, zenith_angle / step

    def solid_angles(self, rows: slice = ALL, columns: slice = ALL) -> Floats:
        x, y = self.centres(rows, columns)
        step = 2 * np.pi / self.width
        return np.broadcast_to(2 * step * np.sin(step / 2) * np.sin(y * step), (y.size, x.size))

    def covered(self, rows: slice = ALL, columns: slice = ALL) -> Mask:
        x, y = self.centres(rows, columns)
        return np.ones((y.size, x.size), bool)


@dataclass(frozen=True)
class Radial(Projection):
    """A projection in which the angle from an axis depends only on the distance r from a centre.

    r is 1 on the image circle.
    """

    @property
    @abstractmethod
    def circle(self) -> tuple[float, float, float]:
        """The image circle in pixels: x, y and radius."""

    @property
    def reach(self) -> float:
        """The r beyond which nothing counts."""
        return 1.0

    @property
    def axes(self) -> Floats:
        """The world vectors of image right, image down and the optical axis, as rows."""
        return np.diag([-1.0, -1.0, 1.0])

    @abstractmethod
    def angle_at(self, r: Floats) -> Floats:
        """Return the angle from the axis, in radians."""

    @abstractmethod
    def radius_at(self, angle: Floats) -> Floats:
        """Invert `angle_at`."""

    @property
    def pixel_angle(self) -> float:
        return float(2 * np.sin(self.angle_at(np.array(1.0)) / 2) / self.circle[2])

    def to_directions(self, x: Floats, y: Floats) -> Floats:
        centre_x, centre_y, radius = self.circle
        right, down = (x - centre_x) / radius, (y - centre_y) / radius
        r = np.maximum(np.sqrt(right * right + down * down), 1e-30)
        # The mapping goes on past the rim, but stops short of its singularity at the nadir.
        angle = self.angle_at(np.minimum(r, 1.25))
        across = np.sin(angle) / r
        return np.stack([right * across, down * across, np.cos(angle)], axis=-1) @ self.axes

    def to_pixels(self, vectors: Floats) -> tuple[Floats, Floats]:
        centre_x, centre_y, radius = self.circle
        right, down, ahead = np.tensordot(self.axes, vectors, (1, -1))
        across = np.maximum(np.sqrt(right * right + down * down), 1e-30)
        scale = self.radius_at(np.arctan2(across, ahead)) * radius / across
        return centre_x + right * scale, centre_y + down * scale

    def solid_angles(self, rows: slice = ALL, columns: slice = ALL) -> Floats:
        from skyprep.geometry.solid_angles import pixel_solid_angles  # Numba is slow to import

        return pixel_solid_angles(self, rows, columns)


@dataclass(frozen=True)
class Dome(Radial):
    """A square view from below: the horizon is the inscribed circle, north up, east left."""

    def __post_init__(self) -> None:
        if self.width < 2:
            raise SkyError(f"a {self.name} image needs a width of 2 or more, not {self.width}.")

    @property
    def shape(self) -> tuple[int, int]:
        return self.width, self.width

    @property
    def circle(self) -> tuple[float, float, float]:
        return self.width / 2, self.width / 2, self.width / 2

    def covered(self, rows: slice = ALL, columns: slice = ALL) -> Mask:
        radius = self.width / 2
        x, y = (np.maximum(abs(c - radius) - 0.5, 0) for c in self.centres(rows, columns))
        return x * x < radius * radius - y * y


class Stereographic(Dome):
    """r = tan(θ/2). Conformal, so clouds near the horizon are not squashed."""

    name = "stereographic"

    def angle_at(self, r: Floats) -> Floats:
        return 2 * np.arctan(r)

    def radius_at(self, angle: Floats) -> Floats:
        return np.tan(angle / 2)


class SkyAngular(Dome):
    """r = θ / 90°: the equidistant fisheye, or angular map."""

    name = "skyangular"

    def angle_at(self, r: Floats) -> Floats:
        return r * (np.pi / 2)

    def radius_at(self, angle: Floats) -> Floats:
        return angle / (np.pi / 2)


class Equisolid(Dome):
    """r = √2 sin(θ/2). Equal-area: every whole pixel has the same solid angle."""

    name = "equisolid"

    def angle_at(self, r: Floats) -> Floats:
        return 2 * np.arcsin(r / np.sqrt(2))

    def radius_at(self, angle: Floats) -> Floats:
        return np.sqrt(2) * np.sin(angle / 2)


PROJECTIONS: dict[str, type[LatLong | Stereographic | SkyAngular | Equisolid]] = {
    kind.name: kind for kind in (Stereographic, SkyAngular, Equisolid, LatLong)
}


def projection_named(name: str, width: int) -> Projection:
    """Return one of the four standard projections."""
    if name not in PROJECTIONS:
        raise SkyError(f"unknown projection {name!r}. Choose from {', '.join(PROJECTIONS)}.")
    if width > MAX_WIDTH:
        raise SkyError(f"a width of {width} is above the limit of {MAX_WIDTH}.")
    return PROJECTIONS[name](width)
