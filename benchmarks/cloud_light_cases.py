"""Clouds whose light is checked against Mitsuba's, and the rays that look at them.

Lengths are km, and vectors are east, north, up. The eye is at the origin, except that a ray which
points down looks at a slab from above.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from benchmarks.views import Pinhole
from skyprep.geometry.directions import Direction
from skyprep.support.arrays import Floats

ASYMMETRY = 0.85
SLAB_BASE_KM, SLAB_THICKNESS_KM = 1.0, 0.4
_SLAB_WIDTH_KM = 400.0
_NEAREST_SUN_DEG = 10.0
_CLOUD_DISTANCE_KM = 2.5


class Voxels(NamedTuple):
    """Extinction per km by [east, north, up], trilinear between the centres of the cells.

    `corner` is the outer corner of the first cell. A slab is one very wide cell.
    """

    extinction: Floats
    corner: Floats
    spacing: Floats

    @property
    def size(self) -> Floats:
        return self.spacing * self.extinction.shape

    @property
    def is_slab(self) -> bool:
        return self.extinction.size == 1


class Case(NamedTuple):
    name: str
    cloud: Voxels
    sun: Floats
    rays: Floats
    error: float
    """The relative standard error that the reference aims for at each ray."""


def judging_cases(les_file: Path) -> Iterator[Case]:
    yield from _slabs((1, 2, 5, 10, 20, 50), (20, 45, 75), (15, 35, 60, 85), (0, 90, 180), 0.022)
    suns = {"front": Direction(180, 35), "side": Direction(90, 35), "back": Direction(0, 35)}
    yield from _pictures("les", read_les(les_file), suns, (32, 24), 0.04)


def tuning_cases() -> Iterator[Case]:
    """Yield other clouds at other angles, so that nothing is fitted to the cases that judge."""
    yield from _slabs((0.7, 3, 8, 30), (12, 32, 62), (20, 45, 75), (20, 70, 160), 0.03)
    suns = {"front": Direction(200, 25), "side": Direction(280, 50), "back": Direction(25, 28)}
    yield from _pictures("thin", _lumps(seed=1, densest=18.0), suns, (24, 18), 0.08)
    yield from _pictures("dense", _lumps(seed=2, densest=70.0), suns, (24, 18), 0.08)


def read_les(path: Path) -> Voxels:
    """Read a sparse grid of liquid water (g/m³) and effective radius (µm), as AT3D stores it."""
    shape, across, heights = (
        np.loadtxt(path, delimiter=",", skiprows=row, max_rows=1) for row in (1, 2, 3)
    )
    *index, water, radius = np.loadtxt(path, delimiter=",", skiprows=5).T
    extinction = np.zeros(shape.astype(int))
    # 1.5 LWC / (ρ r), with ρ = 10⁶ g/m³, per km.
    extinction[tuple(np.array(index, int))] = 1500 * water / radius
    spacing = np.array([*across, heights[1] - heights[0]])
    return _to_the_north(extinction, spacing, heights[0] - spacing[2] / 2)


def _to_the_north(extinction: Floats, spacing: Floats, base_km: float) -> Voxels:
    """Place a cloud with its centre of mass due north of the eye."""
    east, north, up = (np.array(ndimage.center_of_mass(extinction)) + 0.5) * spacing
    reach = np.sqrt(_CLOUD_DISTANCE_KM**2 - (base_km + up) ** 2)
    return Voxels(extinction, np.array([-east, reach - north, base_km]), spacing)


def _lumps(seed: int, densest: float) -> Voxels:
    """Return a heap of rough spheres on a flat base, wetter towards the top."""
    rng = np.random.default_rng(seed)
    shape, cell = (56, 56, 40), 0.025
    points = np.moveaxis(np.indices(shape) + 0.5, 0, -1) * cell
    centres = rng.uniform((0.35, 0.35, 0.1), (1.05, 1.05, 0.6), (14, 3))
    radii = rng.uniform(0.1, 0.28, len(centres))
    inside = (radii - np.linalg.norm(points[..., None, :] - centres, axis=-1)).max(axis=-1)
    noise = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
    density = np.clip((inside + 0.03 * noise / noise.std()) / 0.08, 0, 1) * (0.5 + points[..., 2])
    extinction = np.pad(density * densest / density.max(), 1)
    return _to_the_north(extinction, np.full(3, cell), base_km=0.9)


def _slabs(
    depths: Sequence[float],
    suns: Sequence[float],
    elevations: Sequence[float],
    azimuths: Sequence[float],
    error: float,
) -> Iterator[Case]:
    spacing = np.array([_SLAB_WIDTH_KM, _SLAB_WIDTH_KM, SLAB_THICKNESS_KM])
    corner = np.array([-_SLAB_WIDTH_KM / 2, -_SLAB_WIDTH_KM / 2, SLAB_BASE_KM])
    looks = [Direction(a, side * e) for side, e, a in product((1, -1), elevations, azimuths)]
    for depth, height in product(depths, suns):
        sun = Direction(0, height)
        rays = np.array([look.vector for look in looks if look.angle_to(sun) > _NEAREST_SUN_DEG])
        slab = Voxels(np.full((1, 1, 1), depth / SLAB_THICKNESS_KM), corner, spacing)
        yield Case(f"slab-{depth:g}-sun-{height:g}", slab, sun.vector, rays, error)


def _pictures(
    name: str, cloud: Voxels, suns: dict[str, Direction], size: tuple[int, int], error: float
) -> Iterator[Case]:
    """Frame all but the outermost hundredths of a cloud, under each sun."""
    cells = np.argwhere(cloud.extinction > 0)
    points = cloud.corner + (cells + 0.5) * cloud.spacing
    weights = cloud.extinction[tuple(cells.T)]
    aim = Direction.from_vector(np.average(points, axis=0, weights=weights))
    right, up, ahead = Pinhole(aim, 90, *size).axes() @ points.T
    extent = np.maximum(np.abs(right), np.abs(up) * size[0] / size[1]) / ahead
    half_width = np.quantile(extent, 0.98, weights=weights, method="inverted_cdf")
    rays = Pinhole(aim, 2 * np.degrees(np.arctan(half_width)), *size).rays()
    for lighting, sun in suns.items():
        yield Case(f"{name}-{lighting}", cloud, sun.vector, rays, error)
