"""Directions in the sky. Vectors are east, north, up."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from skyprep.support.arrays import Floats


def unit_vectors(azimuth: Floats | float, zenith_angle: Floats | float) -> Floats:
    """Return vectors along a new last axis, from angles in radians that broadcast."""
    across = np.sin(zenith_angle)
    east = across * np.sin(azimuth)
    vectors = np.empty((*east.shape, 3), east.dtype)
    vectors[..., 0], vectors[..., 1] = east, across * np.cos(azimuth)
    vectors[..., 2] = np.cos(zenith_angle)
    return vectors


def spherical_angles(vectors: Floats) -> tuple[Floats, Floats]:
    """Return azimuth in [0, 2π) and zenith angle, in radians."""
    east, north, up = np.moveaxis(vectors, -1, 0)
    return np.arctan2(east, north) % (2 * np.pi), np.arctan2(np.hypot(east, north), up)


def angle_between(first: Floats, second: Floats) -> Floats:
    """Return degrees between unit vectors. Unlike arccos, this is precise at small angles."""
    chord = np.linalg.norm(first - second, axis=-1)
    return np.degrees(2 * np.arcsin(np.minimum(chord / 2, 1)))


@dataclass(frozen=True)
class Direction:
    """Degrees clockwise from north, and degrees above the horizon."""

    azimuth: float
    elevation: float

    @classmethod
    def from_vector(cls, vector: Floats) -> Self:
        east, north, up = map(float, vector)
        azimuth, zenith_angle = math.atan2(east, north), math.atan2(math.hypot(east, north), up)
        return cls(math.degrees(azimuth % math.tau), 90 - math.degrees(zenith_angle))

    @property
    def vector(self) -> Floats:
        return unit_vectors(np.radians(self.azimuth), np.radians(90 - self.elevation))

    def angle_to(self, other: "Direction") -> float:
        """Return the angle between the two, in degrees."""
        return float(angle_between(self.vector, other.vector))
