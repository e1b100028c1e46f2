"""The part of an image that holds a cone of directions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyprep.geometry.directions import Direction, unit_vectors
from skyprep.geometry.projections import Dome, LatLong, Projection
from skyprep.support.arrays import Floats

_BAND_PIXELS = 1 << 18


class Pixels(NamedTuple):
    """Some of a grid's pixels, as flat arrays."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    directions: Floats
    solid_angles: Floats


def tangent_axes(direction: Direction) -> Floats:
    """Return the unit vectors of rising azimuth and rising elevation there, as rows."""
    return local_frame(direction)[:2]


def local_frame(direction: Direction) -> Floats:
    """Return those and the direction itself: the rotation that takes the zenith there."""
    azimuth, zenith_angle = direction.azimuth, 90 - direction.elevation
    angles = [azimuth + 90, azimuth, azimuth], [90, zenith_angle - 90, zenith_angle]
    return unit_vectors(*np.radians(angles))


def cone_bounds(
    projection: Projection, centre: Direction, radius_deg: float
) -> tuple[float, float, float, float]:
    """Return left, right, top and bottom of a box around the cone, in pixel coordinates.

    In a lat-long image, left and right may lie past the seam: take columns modulo the width.
    """
    height, width = projection.shape
    radius = np.radians(radius_deg)
    if isinstance(projection, LatLong):
        x, y = projection.to_pixels(centre.vector)
        per_radian = width / (2 * np.pi)
        top, bottom = max(y - radius * per_radian, 0), min(y + radius * per_radian, height)
        if abs(centre.elevation) + radius_deg >= 90:
            return 0, width, top, bottom
        half = np.arcsin(np.sin(radius) / np.cos(np.radians(centre.elevation))) * per_radian
        return float(x - half), float(x + half), top, bottom
    outline = unit_vectors(np.linspace(0, 2 * np.pi, 64), 1.01 * radius)
    x, y = projection.to_pixels(outline @ local_frame(centre))
    left, right = np.clip([x.min(), x.max()], 0, width)
    top, bottom = np.clip([y.min(), y.max()], 0, height)
    return left, right, top, bottom


def cone_windows(
    projection: Projection, centre: Direction, radius_deg: float
) -> list[tuple[slice, slice]]:
    """Return rows and columns that hold the cone: two windows where it crosses the seam."""
    left, right, top, bottom = cone_bounds(projection, centre, radius_deg)
    rows = slice(int(top), int(np.ceil(bottom)))
    first, last, width = int(np.floor(left)), int(np.ceil(right)), projection.width
    spans = [(first + shift, last + shift) for shift in (-width, 0, width)]
    columns = [slice(max(start, 0), min(stop, width)) for start, stop in spans]
    return [(rows, span) for span in columns if span.start < span.stop and rows.start < rows.stop]


def cone_pixels(projection: Projection, centre: Direction, radius_deg: float) -> Iterator[Pixels]:
    """Yield the cone's pixels that lie above the horizon, a band at a time."""
    for rows, columns in cone_windows(projection, centre, radius_deg):
        step = max(1, _BAND_PIXELS // (columns.stop - columns.start))
        for top in range(rows.start, rows.stop, step):
            band = slice(top, min(top + step, rows.stop))
            directions = projection.directions(band, columns)
            solid_angles = projection.solid_angles(band, columns)
            within = directions @ centre.vector > np.cos(np.radians(radius_deg))
            within &= solid_angles > 0
            if not isinstance(projection, Dome):
                within &= directions[..., 2] >= 0
            down, across = np.nonzero(within)
            yield Pixels(
                down + top, across + columns.start, directions[within], solid_angles[within]
            )


def whole_cone(projection: Projection, centre: Direction, radius_deg: float) -> Pixels:
    """Return all of `cone_pixels` at once, to a radius of 85° at most."""
    parts = cone_pixels(projection, centre, min(radius_deg, 85.0))
    return Pixels._make(np.concatenate(column) for column in zip(*parts, strict=True))
