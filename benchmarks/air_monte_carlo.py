"""A backward Monte Carlo tracer of the clear sky, to check the air's solver against.

It shares the air's composition, and none of its geometry, tables or approximations.
`python -m benchmarks.air_monte_carlo` prints the solver's error in stops.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.clear_sky import clear_radiance
from skyprep.geometry.directions import Direction
from skyprep.render.air import medium
from skyprep.render.air.medium import EARTH_RADIUS_KM, TOP_KM, Depths
from skyprep.render.air.model import Air
from skyprep.render.air.spectrum import light_to_rgb, reflectance_from_rgb
from skyprep.support.arrays import Floats, Mask

# Directions are drawn from a rough likeness of the haze's phase function.
_HAZE_LIKE = ((0.78, 0.62), *((0.22 * share, g) for share, g in medium.PEAK_LOBES))
Index = tuple[NDArray[np.intp], NDArray[np.intp]]
_STEPS = 40
# Twilight and the aureole arrive from near the sun, so some paths are sent that way.
_SUNWARD = ((0.7, 0.8), (0.3, 0.96))
_SUNWARD_SHARE = 0.25


def march(points: Floats, rays: Floats) -> tuple[Floats, Floats, Mask]:
    """Return the edges of steps to space or ground, the columns in each, and which rays land."""
    along, square = (points * rays).sum(-1), (points**2).sum(-1)
    miss = square - along**2
    lands = (along < 0) & (miss < EARTH_RADIUS_KM**2)
    to_ground = -along - np.sqrt(np.maximum(EARTH_RADIUS_KM**2 - miss, 0))
    to_space = -along + np.sqrt(np.maximum((EARTH_RADIUS_KM + TOP_KM) ** 2 - miss, 0))
    length = np.maximum(np.where(lands, to_ground, to_space), 1e-6)
    lowest = np.clip(-along, 0, length)
    even = np.linspace(-np.sqrt(lowest), np.sqrt(length - lowest), _STEPS + 1, axis=-1)
    edges = lowest[:, None] + even * abs(even)
    middle = (edges[:, 1:] + edges[:, :-1]) / 2
    height = np.sqrt(miss[:, None] + (middle + along[:, None]) ** 2) - EARTH_RADIUS_KM
    return edges, medium.amounts_per_km(np.maximum(height, 0)) * np.diff(edges)[..., None], lands


def turn(axes: Floats, cosine: Floats, rng: np.random.Generator) -> Floats:
    side = np.cross(axes, rng.normal(size=axes.shape))
    side *= (np.sqrt(np.maximum(1 - cosine**2, 0)) / np.linalg.norm(side, axis=-1))[:, None]
    return axes * cosine[:, None] + side


def draw_cosines(
    lobes: tuple[tuple[float, float], ...], count: int, rng: np.random.Generator
) -> Floats:
    shares, asymmetries = np.transpose(lobes)
    g = rng.choice(asymmetries, count, p=shares)
    return (1 + g**2 - ((1 - g**2) / (1 - g + 2 * g * rng.random(count))) ** 2) / (2 * g)


def pick(odds: Floats, rng: np.random.Generator) -> tuple[Index, Floats]:
    """Return the index of one entry in each row, and the chance that it had."""
    chances = odds / odds.sum(axis=1, keepdims=True)
    column = (chances.cumsum(axis=1)[:, :-1] < rng.random((len(odds), 1))).sum(axis=1)
    index = np.arange(len(odds)), column
    return index, chances[index][:, None]


def draw_rays(
    rays: Floats, sun: Floats, hazy: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return new directions, and the probability density of each."""
    count = len(rays)
    by_haze, by_gas = draw_cosines(_HAZE_LIKE, count, rng), rng.uniform(-1, 1, count)
    scattered = turn(rays, np.where(rng.random(count) < hazy, by_haze, by_gas), rng)
    sunward = turn(np.broadcast_to(sun, rays.shape), draw_cosines(_SUNWARD, count, rng), rng)
    onward = np.where(rng.random((count, 1)) < _SUNWARD_SHARE, sunward, scattered)
    density = hazy * medium.lobes_phase(_HAZE_LIKE, (rays * onward).sum(axis=-1))
    density = (1 - _SUNWARD_SHARE) * (density + (1 - hazy) / (4 * np.pi))
    return onward, density + _SUNWARD_SHARE * medium.lobes_phase(_SUNWARD, onward @ sun)


