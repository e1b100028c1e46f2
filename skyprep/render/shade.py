"""The light that a point in a cloud scatters towards the eye."""

import numpy as np

from skyprep.render.field import Field, height_of, mean_fill, probe
from skyprep.render.grid import bilinear, cell_width, locate, trilinear
from skyprep.render.lanes import WIDTH, Lanes, any_of, exp, least, load, most, spread
from skyprep.render.layer import Layer
from skyprep.render.light import BEAM, FLUX, Light
from skyprep.render.march import Hits
from skyprep.render.phase import beam_table, beam_towards_eye
from skyprep.support.arrays import Image
from skyprep.support.kernels import inlined, kernel

_SUN_STEPS = (np.arange(1, 8, dtype=np.float32) / 7) ** 2.2
TUNE = np.array([1.28, 0.0, 0.0, 0.0, 0.0, 0.0], np.float32)


def shade(layer: Layer, light: Light, rays: Image, pixel_angle: float, hits: Hits) -> Image:
    """Return the source function at each hit: points × rays × RGB."""
    colours = np.empty((*hits.depth.shape, 3), np.float32)
    phase = beam_table(layer.phase), 1 - layer.phase.asymmetry
    _shade(layer.field, light, *phase, rays, float(pixel_angle), *hits, colours, TUNE)
    return colours


@kernel()
def _shade(
    field: Field,
    light: Light,
    table: Image,
    turned: float,
    rays: Image,
    pixel_angle: float,
    distances: Image,
    depths: Image,
    colours: Image,
    tune: Image,
) -> None:
    grid, sun = light.grid, light.sun
    for first in range(0, rays.shape[1], WIDTH):
        east, north, up = load(rays[0], first), load(rays[1], first), load(rays[2], first)
        cosine = east * sun[0] + north * sun[1] + up * sun[2]
        for point in range(len(depths)):
            if not any_of(load(depths[point], first) > 0):
                break
            t = load(distances[point], first)
            x, y, z = east * t, north * t, up * t
            reach = _reach(field, light, t, height_of(x, y, z))
            near = exp(_depth_to_sun(field, sun, x, y, z, reach, t * pixel_angle) * -turned)
            ends = x + reach * sun[0], y + reach * sun[1], z + reach * sun[2]
            for lane in range(WIDTH):
                if depths[point, first + lane] <= 0:
                    continue
                level, column, row = locate(grid, ends[0][lane], ends[1][lane], ends[2][lane])
                beam = near[lane] * trilinear(light.cells, level, column, row)[BEAM]
                level, column, row = locate(grid, x[lane], y[lane], z[lane])
                cell, columns = trilinear(light.cells, level, column, row), light.clear.shape[1]
                at = int(level) * columns + int(column)
                sunlight = bilinear(light.sunlight, at, columns, level % 1, column % 1)
                outward = (
                    cell[FLUX] * east[lane]
                    + cell[FLUX + 1] * north[lane]
                    + cell[FLUX + 2] * up[lane]
                ) / (cell[FLUX + 3] + 1e-30)
                diffuse = cell * (1 - tune[0] * outward)
                direct = beam_towards_eye(table, cosine[lane], beam)
                direct += tune[1] * (beam - cell[BEAM])
                source = most(diffuse + sunlight * direct, diffuse * 0.3)
                for colour in range(3):
                    colours[point, first + lane, colour] = max(source[colour], 0)


@inlined
def _reach(field: Field, light: Light, distance: Lanes, height: Lanes) -> Lanes:
    """Return how far to look towards the sun before the grid's shadows will do."""
    form, rise = field.form[0], light.sun[2]
    room = form.ceiling - height if rise > 0 else height - form.floor
    leaving = (room + 0.1 * (form.ceiling - form.floor)) * (1 / max(abs(rise), 0.02))
    return least(least(cell_width(light.grid, distance) * 2.5 + 0.15, 4), leaving)


@inlined
def _depth_to_sun(
    field: Field,
    sun: tuple[float, float, float],
    x: Lanes,
    y: Lanes,
    z: Lanes,
    reach: Lanes,
    footprint: Lanes,
) -> Lanes:
    fill = probe(field, x, y, z, footprint)[1]
    t, total = spread(0), spread(0)
    for share in _SUN_STEPS:
        onward = reach * share
        u, v, w = x + onward * sun[0], y + onward * sun[1], z + onward * sun[2]
        _, filled, extinction = probe(field, u, v, w, most(footprint, (onward - t) * 0.12))
        total += mean_fill(fill, filled) * extinction * (onward - t)
        t, fill = onward, filled
    return total
