"""Examples to learn from: what the engine knows along a ray, and the radiance that paths find."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pipelines.cloud_shading.paths import ASYMMETRY, trace_paths
from pipelines.cloud_shading.vacuum import Vacuum
from skyprep.geometry.directions import Direction, unit_vectors
from skyprep.render.forecast import layers_at
from skyprep.render.grid import grid_for
from skyprep.render.layer import Layer, voxel_layer
from skyprep.render.light import solve_light
from skyprep.render.march import march
from skyprep.render.phase import Phase
from skyprep.render.surroundings import surroundings
from skyprep.render.trace import DRAFT_GRID, FINAL_GRID, optical_depth
from skyprep.render.weather import Weather
from skyprep.support.arrays import Image

_PHASE = Phase(((1.0, ASYMMETRY),))
_PIXEL_ANGLE = 0.0012
_FINAL_SLABS = 240  # later ones have a draft's grid
_KINDS = "cumulus congestus stratocumulus cumulus altocumulus stratus cumulus storm cirrus"


class Examples(NamedTuple):
    rows: Image
    """Rays × (sun, sky) × points × the rows of `surroundings`."""
    depths: Image
    """Rays × points."""
    radiance: Image
    """Rays × (sun, sky)."""


def cloud_examples(seed: int) -> Examples:
    """A day's clouds, near and far, under a sun that may have set. Some have a draft's grid."""
    rng, kind = np.random.default_rng(seed), _KINDS.split()[seed % len(_KINDS.split())]
    cover = min(rng.uniform(0.05, 1.25 if "str" in kind else 0.7), 1)
    sun = Direction(rng.uniform(0, 360), -3 + 80 * rng.random() ** 1.6)
    (layer,) = layers_at(Weather(seed=10**6 + seed, clouds=((kind, cover),)), sun, 0)
    layer = replace(layer, phase=_PHASE)
    ups = rng.uniform(0.15, 1, 20_000) ** 1.8
    rays = unit_vectors(rng.uniform(0, 2 * np.pi, len(ups)), np.arccos(ups))
    rays = rays[optical_depth(layer, rays, _PIXEL_ANGLE) > 0.2]
    grid = DRAFT_GRID if seed % 5 == 4 else FINAL_GRID
    return _examples(layer, sun, grid, rays[: min(len(rays) // 8 * 8, 1200)], 3, seed)


def heap_examples(seed: int) -> Examples:
    """One rough cloud of voxels, alone in the sky."""
    rng, shape = np.random.default_rng([seed, 1]), np.array([64, 64, 36])
    noises = [ndimage.gaussian_filter(rng.normal(size=shape), width) for width in (6, 2.5, 1)]
    rough = sum(each / each.std() * rng.uniform(0.04, 0.2) for each in noises)
    places = (np.indices(tuple(shape)).T / shape * 2 - 1).T
    inside = 0.7 - np.linalg.norm(places, axis=0) + rough
    water = np.clip(inside / rng.uniform(0.05, 0.5), 0, 1) * (1.3 + places[2] * rng.random())
    spacing = rng.uniform(0.015, 0.04) * np.array([1, 1, rng.uniform(0.7, 1.5)])
    corner = rng.uniform([-3, -3, 0.4], [1.5, 1.5, 1.5])
    layer = voxel_layer(np.pad(water, 1) * np.exp(rng.uniform(2.3, 4.6)), corner, spacing, _PHASE)
    rays = corner + rng.random((6000, 3)) * shape * spacing
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    rays = rays[optical_depth(layer, rays, _PIXEL_ANGLE) > 0.1][:400]
    sun = Direction(rng.uniform(0, 360), rng.uniform(8, 70))
    return _examples(layer, sun, FINAL_GRID, rays, 6, seed)


def slab_examples(seed: int) -> Examples:
    """An even slab, lit from above or from below."""
    rng = np.random.default_rng(seed)
    depth, thickness = np.exp(rng.uniform(np.log([0.3, 0.2]), np.log([70, 1])))
    corner, spacing = np.array([0, 0, 1.0]), np.array([1, 1, thickness])
    layer = voxel_layer(np.full((2, 2, 2), depth / thickness), corner, spacing, _PHASE)
    sun = Direction(0, rng.uniform(6, 88) * (1 if seed % 3 else -1))
    rays = unit_vectors(rng.uniform(0, 2 * np.pi, 160), np.arccos(rng.uniform(0.12, 1, 160)))
    cells, fineness = FINAL_GRID if seed < _FINAL_SLABS else DRAFT_GRID
    return _examples(layer, sun, (32, fineness), rays, 48, seed, cells // 32)


def _examples(
    layer: Layer,
    sun: Direction,
    size: tuple[int, float],
    rays: Image,
    packets: int,
    seed: int,
    finer: int = 1,
) -> Examples:
    rays = np.ascontiguousarray(rays.T, np.float32)
    hits = march(layer.field, rays, _PIXEL_ANGLE, np.full(rays.shape[1], np.inf, np.float32))
    grid, parts = grid_for([layer], sun, *size), []
    for air in Vacuum(sun=(1.0,), sky=(0.0,)), Vacuum(sun=(0.0,), sky=(1.0,)):
        light = solve_light([layer], grid, sun, air)
        if finer > 1:  # a slab's light is the same in every column, so a coarse solution will do
            light = light._replace(
                grid=grid_for([layer], sun, size[0] * finer, size[1]),
                cells=light.cells.repeat(finer, 1).repeat(finer, 2),
                sunlight=light.sunlight.repeat(finer, 1),
            )
        rows = surroundings(layer, light, rays, _PIXEL_ANGLE, hits)
        rows = rows.transpose(1, 3, 0, 2).reshape(rays.shape[1], len(rows), -1)
        parts.append(np.where(hits.depth.T[..., None] > 0, rows, 0))
    radiance = trace_paths(layer.field, sun.vector, rays, _PIXEL_ANGLE, packets, seed)
    return Examples(np.stack(parts, 1), hits.depth.T, radiance.T)
