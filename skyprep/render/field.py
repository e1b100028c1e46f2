"""A layer of cloud as a function of position: unbounded, and detailed at every scale.

Positions are east, north and up from the eye, in km. Noise is summed into a rough distance from
the cloud's surface, positive inside, and extinction rises with it, after Schneider and Vos (2015).
"""

from typing import Any, NamedTuple

import numpy as np

from skyprep.render.air.model import EARTH_RADIUS_KM
from skyprep.render.lanes import (
    Lanes,
    any_of,
    floor,
    gather,
    least,
    mix,
    most,
    saturate,
    spread,
    sqrt,
    where,
)
from skyprep.render.noise import Cubes, sample
from skyprep.support.arrays import Image
from skyprep.support.kernels import inlined, outlined

CURVATURE = 0.5 / EARTH_RADIUS_KM
OCTAVE = np.dtype(
    [
        ("texture", "i4"),
        ("to_texels", "f4", (3, 4)),  # from east, north, height and 1
        ("warp", "f4", (3, 2)),  # texels for each unit of the last two octaves
        ("amplitude", "f4", 2),  # km, at the layer's base and top
        ("frequency", "f4"),  # of its finest features, per km
        ("reach", "f4"),  # the most that it and those after it can add
        ("fading", "f4"),  # per km, inside that reach
        ("slope", "f4"),  # of the sum of those before it, along a ray
        ("leap", "f4"),  # beyond which they say nothing of what lies ahead
        ("regional", "f4"),  # how far the amplitude follows the first octave
    ]
)
FORM = np.dtype(
    [
        ("base", "f4"),
        ("thickness", "f4"),
        ("floor", "f4"),  # no cloud lies below this height,
        ("ceiling", "f4"),  # or above this
        ("bias", "f4"),  # sets the cover
        ("outline_octaves", "i4"),  # these place the clouds, and the rest roughen them
        ("taper", "f4", 3),  # how far the outline shrinks with height: linear, square, and anvil
        ("flatness", "f4"),  # of the base and the lid
        ("sag", "f4"),  # km that the base drops for each km inside the outline
        ("softness", "f4", 2),  # km from a surface to full extinction, at the base and top
        ("shreds", "f4"),  # the softness that is added outside the main body
        ("extinction", "f4", 2),  # per km, at the base and top
        ("slope", "f4"),  # of all the octaves together
        ("step", "f4"),  # the shortest worth marching
        ("voxel_corner", "f4", 3),
        ("voxels_per_km", "f4", 3),
    ]
)
_LOOSENESS = 0.012  # radians by which noise moves a painted outline
_STEEPNESS, _VISIBLE = 2.5, 0.25  # its slope, and the share of the softness at which cloud shows


class Field(NamedTuple):
    form: np.ndarray
    """One `FORM`."""
    octaves: np.ndarray
    textures: Cubes
    paint: Image
    """Two stereographic maps, east × north, or none: what to add to the bias in each direction
    from the eye, and how many radians that direction lies inside a painted outline."""
    voxels: Image
    """If there are any, they replace the noise: extinction as a share of the form's."""


