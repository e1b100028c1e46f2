"""A layer of cloud as a function of position: unbounded, and detailed at every scale.

Positions are east, north and up from the eye, in km. Noise is summed into a rough distance from
the cloud's surface, positive inside, and extinction rises with it, after Schneider and Vos (2015).
"""

from typing import NamedTuple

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
        ("wavelength", "f4"),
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
        ("roughness", "f4"),  # the furthest that the rest move a surface
        ("taper", "f4", 3),  # how far the outline shrinks with height: linear, square, and anvil
        ("flatness", "f4"),  # of the base and the lid
        ("sag", "f4"),  # km that the base drops for each km inside the outline
        ("softness", "f4", 2),  # km from a surface to full extinction, at the base and top
        ("patchiness", "f4"),  # how far softness varies from place to place
        ("extinction", "f4", 2),  # per km, at the base and top
        ("stride", "f4"),  # how far it is safe to march, for each km outside
        ("step", "f4"),  # the shortest worth marching
        ("voxel_corner", "f4", 3),
        ("voxels_per_km", "f4", 3),
    ]
)
_LOOSENESS = 0.012  # radians by which noise moves a painted outline
_BLUR = 0.6  # how far noise that is too fine to see softens an edge, in its amplitudes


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
    """Return the depth inside cloud, that depth over the softness, and the full extinction.

    Noise finer than `footprint` is left out, and softens the edge instead.
    """
    form = field.form[0]
    height = height_of(x, y, z)
    if field.voxels.size:
        return spread(0), _voxel(field, x, y, height), spread(form.extinction[0])
    above = height - form.base
    share = saturate(above * (1 / form.thickness))
    anvil = saturate(share * 5 - 3.6)
    depth = form.bias - share * (form.taper[0] + share * form.taper[1])
    depth += anvil * anvil * form.taper[2]
    distance, margin = sqrt(x * x + y * y + z * z), spread(1)
    if field.paint.size:
        bias, margin = _painted(field.paint, x, y, most(z, 0) + distance)
        depth += bias

    last, before, unseen, soft = spread(0), spread(0), spread(0), spread(1)
    outside, region = depth, spread(0)
    for index in range(len(field.octaves)):
        octave = field.octaves[index]
        if index == form.outline_octaves:
            if field.paint.size:
                depth = least(depth, (margin + _LOOSENESS * last) * distance)
            above += form.sag * least(depth, form.thickness)
            lid = least(most(above, -1), form.base + form.thickness - height) * form.flatness
            depth = _smooth_least(depth, lid, form.roughness)
            outside = depth + form.roughness + sqrt(unseen) * _BLUR
            if not any_of(outside > 0):
                break
        amplitude = mix(octave.amplitude[0], octave.amplitude[1], share)
        amplitude *= 1 + region * octave.regional
        seen = saturate(1.6 - footprint * (3.2 / octave.wavelength))
        unseen += amplitude * amplitude * (1 - seen * seen)
        if any_of(seen > 0):
            to, warp = octave.to_texels, octave.warp
            u = x * to[0, 0] + y * to[0, 1] + height * to[0, 2] + to[0, 3]
            v = x * to[1, 0] + y * to[1, 1] + height * to[1, 2] + to[1, 3]
            w = x * to[2, 0] + y * to[2, 1] + height * to[2, 2] + to[2, 3]
            u += last * warp[0, 0] + before * warp[0, 1]
            v += last * warp[1, 0] + before * warp[1, 1]
            w += last * warp[2, 0] + before * warp[2, 1]
            last, before = sample(field.textures[octave.texture], u, v, w) * seen, last
            depth += last * amplitude
        if index == 0:
            region = least(most(last * 0.8, -1), 1)
        elif index == form.outline_octaves:
            soft = 1 + form.patchiness * least(most(last * -0.6, -1), 1)

    blur = sqrt(unseen) * _BLUR
    depth = least(depth + blur, outside)
    softness = mix(form.softness[0], form.softness[1], share) * soft + 2 * blur + footprint
    depth = where(outside > 0, depth, outside)
    return depth, depth / softness, mix(form.extinction[0], form.extinction[1], share)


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
