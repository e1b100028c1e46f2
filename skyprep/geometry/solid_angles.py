"""The solid angle of polygons in a radial projection's image plane.

By Green's theorem a region's solid angle is ∮ (1 − cos θ) dφ along its outline. With the image
circle's centre as origin and its radius as unit, that is ∮ g(r²) (u dv − v du), where
g = (1 − cos θ) / r² is smooth. Holding θ constant past the rim cuts the region off there exactly.
"""

import math
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from skyprep.support.arrays import Floats, Mask
from skyprep.support.kernels import inlined, kernel

# The square of the rim's r, then the twelve coefficients of g in powers of r².
Measure = tuple[float, ...]
_TERMS = 12
_GAUSS_OFFSET = 0.5 / math.sqrt(3)
_LONGEST_STEP = 0.015  # two-point quadrature over this length is good to 1e-7 of a pixel


class Radial(Protocol):
    """What is needed here of `projections.Radial`, which imports this module."""

    @property
    def reach(self) -> float: ...
    @property
    def circle(self) -> tuple[float, float, float]: ...
    def angle_at(self, radius: Floats, /) -> Floats: ...
    def centres(self, rows: slice, columns: slice) -> tuple[Floats, Floats]: ...
    def covered(self, rows: slice, columns: slice) -> Mask: ...
    def __hash__(self) -> int: ...


@lru_cache(maxsize=64)
def measure_of(projection: Radial) -> Measure:
    def g(r2: Floats) -> Floats:
        return 2 * np.sin(projection.angle_at(np.sqrt(r2)) / 2) ** 2 / r2

    rim = projection.reach**2
    series = Chebyshev.interpolate(g, _TERMS - 1, (0, rim)).convert(kind=Polynomial).coef
    return (rim, *np.pad(series, (0, _TERMS - len(series))).tolist())


@inlined
def _g(m: Measure, s: float) -> float:
    s2 = s * s
    s4 = s2 * s2
    low = m[1] + m[2] * s + (m[3] + m[4] * s) * s2
    middle = m[5] + m[6] * s + (m[7] + m[8] * s) * s2
    high = m[9] + m[10] * s + (m[11] + m[12] * s) * s2
    return low + (middle + high * s4) * s4


@inlined
def _short_edge(m: Measure, u: float, v: float, du: float, dv: float) -> float:
    early, late = 0.5 - _GAUSS_OFFSET, 0.5 + _GAUSS_OFFSET
    first = _g(m, (u + early * du) ** 2 + (v + early * dv) ** 2)
    second = _g(m, (u + late * du) ** 2 + (v + late * dv) ** 2)
    return (u * dv - v * du) * (first + second) / 2


@inlined
def _turn(u: float, v: float, du: float, dv: float) -> float:
    return math.atan2(u * dv - v * du, u * (u + du) + v * (v + dv))


@kernel()
def _any_edge(m: Measure, u: float, v: float, du: float, dv: float) -> float:
    length2 = du * du + dv * dv
    if length2 == 0:
        return 0.0
    at_rim = _g(m, m[0]) * m[0]
    nearest = -(u * du + v * dv) / length2
    half_chord2 = nearest * nearest - (u * u + v * v - m[0]) / length2
    half_chord = math.sqrt(max(half_chord2, 0.0))
    enter, leave = max(nearest - half_chord, 0.0), min(nearest + half_chord, 1.0)
    if leave <= enter:
        return at_rim * _turn(u, v, du, dv)
    total = at_rim * _turn(u, v, enter * du, enter * dv)
    total += at_rim * _turn(u + leave * du, v + leave * dv, (1 - leave) * du, (1 - leave) * dv)
    steps = int((leave - enter) * math.sqrt(length2) / _LONGEST_STEP) + 1
    step = (leave - enter) / steps
    for index in range(steps):
        t = enter + index * step
        total += _short_edge(m, u + t * du, v + t * dv, step * du, step * dv)
    return total


@inlined
def edge_integral(m: Measure, u: float, v: float, du: float, dv: float) -> float:
    """Return one straight edge's signed share of the solid angle of its polygon."""
    inside = max(u * u + v * v, (u + du) ** 2 + (v + dv) ** 2) <= m[0]
    if inside and du * du + dv * dv <= _LONGEST_STEP**2:
        return _short_edge(m, u, v, du, dv)
    return _any_edge(m, u, v, du, dv)


@kernel()
def _cell_solid_angles(
    m: Measure, us: Floats, vs: Floats, wanted: Mask, angles: Floats, tops: Floats
) -> None:
    """`us` and `vs` are the grid lines. Neighbours share the integral along their border."""
    for row in range(len(vs) - 1):
        v, dv, right = vs[row], vs[row + 1] - vs[row], 0.0
        for column in range(len(us) - 1):
            if wanted[row, column]:
                u, du = us[column], us[column + 1] - us[column]
                top, left = tops[column], right
                if row == 0 or not wanted[row - 1, column]:
                    top = edge_integral(m, u, v, du, 0.0)
                if column == 0 or not wanted[row, column - 1]:
                    left = edge_integral(m, u, v, 0.0, dv)
                right = edge_integral(m, us[column + 1], v, 0.0, dv)
                tops[column] = edge_integral(m, u, vs[row + 1], du, 0.0)
                angles[row, column] = max((top - tops[column]) + (right - left), 1e-30)


def pixel_solid_angles(projection: Radial, rows: slice, columns: slice) -> Floats:
    """Return the solid angle of the part of each pixel that lies inside the rim."""
    centre_x, centre_y, radius = projection.circle
    xs, ys = (
        np.append(each - 0.5, each.flat[-1:] + 0.5) for each in projection.centres(rows, columns)
    )
    us, vs = (xs - centre_x) / radius, (ys - centre_y) / radius
    wanted = projection.covered(rows, columns)
    angles = np.zeros(wanted.shape)
    _cell_solid_angles(measure_of(projection), us, vs, wanted, angles, np.empty(len(us)))
    return angles
