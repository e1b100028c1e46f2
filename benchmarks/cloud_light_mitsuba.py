"""Reference radiances from Mitsuba's `volpath`: white droplets, a sun of irradiance 1, no air."""

import time
from pathlib import Path
from typing import NamedTuple

import mitsuba as mi
import numpy as np
from scipy import ndimage

from benchmarks.cloud_light_cases import ASYMMETRY, Case
from skyprep.support.arrays import Floats

# Wisps far darker than the picture are held to its scale, or they would take all the samples.
_DARKEST = 0.5
_SLAB_PILOT, _PIXEL_PILOT = 4096, 256
_MOST_VARIANCE = 18  # bounds the time: a front-lit pixel is left with twice the error asked for


class Reference(NamedTuple):
    """For each ray: the mean of its paths, their number and the mean's standard error."""

    radiance: Floats
    standard_error: Floats
    samples: Floats
    cpu_seconds: float


def reference(case: Case, folder: Path) -> Reference:
    """Return a case's reference from the folder, rendering it if it is missing or outdated."""
    path = folder / f"{case.name}.npz"
    geometry = {**case.cloud._asdict(), "sun": case.sun, "rays": case.rays, "g": ASYMMETRY}
    if path.exists():
        with np.load(path) as stored:
            if all(
                stored[key].shape == np.shape(value) and np.allclose(stored[key], value)
                for key, value in geometry.items()
            ):
                return Reference(*(stored[key] for key in Reference._fields))
    result = render(case)
    folder.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, **geometry, **result._asdict())
    return result


def render(case: Case) -> Reference:
    """Trace a pilot to learn how many paths each ray needs, and then that many afresh.

    The pilot is thrown away: stopping on the samples that are kept would bias them low.
    """
    # The LLVM variants are no faster here, as paths differ so much in length.
    mi.set_variant("scalar_rgb")
    scene, slab = _scene(case), case.cloud.is_slab
    shape = case.rays.shape[:-1]
    pilot = np.full(np.prod(shape), _SLAB_PILOT if slab else _PIXEL_PILOT)
    mean, variance = _trace(scene, case, pilot, seed=0)
    if slab:
        needed = variance / (case.error * mean) ** 2
    else:
        # A short pilot misses the rare bright paths, so neighbours pool theirs.
        pooled = ndimage.uniform_filter(np.reshape([mean, variance], (2, *shape)), (1, 3, 3))
        relative = (pooled[1] / scale_of(np.maximum(pooled[0], 0)) ** 2).ravel() * (mean > 0)
        needed = np.minimum(relative, _MOST_VARIANCE) / case.error**2
    samples = np.maximum(needed, pilot).astype(int)
    start = time.process_time()
    mean, variance = _trace(scene, case, samples, seed=1)
    seconds = time.process_time() - start
    error = np.sqrt(variance / samples)
    return Reference(mean.reshape(shape), error.reshape(shape), samples.reshape(shape), seconds)


def scale_of(picture: Floats) -> Floats:
    """Return what each pixel's error is relative to."""
    return np.maximum(picture, _DARKEST * np.mean(picture[picture > 1e-9]))


def _scene(case: Case) -> "mi.Scene":
    cloud, place = case.cloud, mi.ScalarTransform4f()
    medium = {"albedo": 1.0, "phase": {"type": "hg", "g": ASYMMETRY}}
    if cloud.is_slab:
        medium |= {"type": "homogeneous", "sigma_t": cloud.extinction.item()}
    else:
        grid = {
            "type": "gridvolume",
            "grid": mi.VolumeGrid(np.ascontiguousarray(cloud.extinction.T[..., None], np.float32)),
            "to_world": place.translate(cloud.corner).scale(cloud.size),
        }
        medium |= {"type": "heterogeneous", "sigma_t": grid}
    box = {
        "type": "cube",
        "to_world": place.translate(cloud.corner + cloud.size / 2).scale(cloud.size / 2),
        "bsdf": {"type": "null"},
        "interior": medium,
    }
    # Roulette on paths that lose no energy only adds noise.
    paths = {"type": "volpath", "max_depth": -1, "rr_depth": 1 << 30}
    return mi.load_dict(
        {
            "type": "scene",
            "integrator": {"type": "moment", "paths": paths},
            "sun": {"type": "directional", "direction": list(-case.sun), "irradiance": 1.0},
            "cloud": box,
        }
    )


def _trace(scene: "mi.Scene", case: Case, samples: Floats, seed: int) -> tuple[Floats, Floats]:
    """Return the mean and variance of each ray's paths."""
    film = {"type": "hdrfilm", "width": 1, "height": 1, "rfilter": {"type": "box"}}
    above = 2 * case.cloud.corner[2] + case.cloud.size[2]
    moments = []
    for number, (ray, count) in enumerate(zip(case.rays.reshape(-1, 3), samples, strict=True)):
        eye = [0, 0, above if ray[2] < 0 else 0]
        meter = mi.load_dict(
            {"type": "radiancemeter", "origin": eye, "direction": list(ray), "film": film}
        )
        pixel = mi.render(scene, sensor=meter, spp=int(count), seed=mi.UInt32(2 * number + seed))
        # The channels end with X, Y and Z, and then their squares.
        moments.append(np.array(pixel).ravel()[[-5, -2]])
    mean, square = np.array(moments, np.float64).T
    return mean, np.maximum(square - mean**2, 0)