@inlined
def height_of(x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    return z + (x * x + y * y) * CURVATURE


@outlined
def probe(field: Field, x: Lanes, y: Lanes, z: Lanes, footprint: Lanes) -> tuple[Lanes, ...]:
    """Return the clearance, the depth inside cloud over the softness, and the full extinction.

    The clearance is how far a ray from the eye may go on without meeting cloud. Noise finer than
    `footprint` is left out, and softens the edge instead.
    """
    form = field.form[0]
    height = height_of(x, y, z)
    if field.voxels.size:
        return spread(0), _voxel(field, x, y, height), spread(form.extinction[0])
    share = saturate((height - form.base) * (1 / form.thickness))
    anvil = saturate(share * 5 - 3.6)
    depth = form.bias - share * (form.taper[0] + share * form.taper[1])
    depth += anvil * anvil * form.taper[2]
    distance, margin = sqrt(x * x + y * y + z * z), spread(1)
    if field.paint.size:
        bias, margin = _painted(field.paint, x, y, most(z, 0) + distance)
        depth += bias

    last, before, region, unseen = spread(0), spread(0), spread(0), spread(0)
    clearance, steepness, shred, near = spread(0), spread(0), spread(0), spread(1)
    for index in range(len(field.octaves)):
        octave = field.octaves[index]
        if index == form.outline_octaves:
            if field.paint.size:
                edge = (margin + _LOOSENESS * last) * distance * _STEEPNESS
                depth = mix(depth, least(depth, edge + _VISIBLE * form.softness[0]), near)
            above = height - form.base + form.sag * least(depth, form.thickness)
            lid = least(above, form.base + form.thickness - height) * form.flatness
            steepness = where(lid < depth + octave.reach, z / distance * form.flatness, 0)
            depth = mix(depth, _smooth_least(depth, lid, octave.reach), near)
        if index:
            # Far from cloud the finer octaves fade out, and need not be looked up.
            room = depth + octave.reach
            leap = least(room / (-octave.slope - steepness), octave.leap)
            clearance = most(clearance, where(near < 1, 0, leap))
            near = least(near, saturate(room * octave.fading))
            if not any_of(near > 0):
                break
        amplitude = mix(octave.amplitude[0], octave.amplitude[1], share) * near
        amplitude += amplitude * region * octave.regional
        seen = saturate(1.6 - footprint * octave.frequency)
        unseen += amplitude * amplitude * (1 - seen * seen)
        if any_of(seen > 0):
            noise = _noise(field.textures, octave, x, y, height, last, before)
            last, before = noise * seen, last
            depth += last * amplitude
        if index == 0:
            region = least(most(last * 0.8, -1), 1)
        elif index == form.outline_octaves:
            # Whatever finer noise raises outside the main body is a thin shred.
            shred = saturate(depth * (-2.5 / octave.reach) - 0.3) * near * form.shreds

    # Rounding off the edge keeps the mean extinction that the missing noise would have given.
    blur = sqrt(unseen) * 2 + 1e-6
    edge = depth + blur
    depth = where(edge > blur + blur, depth, where(edge > 0, edge * edge / (blur * 4), edge))
    softness = mix(form.softness[0], form.softness[1], share) + shred
    softness = sqrt(softness * softness + blur * blur + footprint * footprint)
    clearance = most(clearance, where(near < 1, 0, depth / (-form.slope - steepness)))
    return clearance, depth / softness, mix(form.extinction[0], form.extinction[1], share)


@inlined
def _noise(
    cubes: Cubes, octave: Any, x: Lanes, y: Lanes, height: Lanes, last: Lanes, before: Lanes
) -> Lanes:
    to, warp = octave.to_texels, octave.warp
    u = to[0, 3] + x * to[0, 0] + y * to[0, 1] + height * to[0, 2] + before * warp[0, 1]
    v = to[1, 3] + x * to[1, 0] + y * to[1, 1] + height * to[1, 2] + before * warp[1, 1]
    w = to[2, 3] + x * to[2, 0] + y * to[2, 1] + height * to[2, 2] + before * warp[2, 1]
    u, v, w = u + last * warp[0, 0], v + last * warp[1, 0], w + last * warp[2, 0]
    return sample(cubes[octave.texture], u, v, w)


@inlined
def mean_fill(first: Lanes, second: Lanes) -> Lanes:
    """Return the mean share of the full extinction between two samples, so steps do not show.

    The share is the square of the depth over the softness, up to 1. That gives edges a thin veil.
    """
    low, high = least(first, second) - 1e-4, most(first, second)
    start, end = saturate(low), saturate(high)
    rising, full = end - start, most(high, 1) - most(low, 1)
    return (rising * (start * start + start * end + end * end) * (1 / 3) + full) / most(
        high - low, 1e-4
    )


@inlined
def _smooth_least(a: Lanes, b: Lanes, width: float) -> Lanes:
    overlap = most(width - most(a - b, b - a), 0)
    return least(a, b) - overlap * overlap * (0.25 / width)


@inlined
def _painted(paint: Image, x: Lanes, y: Lanes, divisor: Lanes) -> tuple[Lanes, Lanes]:
    side = paint.shape[1]
    scale = side / 2 / (divisor + 1e-6)
    u = least(most(x * scale + (side - 1) / 2, 0), side - 1.001)
    v = least(most(y * scale + (side - 1) / 2, 0), side - 1.001)
    at, across, along = floor(u) * side + floor(v), u - floor(u), v - floor(v)
    return _bilinear(paint[0], at, side, across, along), _bilinear(
        paint[1], at, side, across, along
    )


@inlined
def _voxel(field: Field, x: Lanes, y: Lanes, height: Lanes) -> Lanes:
    form, voxels = field.form[0], field.voxels
    columns, rows, levels = voxels.shape
    u = least(most((x - form.voxel_corner[0]) * form.voxels_per_km[0], 0), columns - 1.001)
    v = least(most((y - form.voxel_corner[1]) * form.voxels_per_km[1], 0), rows - 1.001)
    w = least(most((height - form.voxel_corner[2]) * form.voxels_per_km[2], 0), levels - 1.001)
    at = (floor(u) * rows + floor(v)) * levels + floor(w)
    near = _bilinear(voxels, at, levels, v - floor(v), w - floor(w))
    far = _bilinear(voxels, at + rows * levels, levels, v - floor(v), w - floor(w))
    inside = (height > form.floor) & (height < form.ceiling)
    return where(inside, sqrt(mix(near, far, u - floor(u))), 0)


@inlined
def _bilinear(values: Image, at: Lanes, stride: int, across: Lanes, along: Lanes) -> Lanes:
    near = mix(gather(values, at), gather(values, at + 1), along)
    far = mix(gather(values, at + stride), gather(values, at + (stride + 1)), along)
    return mix(near, far, across)
