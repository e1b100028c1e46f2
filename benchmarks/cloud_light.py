"""The engine's cloud light against Mitsuba's `volpath`, in accuracy and in CPU time.

    python -m benchmarks.cloud_light CACHE [--judge LES_FILE] [--only TEXT]

Without --judge, it runs the tuning cases. Either set of references takes Mitsuba 10 to 25 CPU
minutes, once. The error is the RMS over rays, less the reference's own noise. Mitsuba's time to
reach it follows from that noise, which falls as the root of the time. The engine solves the light
once for all rays, so the ratio is given for the case's own rays, and for a million like them.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.cloud_light_cases import ASYMMETRY, Case, Voxels, judging_cases, tuning_cases
from benchmarks.cloud_light_mitsuba import Reference, reference, scale_of
from pipelines.cloud_shading.vacuum import Vacuum
from skyprep.geometry.directions import Direction
from skyprep.render.layer import Layer, voxel_layer
from skyprep.render.phase import Phase
from skyprep.render.trace import Tracer
from skyprep.support.arrays import Floats

TARGET_ERROR, TARGET_SPEED = 0.1, 100
_PICTURE_RAYS, _TIMED_RAYS = 1e6, 20_000
_FAINTEST = 0.2  # of the scale of a picture's darkest pixels: fainter ones would dilute the error


class Traced(NamedTuple):
    radiance: Floats
    solving_seconds: float
    seconds_a_ray: float


class Score(NamedTuple):
    bias: float
    error: float
    worst: float
    noise: float
    speed: float
    picture_speed: float

    def __str__(self) -> str:
        errors = f"{self.bias:+6.1%} {self.error:6.1%} {self.worst:6.0%} {self.noise:6.1%}"
        return f"{errors} {self.speed:9.2f}× {self.picture_speed:9.0f}×"


def layer_of(cloud: Voxels) -> Layer:
    phase = Phase(((1.0, ASYMMETRY),))
    if cloud.is_slab:
        return voxel_layer(np.tile(cloud.extinction, (2, 2, 2)), cloud.corner, cloud.spacing, phase)
    # The engine extends a grid's sides for ever, so they must be empty.
    return voxel_layer(
        np.pad(cloud.extinction, 1), cloud.corner - cloud.spacing / 2, cloud.spacing, phase
    )


def trace(cloud: Voxels, sun: Floats, rays: Floats) -> Traced:
    start = time.process_time()
    tracer = Tracer([layer_of(cloud)], Direction.from_vector(sun), Vacuum())
    solved = time.process_time()
    copies = np.tile(rays, (-(-_TIMED_RAYS // len(rays)), 1))
    radiance = tracer.radiance(copies)[: len(rays), 1]
    return Traced(radiance, solved - start, (time.process_time() - solved) / len(copies))


def score(case: Case, truth: Reference, side: int) -> Score:
    """Score the rays that look up (`side` is 1) or down (-1).

    The engine only looks up, so a slab's top is seen in a mirror, with the sun beneath it.
    """
    chosen, mirror = case.rays[..., 2] * side > 0, np.array([1, 1, side])
    ours = trace(case.cloud, case.sun * mirror, case.rays[chosen] * mirror)
    radiance = truth.radiance[chosen]
    scale = radiance if case.cloud.is_slab else scale_of(radiance)
    lit = np.maximum(radiance, ours.radiance) > _FAINTEST * scale.min()
    errors = ((ours.radiance - radiance) / scale)[lit]
    noise = np.mean((truth.standard_error[chosen] / scale)[lit] ** 2)
    # An error far below the reference's noise cannot be measured.
    error = max(np.mean(errors**2) - noise, noise / 4)
    share = truth.samples[chosen].sum() / truth.samples.sum()
    mitsuba_a_ray = truth.cpu_seconds * share * noise / error / len(radiance)
    speeds = (
        mitsuba_a_ray / (ours.solving_seconds / rays + ours.seconds_a_ray)
        for rays in (len(radiance), _PICTURE_RAYS)
    )
    bias = ours.radiance.sum() / radiance.sum() - 1
    return Score(bias, np.sqrt(error), np.abs(errors).max(), np.sqrt(noise), *speeds)


def summarise(group: str, scores: list[Score]) -> None:
    table = Score(*np.transpose(scores))
    error, within = np.sqrt(np.mean(np.square(table.error))), np.less(table.error, TARGET_ERROR)
    print(
        f"{group}: error {error:.1%}, and under {TARGET_ERROR:.0%} in {within.sum()} of"
        f" {len(scores)} cases; median speed {np.median(table.speed):.2f}× for their own rays and"
        f" {np.median(table.picture_speed):.0f}× for a million (target {TARGET_SPEED}×)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder for Mitsuba's references")
    parser.add_argument("--judge", type=Path, metavar="LES_FILE", help="les-cumulus.txt")
    parser.add_argument("--only", default="", help="the cases whose names hold this")
    arguments = parser.parse_args()
    folder = arguments.cache / ("judging" if arguments.judge else "tuning")
    cases = list(judging_cases(arguments.judge) if arguments.judge else tuning_cases())
    trace(cases[0].cloud, cases[0].sun, cases[0].rays)  # compiles the kernels
    groups: dict[str, list[Score]] = {}
    print(f"{'':28}  bias  error  worst  noise   own rays  a million")
    for case in (case for case in cases if arguments.only in case.name):
        truth = reference(case, folder)
        sides = {"slabs from below": 1, "slabs from above": -1}
        for group, side in (sides if case.cloud.is_slab else {"clouds": 1}).items():
            groups.setdefault(group, []).append(result := score(case, truth, side))
            print(f"{case.name + ' from above' * (side < 0):28}{result}", flush=True)
    for group, scores in groups.items():
        summarise(group, scores)


if __name__ == "__main__":
    main()
