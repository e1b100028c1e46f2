"""Marching rays from the eye through one layer, to the few points at which each is shaded.

Every ray samples the same spheres about the eye, and the density between samples is integrated
exactly, so nothing is jittered and the picture has no noise.
"""

from typing import NamedTuple

import numpy as np

from skyprep.render.field import CURVATURE, Field, mean_fill, probe
from skyprep.render.lanes import (
    WIDTH,
    Lanes,
    any_of,
    exp,
    floor,
    least,
    load,
    most,
    spread,
    sqrt,
    store,
    where,
)
from skyprep.support.arrays import Image
from skyprep.support.kernels import inlined, kernel

OPAQUE = 6.0
POINTS = 8
"""The most that a ray has in one layer."""
_CUTS = np.array([0.35, 1.0, 2.1, np.inf])  # optical depths between points
_MOST_STEPS = 2048


class Hits(NamedTuple):
    """Points × rays. Each stands for a stretch of cloud. A ray's list ends at a depth of 0."""

    distance: Image
    depth: Image


def march(
    field: Field, rays: Image, pixel_angle: float, limits: Image, opaque: float = OPAQUE
) -> Hits:
    """`rays` are 3 × a multiple of `WIDTH`. Each stops at its limit, which opaque cloud lowers."""
    hits = Hits(*np.zeros((2, POINTS, rays.shape[1]), np.float32))
    steps = np.empty((_MOST_STEPS, 5, WIDTH), np.float32)
    _march(field, rays, float(pixel_angle), limits, float(opaque), steps, *hits)
    return hits


@inlined
def distance_to(height: float, up: Lanes) -> Lanes:
    return 2 * height / (up + sqrt(up * up + (1 - up * up) * (4 * CURVATURE * height)))


@kernel()
def _march(
    field: Field,
    rays: Image,
    pixel_angle: float,
    limits: Image,
    opaque: float,
    steps: Image,
    distances: Image,
    depths: Image,
) -> None:
    form = field.form[0]
    growth = min(0.0015 + 1.5 * pixel_angle, 0.008)
    origin = form.step / growth  # rung n of the ladder lies at origin × (exp(n × growth) - 1)
    for first in range(0, rays.shape[1], WIDTH):
        x, y, z = load(rays[0], first), load(rays[1], first), load(rays[2], first)
        t = distance_to(form.floor + 1e-4, z)
        end = least(distance_to(form.ceiling - 1e-4, z), load(limits, first))
        clearance, fill, extinction = probe(field, x * t, y * t, z * t, t * pixel_angle)
        for lane in range(WIDTH):
            steps[0, 0, lane] = np.floor(np.log(1 + t[lane] / origin) / growth)
        rung, total, count = load(steps, 0), spread(0), 0
        going = t < end
        while any_of(going) and count < _MOST_STEPS:
            leap = floor(least(clearance / ((t + origin) * growth), 0.2 / growth))
            stride = floor(1 + 0.7 * total)
            rungs = most(leap, stride)
            onward = where(going, least(origin * exp((rung + rungs) * growth) - origin, end), t)
            at = where(going, onward, 1e-3)  # an idle lane waits in clear air, which is cheap
            ahead, filled, extinction = probe(field, x * at, y * at, z * at, onward * pixel_angle)
            # A leap that lands in cloud is taken back, and tried at half the length.
            overshot = (leap > stride) & (filled > 0)
            clearance = where(overshot, least(clearance, onward - t) * 0.5, ahead)
            rung += where(overshot, 0, rungs)
            onward, filled = where(overshot, t, onward), where(overshot, fill, filled)
            depth = mean_fill(fill, filled) * extinction * (onward - t)
            if any_of(depth > 0):
                for row, value in enumerate((t, onward, fill, filled, depth)):
                    store(steps, (5 * count + row) * WIDTH, value)
                count += 1
            t, fill, total = onward, filled, total + depth
            going = (t < end) & (total < opaque)
        store(limits, first, where(total < opaque, load(limits, first), t))
        for lane in range(WIDTH):
            _gather_points(steps, count, lane, distances, depths, first + lane)


@inlined
def _gather_points(
    steps: Image, count: int, lane: int, distances: Image, depths: Image, ray: int
) -> None:
    """Merge a ray's steps into points, each at the mean distance of what the eye sees of it."""
    point, cut, total = 0, 0, 0.0
    held, weight, moment, began = 0.0, 0.0, 0.0, 0.0
    for index in range(count):
        depth = steps[index, 4, lane]
        if depth <= 0:
            continue
        near, far = steps[index, 0, lane], steps[index, 1, lane]
        if held > 0 and near > 1.12 * began + 0.1 and point < POINTS - 1:  # another cloud
            distances[point, ray], depths[point, ray] = moment / weight, held
            point, held, weight, moment = point + 1, 0.0, 0.0, 0.0
        left = np.float64(depth)
        while left > 0:
            part = min(left, _CUTS[cut] - total)
            share = (depth - left + min(part / 2, 1)) / depth
            place = _place(steps[index, 2, lane], steps[index, 3, lane], share)
            seen = part / ((1 + held) * (1 + held + part)) + 1e-30
            began = began if held > 0 else near
            weight, moment = weight + seen, moment + seen * (near + (far - near) * place)
            held, total, left = held + part, total + part, left - part
            if left > 0:
                cut += 1
                if held > 0 and point < POINTS - 1:
                    distances[point, ray], depths[point, ray] = moment / weight, held
                    point, held, weight, moment = point + 1, 0.0, 0.0, 0.0
    if held > 0:
        distances[point, ray], depths[point, ray] = moment / weight, held


@inlined
def _place(first: float, last: float, share: float) -> float:
    """Return how far along a step this share of its optical depth is reached."""
    if abs(last - first) < 0.01:
        return share
    area = _area(first) + share * (_area(last) - _area(first))
    return (((3 * area) ** (1 / 3) if area < 1 / 3 else area + 2 / 3) - first) / (last - first)


@inlined
def _area(fill: float) -> float:
    return max(fill, 0.0) ** 3 / 3 if fill < 1 else fill - 2 / 3
