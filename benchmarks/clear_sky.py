"""The clear sky against spectroradiometer scans, beside Mitsuba's Hošek-Wilkie sky.

A model's error on a scan is the mean absolute log₂ error of R, G and B beyond 10° from the sun,
after one exposure, at the best of five hazes. Its level is that exposure.
"""

import csv
import os
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.render.air.model import Air
from skyprep.support.arrays import Floats

HAZES = (0.025, 0.05, 0.1, 0.2, 0.4)
TURBIDITIES = (2.0, 2.5, 3.0, 4.0, 6.0)
TUNED_ON = ("2013-05-27T09:31", "2013-05-27T11:01")


class Scan(NamedTuple):
    time: str
    sun: Direction
    directions: Floats
    radiance: Floats


def read_scans(data: Path) -> list[Scan]:
    with (data / "measured/clear-sky.csv").open(encoding="utf-8") as file:
        _, *rows = csv.reader(file)
    scans = []
    for time, group in groupby(rows, key=lambda row: row[0][:16]):
        table = np.array([row[1:] for row in group], float)
        sun = Direction(*table[0, :2])
        directions = np.array([Direction(*angles).vector for angles in table[:, 2:4]])
        far = directions @ sun.vector < np.cos(np.radians(10))
        scans.append(Scan(time, sun, directions[far], table[far, 4:] / 10_000))
    return scans


def clear_radiance(air: Air, sun: Direction, directions: Floats) -> Floats:
    """Return the sky with no interpolation, for unit vectors on few elevations and azimuths."""
    east, north, up = np.moveaxis(directions, -1, 0)
    turned = np.arccos(np.cos(np.arctan2(east, north) - np.radians(sun.azimuth)))
    (ups, row), (turns, column) = (np.unique(x.round(8), return_inverse=True) for x in (up, turned))
    paths = air.paths(sun.vector[2], ups, turns, np.tile([0, np.inf], (len(ups), 1)))
    aureole = air.aureole(directions @ sun.vector)
    return paths.smooth[row, column, 0] + paths.peaked[row, column, 0] * aureole


def ours(scan: Scan, haze: float) -> Floats:
    return clear_radiance(Air(haze), scan.sun, scan.directions)


def hosek_wilkie(scan: Scan, turbidity: float) -> Floats:
    import mitsuba as mi

    mi.set_variant("scalar_rgb")
    settings = {"sun_direction": scan.sun.vector.tolist(), "sun_scale": 0.0, "albedo": 0.08}
    sky = mi.load_dict({"type": "sunsky", "turbidity": turbidity, **settings})
    hit, radiance = mi.SurfaceInteraction3f(), []
    for direction in scan.directions:
        hit.wi = mi.Vector3f(*(-direction).tolist())
        radiance.append(np.array(sky.eval(hit)))
    return np.array(radiance)


def score(
    scan: Scan, model: Callable[[Scan, float], Floats] = ours, hazes: tuple[float, ...] = HAZES
) -> tuple[float, float, float]:
    """Return the least error in stops, and the level in stops and the haze that go with it."""
    scores = []
    for haze in hazes:
        stops = np.log2(model(scan, haze) / scan.radiance)
        level = float(np.median(stops))
        scores.append((float(abs(stops - level).mean()), level, haze))
    return min(scores)


def main() -> None:
    print("scan              tuned on  haze   error  level  Hošek-Wilkie's error")
    for scan in read_scans(Path(os.environ["SKYDOME_TEST_DATA"])):
        error, level, haze = score(scan)
        peer, *_ = score(scan, hosek_wilkie, TURBIDITIES)
        tuned = "yes" if scan.time in TUNED_ON else "no"
        print(f"{scan.time}  {tuned:8}  {haze:<5}  {error:.3f}  {level:+.2f}  {peer:.3f}")


if __name__ == "__main__":
    main()
