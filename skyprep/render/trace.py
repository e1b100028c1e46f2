"""What the eye sees along rays: layers of cloud and the air between them, front to back."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.render.aerial import Aerial, aerial_table, air_before, bearing_of
from skyprep.render.air.model import Air
from skyprep.render.grid import grid_for
from skyprep.render.lanes import WIDTH, spread
from skyprep.render.layer import Layer
from skyprep.render.light import solve_light
from skyprep.render.march import OPAQUE, POINTS, march
from skyprep.render.shade import shade
from skyprep.support.arrays import Floats, Image
from skyprep.support.kernels import kernel
from skyprep.support.threads import in_threads

Map = Callable[[Callable[[int], Image], Iterable[int]], Iterable[Image]]
FINAL_GRID, DRAFT_GRID = (352, 1.0), (96, 0.5)
_RAYS_AT_ONCE = 4096


class Tracer:
    """Layers of cloud in air, with their light solved for one sun."""

    def __init__(
        self, layers: Sequence[Layer], sun: Direction, air: Air, draft: bool = False
    ) -> None:
        self.layers, self.sun, self.air = sorted(layers, key=lambda each: each.span), sun, air
        self.light = None
        if layers:
            grid = grid_for(layers, sun, *(DRAFT_GRID if draft else FINAL_GRID))
            self.light = solve_light(layers, grid, sun, air)
        size = (40, 13, 96, 18) if draft else (128, 25, 576, 32)
        self.aerial = aerial_table(air, sun, self.light, size)

    def radiance(
        self, directions: Floats, pixel_angle: float = 0.0, each: Map = in_threads
    ) -> Image:
        """Return the sunless RGB radiance along unit vectors."""
        return _in_batches(lambda rays: self._radiance(rays, pixel_angle), directions, each)

    def _radiance(self, rays: Image, pixel_angle: float) -> Image:
        count, layers = rays.shape[1], len(self.layers)
        distances, depths = np.empty((2, layers, POINTS, count), np.float32)
        colours = np.empty((layers, POINTS, 3, count), np.float32)
        limits = np.full(count, np.inf, np.float32)
        for index, layer in enumerate(self.layers):
            assert self.light
            distances[index], depths[index] = hits = march(layer.field, rays, pixel_angle, limits)
            colours[index] = shade(layer, self.light, rays, pixel_angle, hits)
        aureole = self.air.aureole((rays * self.sun.vector[:, None]).sum(0)).astype(np.float32)
        sunward = Direction(self.sun.azimuth, 0).vector
        radiance, heads = np.empty((count, 3), np.float32), np.empty(layers, np.intp)
        _composite(self.aerial, sunward, rays, aureole, distances, depths, colours, heads, radiance)
        return radiance


def optical_depth(
    layer: Layer, directions: Floats, pixel_angle: float = 0.0, deepest: float = OPAQUE
) -> Image:
    """Return a layer's optical depth along unit vectors. It stops soon after `deepest`."""

    def depth(rays: Image) -> Image:
        limits = np.full(rays.shape[1], np.inf, np.float32)
        return march(layer.field, rays, pixel_angle, limits, deepest).depth.sum(0)

    return _in_batches(depth, directions)


def _in_batches(
    work: Callable[[Image], Image], directions: Floats, each: Map = in_threads
) -> Image:
    """Rays below the horizon are raised to it."""
    flat = np.reshape(directions, (-1, 3))

    def batch(start: int) -> Image:
        part = flat[start : start + _RAYS_AT_ONCE]
        rays = np.zeros((3, -(-len(part) // WIDTH) * WIDTH), np.float32)
        rays[:, : len(part)] = part.T
        rays[2] = np.maximum(rays[2], 1e-6)
        rays /= np.sqrt((rays * rays).sum(0))
        return work(rays)[: len(part)]

    values = np.concatenate(list(each(batch, range(0, max(len(flat), 1), _RAYS_AT_ONCE))))
    return values.reshape(np.shape(directions)[:-1] + values.shape[1:])


@kernel()
def _composite(
    aerial: Aerial,
    sunward: Floats,
    rays: Image,
    aureole: Image,
    distances: Image,
    depths: Image,
    colours: Image,
    heads: Floats,
    radiance: Image,
) -> None:
    """Layers may overlap in height, so their points are merged by distance."""
    for ray in range(rays.shape[1]):
        row, column = bearing_of(aerial, sunward, rays[0, ray], rays[1, ray], rays[2, ray])
        for layer in range(len(heads)):
            heads[layer] = 0
        air, left = spread(0), 1.0
        red, green, blue = 0.0, 0.0, 0.0
        while True:
            nearest, km = -1, np.inf
            for layer in range(len(heads)):
                point = heads[layer]
                if (
                    point < POINTS
                    and depths[layer, point, ray] > 0
                    and distances[layer, point, ray] < km
                ):
                    nearest, km = layer, distances[layer, point, ray]
            before, through = air_before(aerial, row, column, rays[2, ray], km)
            if nearest < 0:
                air += before * left
                break
            point = heads[nearest]
            heads[nearest] += 1
            # What is left behind an opaque cloud fades out, as the march stops there.
            passed = left * np.exp(-depths[nearest, point, ray])
            passed *= min(max(passed * np.exp(OPAQUE) - 1, 0.0) / 3, 1.0)
            weight, left = left - passed, passed
            air += before * weight
            red += colours[nearest, point, 0, ray] * through[0] * weight
            green += colours[nearest, point, 1, ray] * through[1] * weight
            blue += colours[nearest, point, 2, ray] * through[2] * weight
        for colour, cloud in enumerate((red, green, blue)):
            radiance[ray, colour] = max(
                cloud + air[colour] + air[4 + colour] * aureole[ray, colour], 0
            )