class Flight(NamedTuple):
    """Where paths may next collide: in each step, and lastly with the ground."""

    rays: Floats
    places: Floats
    scattered: Floats
    """The paths' weights at each place, by gas, aerosol, aerosol's peak and the ground."""
    escaped: Floats

    @property
    def odds(self) -> Floats:
        return self.scattered.sum(axis=(0, 3))

    def sent(self, index: Index, towards: Floats) -> Floats:
        cosine = (self.rays * towards).sum(axis=-1)
        rise = np.maximum((self.places[:, -1] * towards).sum(axis=-1) / EARTH_RADIUS_KM, 0)
        peak = medium.lobes_phase(medium.PEAK_LOBES, cosine)
        phases = np.array(
            [medium.gas_phase(cosine), medium.broad_phase(cosine), peak, rise / np.pi]
        )
        return (self.scattered[:, *index] * phases[..., None]).sum(axis=0)


def fly(
    points: Floats,
    rays: Floats,
    weight: Floats,
    depths: Depths,
    albedo: Floats,
    rng: np.random.Generator,
) -> Flight:
    edges, columns, lands = march(points, rays)
    depth = columns @ (depths.extinction + depths.peak)
    seen = weight[:, None] * np.exp(depth - depth.cumsum(axis=1)) * -np.expm1(-depth) / depth
    at_end = weight * np.exp(-depth.sum(axis=1))
    scattered = np.zeros((4, len(points), _STEPS + 1, len(albedo)))
    scattered[:3, :, :-1] = [
        seen * (columns @ d) for d in (depths.gas, depths.aerosol, depths.peak)
    ]
    scattered[3, lands, -1] = at_end[lands] * albedo
    grey = depth.mean(axis=-1)
    within = -np.log1p(rng.random((len(points), 1)) * np.expm1(-grey)) / grey
    reach = np.c_[edges[:, :-1] + within * np.diff(edges), edges[:, -1] - 1e-4]
    places = points[:, None] + reach[..., None] * rays[:, None]
    return Flight(rays, places, scattered, at_end[~lands].sum(axis=0))


def trace(air: Air, sun: Floats, view: Floats, paths: int, seed: int = 0) -> Floats:
    """Return the RGB radiance that an eye on the ground sees along a unit vector."""
    rng, depths = np.random.default_rng(seed), air.depths
    extinction, albedo = depths.extinction + depths.peak, reflectance_from_rgb(air.ground_albedo)
    points, rays = np.tile([0, 0, EARTH_RADIUS_KM + 1e-4], (paths, 1)), np.tile(view, (paths, 1))
    weight, total = np.ones((paths, len(albedo))), np.zeros(len(albedo))

    twilight = sun[2] < 0

    def sunlight(places: Floats) -> Floats:
        _, columns, lands = march(places, np.broadcast_to(sun, places.shape))
        return np.exp(-columns.sum(axis=1) @ extinction) * ~lands[:, None]

    while count := len(points):
        flight = fly(points, rays, weight, depths, albedo, rng)
        total += medium.AIRGLOW * flight.escaped
        # Thin, high air is all that the sun reaches in twilight, so it gets more than its share.
        for _ in range(2):
            index, chance = pick(flight.odds ** (0.2 if twilight else 1), rng)
            lit = sunlight(flight.places[index])
            total += (flight.sent(index, sun) * lit / chance).sum(axis=0) / 2

        index, chance = pick(flight.odds ** (0.6 if twilight else 1), rng)
        gas, *haze = flight.scattered[:, *index].sum(axis=-1) + 1e-300
        onward, density = draw_rays(rays, sun, sum(haze) / (gas + sum(haze)), rng)
        weight = flight.sent(index, onward) / chance / density[:, None]
        survival = np.minimum(weight.max(axis=-1) * (3000 if twilight else 20), 1)
        alive = rng.random(count) < survival
        points, rays = flight.places[index][alive], onward[alive]
        weight = weight[alive] / survival[alive, None]
    return light_to_rgb(total / paths)


def main() -> None:
    views = {"zenith": (0, 90), "towards": (0, 10), "across": (90, 20), "away": (180, 5)}
    print("haze  sun ", *(f"{name:>17}" for name in (*views, "2° above the sun")))
    for haze in (0.1, 1.0):
        for elevation in (40, 5, 0, -3, -6):
            air, sun = Air(haze), Direction(0, elevation)
            cells = []
            for angles in [*views.values(), (0, elevation + 2)][: 4 + (elevation >= 0)]:
                view = Direction(*angles).vector
                traced = trace(air, sun.vector, view, 3000 if elevation > 0 else 6000)
                solved = clear_radiance(air, sun, view[None])[0]
                cells.append(" ".join(f"{stops:+.2f}" for stops in np.log2(solved / traced)))
            print(f"{haze:<4} {elevation:+3}°", *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
