"""How well the glow places a sun that shows no disc, on simulated skies of unknown time."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Stereographic
from skyprep.radiance_map import Sky
from skyprep.simulate.clouds import one_layer
from skyprep.simulate.sky import Outdoors
from skyprep.sky.analysis import analyse
from skyprep.sky.illuminance import illuminance

DOME = Stereographic(192)
_WEAKEST_DISC = 0.02
Draw = Callable[[np.random.Generator], tuple[float, float]]


def by_day(rng: np.random.Generator) -> tuple[float, float]:
    elevation = np.degrees(np.arcsin(rng.uniform(0.03, 0.95)))
    return elevation, rng.choice([0.3, 0.5, 0.7, 0.9, 1.0], p=[0.35, 0.25, 0.2, 0.12, 0.08])


def at_sunset(rng: np.random.Generator) -> tuple[float, float]:
    return rng.uniform(-4, 2), rng.choice([0, 0.1, 0.3, 0.7])


def errors(draw: Draw, seed: int) -> Iterator[tuple[str, float, float]]:
    """Yield each label's source, its error in degrees, and the stops that this moves the anchor."""
    rng = np.random.default_rng(seed)
    while True:
        azimuth, (elevation, cover) = rng.uniform(0, 360), draw(rng)
        true, haze = Direction(azimuth, elevation), rng.choice([0.04, 0.1, 0.17, 0.25])
        scene = Outdoors(one_layer(cover, haze, int(rng.integers(10**6))), true)
        if scene.sun and max(scene.sun.irradiance) > _WEAKEST_DISC:
            continue
        analysis = analyse(Sky(scene.render(DOME).pixels, DOME))
        if not analysis.sun:
            labels, found = analysis.labels, analysis.labels.sun_direction
            lux = [illuminance(sun.elevation, labels.cloud_cover).diffuse for sun in (found, true)]
            yield labels.sun_source, found.angle_to(true), abs(np.log2(lux[0] / lux[1]))


def main() -> None:
    for draw, seed, count in ((by_day, 21, 300), (at_sunset, 22, 60)):
        rows = list(islice(errors(draw, seed), count))
        for source in sorted({row[0] for row in rows}):
            table = np.array([row[1:] for row in rows if row[0] == source])
            degrees, stops = np.percentile(table, [50, 100], axis=0).T
            print(
                f"{draw.__name__}, {source}: {len(table)} skies, median and worst"
                f" {degrees[0]:.0f}° and {degrees[1]:.0f}°, {stops[0]:.1f} and {stops[1]:.1f} stops"
            )


if __name__ == "__main__":
    main()
