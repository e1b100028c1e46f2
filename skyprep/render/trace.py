"""What the eye sees along rays: layers of cloud and the air between them, front to back."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.render.aerial import aerial_table
from skyprep.render.air.model import Air
from skyprep.render.composite import composite
from skyprep.render.grid import grid_for
from skyprep.render.lanes import WIDTH
from skyprep.render.layer import Layer
from skyprep.render.light import solve_light
from skyprep.render.march import OPAQUE, POINTS, Hits, march
from skyprep.render.shade import shade
from skyprep.support.arrays import Floats, Image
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
        size = (40, 13, 96, 18) if draft else (112, 25, 400, 32)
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
        return composite(self.aerial, rays, aureole, Hits(distances, depths), colours)


def optical_depth(
    layer: Layer, directions: Floats, pixel_angle: float = 0.0, deepest: float = OPAQUE
) -> Image:
    """Return a layer's optical depth along unit vectors. It stops soon after `deepest`."""

    def depth(rays: Image) -> Image:
        limits = np.full(rays.shape[1], np.inf, np.float32)
        return march(layer.field, rays, pixel_angle, limits, deepest).depth.sum(0)

    return _in_batches(depth, directions)


def depth_through(
    layers: Sequence[Layer], directions: Floats, pixel_angle: float, deepest: float = OPAQUE
) -> Image:
    """Return the sum of the layers' optical depths."""
    clear = np.zeros(np.shape(directions)[:-1], np.float32)
    return sum((optical_depth(each, directions, pixel_angle, deepest) for each in layers), clear)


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
