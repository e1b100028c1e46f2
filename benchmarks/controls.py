"""How well the sky engine does what it is asked, over many seeds.

python -m benchmarks.controls [--seeds N] [--frames N]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from skymodel import CloudMask, Controls, Generator, generate
from skymodel.scenes import DRAFT_WIDTH, opacity_on, scene_of
from skyprep import CLOUD_KINDS, Direction, Equisolid, LatLong, Site, luminance, read_sky, resample
from skyprep.geometry.directions import angle_between
from skyprep.support.arrays import Floats, Image, Mask

Figures = Iterator[tuple[str, float]]
_FIRST_SEED = 3000  # well clear of the seeds on which the engine's constants were chosen
_GRID = Equisolid(256)
_DAB_DEG, _DAB_EDGE_DEG = 10, 5
_SIZES = 256, 512, 2048
# At 50° north in June, the sun sinks from 1.5° to −1° in these 20 minutes.
_SITE, _DUSK = Site(50.08, 14.42), datetime.fromisoformat("2027-06-21T21:00+02:00")
_DUSK_MINUTES = 20


def random_direction(rng: np.random.Generator, lowest: float, highest: float) -> Direction:
    return Direction(rng.uniform(0, 360), rng.uniform(lowest, highest))


def opacity(controls: Controls) -> Image:
    return opacity_on(_GRID, scene_of(controls))


def share(values: Floats | Mask) -> float:
    return float(np.average(values, weights=_GRID.solid_angles()))


def degrees_from(centre: Direction) -> Floats:
    return angle_between(_GRID.directions(), centre.vector)


def cover(controls: Controls, rng: np.random.Generator) -> Figures:
    for kind in None, CLOUD_KINDS[controls.seed % len(CLOUD_KINDS)]:
        wanted = rng.integers(11) / 10
        asked = replace(controls, cloud_cover=wanted, clouds=kind)
        found, scene = opacity(asked), scene_of(asked)
        icy = any(each == "cirrus" for each, _ in scene.weather.clouds or ())
        name = "with cirrus" if icy else "without cirrus"
        yield f"mean opacity less the cover asked, {name} (±0.05)", share(found) - wanted
        yield "the scene's own cover less that asked (±0.05)", scene.cover - wanted
    coarse = Equisolid(DRAFT_WIDTH).pixel_angle
    drafted = scene_of(asked, draft=True).opacity(_GRID.directions(), coarse)
    yield "a draft's cover less the finished sky's", share(drafted - found)


def painting(controls: Controls, rng: np.random.Generator) -> Figures:
    def painted(values: Floats | Mask) -> Image:
        return opacity(replace(controls, cloud_mask=CloudMask(values.astype(np.float32), _GRID)))

    dabs = [degrees_from(random_direction(rng, 10, 75)) < rng.uniform(12, 30) for _ in range(4)]
    mask = np.any(dabs, axis=0)
    found = painted(mask) > 0.5
    yield "painted mask: IoU (0.85)", share(found & mask) / share(found | mask)

    away, even = degrees_from(random_direction(rng, 20, 75)), np.full(_GRID.shape, 0.3)
    changed = abs(painted(np.where(away < _DAB_DEG, 1, even)) - painted(even)) > 0.1
    outside = away > _DAB_DEG + _DAB_EDGE_DEG
    yield f"a dab: share changed over {_DAB_EDGE_DEG}° away", share(changed & outside)


def open_sun(controls: Controls, rng: np.random.Generator) -> Figures:
    asked = replace(controls, sun=random_direction(rng, 3, 80), haze=0.1, open_sun=True)
    cloudy, clear = (scene_of(replace(asked, cloud_cover=each), draft=True) for each in (0.7, 0))
    yield "open sun at cover 0.7: beam passed", cloudy.sun.irradiance[1] / clear.sun.irradiance[1]


def sizes(controls: Controls, rng: np.random.Generator) -> Figures:
    render = Generator().render(replace(controls, sun=random_direction(rng, -6, 70)))
    grids = [*map(LatLong, _SIZES), Equisolid(512)]
    energies = [luminance(render.sky(grid, "black", sun=False).energy()) for grid in grids]
    yield "sunless energy's spread over sizes, % (0.5)", 100 * np.ptp(energies) / min(energies)


def time_lapse(seed: int, frames: int) -> Figures:
    """A fade or a drift has next to no second difference in time. A jump or a flicker has."""
    controls, grid = Controls(at=_DUSK, site=_SITE, cloud_cover=0.5, seed=seed), Equisolid(128)
    with TemporaryDirectory() as folder:
        paths = generate(
            Path(folder, "sky.exr"),
            controls,
            projection=grid.name,
            size=grid.width,
            sun=False,
            until=_DUSK + timedelta(minutes=_DUSK_MINUTES),
            every=_DUSK_MINUTES / (frames - 1),
        )
        skies = [read_sky(path) for path in paths]
    coarse = replace(grid, width=16)
    parts = [resample(sky.pixels, grid, coarse)[coarse.covered()] for sky in skies]
    for name, light in ("whole sky", [sky.energy() for sky in skies]), ("10° patches", parts):
        stops = np.log2(luminance(np.array(light)))
        yield f"sunset: largest step, {name}, stops", abs(np.diff(stops, axis=0)).max()
        yield f"sunset: largest flicker, {name}, stops", abs(np.diff(stops, 2, axis=0)).max() / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=28)
    parser.add_argument("--frames", type=int, default=41, help="of each time-lapse")
    arguments, figures = parser.parse_args(), defaultdict(list)
    for index, seed in enumerate(range(_FIRST_SEED, _FIRST_SEED + arguments.seeds)):
        rng, controls = np.random.default_rng(seed), Controls(seed=seed)
        checks = [cover, painting, open_sun, *[sizes] * (index % 4 == 0)]  # light costs seconds
        found = [figure for check in checks for figure in check(controls, rng)]
        if index == 0 and arguments.frames > 2:
            found += time_lapse(seed, arguments.frames)
        for name, value in found:
            figures[name].append(value)
    for name, values in figures.items():
        least, median, most = np.percentile(values, [0, 50, 100])
        print(f"{name}: {least:.3f} to {most:.3f}, median {median:.3f} ({len(values)} seeds)")


if __name__ == "__main__":
    main()
