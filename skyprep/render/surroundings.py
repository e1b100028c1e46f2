"""What surrounds each point that is shaded: the grid's light there, and the cloud close by."""

from typing import NamedTuple

import numpy as np

from skyprep.render.field import Field, height_of, mean_fill, probe
from skyprep.render.grid import bilinear, cell_width, locate, trilinear
from skyprep.render.lanes import (
    WIDTH,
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
from skyprep.render.layer import Layer
from skyprep.render.light import BEAM, EXTINCTION, FLUX, Light
from skyprep.render.march import Hits
from skyprep.render.phase import beam_table, beam_towards_eye
from skyprep.support.arrays import Image
from skyprep.support.kernels import inlined, kernel, outlined

FEATURES = 14
SPREAD_BEAM, FAR_BEAM, OUTWARD, SUNLIGHT, DIFFUSE = (FEATURES + n for n in (0, 1, 2, 3, 6))
_ROWS = DIFFUSE + 3
_SUN_STEPS = np.power(np.arange(1, 6) / 5, 2.2, dtype=np.float32)
_BULK_STEPS = np.array([0.25, 1.0], np.float32)
_IDLE_KM = 1000.0  # a footprint at which an idle lane asks for no noise
_Vector = tuple[Lanes, Lanes, Lanes]


class _Optics(NamedTuple):
    table: Image
    turned: float
    """One less the asymmetry: optical depth times this is transport depth."""
    upright: float


def surroundings(layer: Layer, light: Light, rays: Image, pixel_angle: float, hits: Hits) -> Image:
    """Return points × packets of rays × rows × `WIDTH`. Only packets with a hit are set.

    The first `FEATURES` rows describe the geometry. Then come what the spreading beam sends to the
    eye, the share of the beam that reaches the neighbourhood, the diffuse light's v / u along the
    ray, and RGB sunlight and diffuse radiance.
    """
    rows = np.empty((len(hits.depth), rays.shape[1] // WIDTH, _ROWS, WIDTH), np.float32)
    optics = _Optics(beam_table(layer.phase), 1 - layer.phase.asymmetry, float(layer.upright))
    _describe(layer.field, light, optics, rays, float(pixel_angle), *hits, rows)
    return rows


@kernel()
def _describe(
    field: Field,
    light: Light,
    optics: _Optics,
    rays: Image,
    pixel_angle: float,
    distances: Image,
    depths: Image,
    described: Image,
) -> None:
    form, turned = field.form[0], optics.turned
    sun = spread(light.sun[0]), spread(light.sun[1]), spread(light.sun[2])
    onward, zenith = (0 - sun[0], 0 - sun[1], 0 - sun[2]), (spread(0), spread(0), spread(1))
    bulk = spread(0.4 * (form.ceiling - form.floor))
    for first in range(0, rays.shape[1], WIDTH):
        ray = load(rays[0], first), load(rays[1], first), load(rays[2], first)
        cosine, before = ray[0] * sun[0] + ray[1] * sun[1] + ray[2] * sun[2], spread(0)
        for point in range(len(depths)):
            t, depth = load(distances[point], first), load(depths[point], first)
            if not any_of(depth > 0):
                break
            here, footprint, cell = _along(ray, t), t * pixel_angle, cell_width(light.grid, t)
            # A point stands for a stretch of cloud, in which the finest noise would only marble it.
            footprint = where(depth > 0, most(footprint, 2 * form.step), _IDLE_KM)
            _, fill, extinction = probe(field, *here, footprint)
            reach = _reach(field, light, cell, height_of(*here))
            sunward = _depth(field, here, fill, sun, reach, _SUN_STEPS, footprint, 0.12)
            behind = _depth(field, here, fill, onward, bulk, _BULK_STEPS, footprint, 0.25)
            above = _depth(field, here, fill, zenith, bulk, _BULK_STEPS, footprint, 0.25)
            beyond = _depth(field, here, fill, ray, bulk, _BULK_STEPS, footprint, 0.25)
            rows = described[point, first // WIDTH]
            features = (
                exp(sunward * -turned),
                cell,
                cell,
                cell,
                cosine,
                sqrt(most(0.5 - 0.5 * cosine, 0)),
                ray[2],
                sun[2],
                spread(optics.upright),
                exp((before + least(depth * 0.5, 1)) * (-2 * turned)),
                1 / (1 + behind * turned),
                1 / (1 + above * turned),
                1 / (1 + beyond * turned),
                1 / (1 + cell * extinction * (0.3 * turned)),
            )
            for row in range(FEATURES):
                store(rows, row * WIDTH, features[row])
            end = here[0] + reach * sun[0], here[1] + reach * sun[1], here[2] + reach * sun[2]
            for lane in range(WIDTH):
                _look_up(light, optics.table, ray, here, end, lane, rows)
            before += depth


@inlined
def _look_up(
    light: Light, table: Image, ray: _Vector, here: _Vector, end: _Vector, lane: int, rows: Image
) -> None:
    level, column, row = locate(light.grid, end[0][lane], end[1][lane], end[2][lane])
    far = trilinear(light.cells, level, column, row)[BEAM]
    level, column, row = locate(light.grid, here[0][lane], here[1][lane], here[2][lane])
    cell, columns = trilinear(light.cells, level, column, row), light.sunlight.shape[1]
    at = int(level) * columns + int(column)
    sunlight = bilinear(light.sunlight, at, columns, level - int(level), column - int(column))
    outward = 0.0
    for axis in range(3):
        outward += cell[FLUX + axis] * ray[axis][lane]
        rows[SUNLIGHT + axis, lane], rows[DIFFUSE + axis, lane] = sunlight[axis], cell[axis]
    rows[1, lane], rows[2, lane] = 1 / (1 + cell[EXTINCTION] * rows[1, lane]), cell[BEAM]
    rows[3, lane] = rows[FAR_BEAM, lane] = far
    rows[SPREAD_BEAM, lane] = max(beam_towards_eye(table, rows[4, lane], rows[0, lane] * far), 0)
    rows[OUTWARD, lane] = min(max(outward / (cell[0] + cell[1] + cell[2] + 1e-30), -1), 1)


@inlined
def _along(ray: _Vector, t: Lanes) -> _Vector:
    return ray[0] * t, ray[1] * t, ray[2] * t


@inlined
def _reach(field: Field, light: Light, cell: Lanes, height: Lanes) -> Lanes:
    """Return how far to look towards the sun before the grid's shadows will do."""
    form, rise = field.form[0], light.sun[2]
    room = form.ceiling - height if rise > 0 else height - form.floor
    leaving = (room + 0.1 * (form.ceiling - form.floor)) * (1 / max(abs(rise), 0.02))
    return least(least(cell * 2.5 + 0.2, 4), leaving)


@outlined
def _depth(
    field: Field,
    start: _Vector,
    fill: Lanes,
    towards: _Vector,
    reach: Lanes,
    shares: Image,
    footprint: Lanes,
    cone: float,
) -> Lanes:
    """Return the optical depth along a cone, from a few samples."""
    t, total = spread(0), spread(0)
    for share in shares:
        onward = reach * share
        x, y, z = _along(towards, onward)
        width = most(footprint, (onward - t) * cone)
        _, filled, extinction = probe(field, start[0] + x, start[1] + y, start[2] + z, width)
        total += mean_fill(fill, filled) * extinction * (onward - t)
        t, fill = onward, filled
    return total
