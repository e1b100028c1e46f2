"""A plain path tracer for one layer of cloud in a vacuum, over black ground."""

import numpy as np

from skyprep.render.field import Field, height_of, mean_fill, probe
from skyprep.render.lanes import (
    WIDTH,
    Flags,
    Lanes,
    any_of,
    exp,
    least,
    load,
    most,
    spread,
    sqrt,
    store,
    where,
)
from skyprep.render.march import distance_to
from skyprep.support.arrays import Floats, Image
from skyprep.support.kernels import inlined, kernel, outlined

ASYMMETRY = 0.85
# After so many turns a path has forgotten its direction, and a thinner cloud of a smaller
# asymmetry does as well (van de Hulst's similarity).
_EXACT_TURNS, _LATER_ASYMMETRY = 13, 0.6
_DICE = 1 << 18
_Vector = tuple[Lanes, Lanes, Lanes]


def trace_paths(
    field: Field, sun: Floats, rays: Image, pixel_angle: float, packets: int, seed: int
) -> Image:
    """Return the cloud's radiance along 3 × N rays: under a unit sun, and under a unit sky."""
    rng = np.random.default_rng(seed)
    turns = rng.uniform(0, 2 * np.pi, _DICE)
    dice = np.array([rng.exponential(1, _DICE), rng.random(_DICE), np.cos(turns), np.sin(turns)])
    sums = np.zeros((2, rays.shape[1], WIDTH), np.float32)
    _trace(field, tuple(sun), rays, pixel_angle, packets, dice.astype(np.float32), sums)
    return sums.mean(axis=2) / packets


@kernel()
def _trace(
    field: Field,
    sun: tuple[float, float, float],
    rays: Image,
    pixel_angle: float,
    packets: int,
    dice: Image,
    sums: Image,
) -> None:
    towards, roll = (spread(sun[0]), spread(sun[1]), spread(sun[2])), 1
    for ray in range(rays.shape[1]):
        sunlit, skylit = spread(0), spread(0)
        for _ in range(packets):
            way = spread(rays[0, ray]), spread(rays[1, ray]), spread(rays[2, ray])
            t = distance_to(field.form[0].floor + 1e-4, way[2])
            place, alive, turn = (way[0] * t, way[1] * t, way[2] * t), t > 0, 0
            while any_of(alive) and turn < 600:
                g = ASYMMETRY if turn < _EXACT_TURNS else _LATER_ASYMMETRY
                thinning = (1 - ASYMMETRY) / (1 - g)
                roll = (roll * 48271) % 2147483647
                at = roll % (_DICE - WIDTH)
                free = load(dice[0], at) / thinning
                place, left = _fly(field, place, way, where(alive, free, 0), pixel_angle)
                if turn:
                    skylit += where(alive & (left > 0) & (way[2] > 0), 1, 0)
                alive = alive & (left < 1e-9)
                if turn == _EXACT_TURNS - 1:  # the sun's side of this turn is thinned already
                    thinning = (1 - ASYMMETRY) / (1 - _LATER_ASYMMETRY)
                opaque = where(alive, 8 / thinning, 0)
                shade = (opaque - _fly(field, place, towards, opaque, pixel_angle)[1]) * thinning
                cosine = way[0] * sun[0] + way[1] * sun[1] + way[2] * sun[2]
                square = 1 + g * g - 2 * g * cosine
                phase = (1 - g * g) / (4 * np.pi) / (square * sqrt(square))
                sunlit += where(alive & (shade < 7.99), phase * exp(0 - shade), 0)
                way, turn = _scatter(way, g, dice, at), turn + 1
        store(sums[0], ray * WIDTH, sunlit)
        store(sums[1], ray * WIDTH, skylit)


@outlined
def _fly(
    field: Field, start: _Vector, way: _Vector, depth: Lanes, pixel_angle: float
) -> tuple[_Vector, Lanes]:
    """Go through an optical depth. Return where that ends, and what is left on escaping."""
    form = field.form[0]
    x, y, z = start
    footprint = sqrt(x * x + y * y + z * z) * pixel_angle
    clearance, fill, extinction = probe(field, x, y, z, footprint)
    going: Flags = depth > 0
    for count in range(400):
        if not any_of(going):
            break
        height, rise = height_of(x, y, z), height_of(x + way[0], y + way[1], z + way[2])
        rise -= height
        room = where(rise > 0, form.ceiling - 5e-5, form.floor + 5e-5) - height
        room = most(room / where(rise > 0, rise + 1e-6, rise - 1e-6), 0)
        step = most(clearance * 0.4, (form.step * 1.5 + footprint) * (1 + count * 0.1))
        step = where(going, least(step, room), 0)
        ahead = x + way[0] * step, y + way[1] * step, z + way[2] * step
        clearance, filled, extinction = probe(field, *ahead, footprint)
        crossed = mean_fill(fill, filled) * extinction * step
        stops = crossed > depth
        going = going & (crossed < depth) & (step < room)
        step *= where(stops, depth / (crossed + 1e-30), 1)
        x, y, z = x + way[0] * step, y + way[1] * step, z + way[2] * step
        depth, fill = most(depth - crossed, 0), filled
    return (x, y, z), depth


@inlined
def _scatter(way: _Vector, g: float, dice: Image, at: int) -> _Vector:
    """Sample Henyey and Greenstein's function, in the frame of Duff et al. (2017)."""
    ratio = (1 - g * g) / (1 - g + 2 * g * load(dice[1], at))
    cosine = (1 + g * g - ratio * ratio) * (0.5 / g)
    sine = sqrt(most(1 - cosine * cosine, 0))
    u, v, (x, y, z) = sine * load(dice[2], at), sine * load(dice[3], at), way
    sign = where(z < 0, -1, 1)
    a = -1 / (sign + z)
    return (
        u * (1 + sign * x * x * a) + v * x * y * a + cosine * x,
        u * sign * x * y * a + v * (sign + y * y * a) + cosine * y,
        cosine * z - u * sign * x - v * y,
    )
