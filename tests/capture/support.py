"""Known scenes, and a camera to photograph them with."""

from dataclasses import replace
from datetime import datetime, timedelta

import cv2
import numpy as np

from skyprep.capture.develop import merge_bracket
from skyprep.capture.exposure import full_scale_radiance
from skyprep.simulate.dng import write_bracket
from skyprep.simulate.sensor import Shot

NOON = datetime(2026, 6, 21, 12)
SUN = np.s_[40:80, 100:140]
AWAY_FROM_THE_SUN = np.s_[90:-4, 4:-4]


def texture(shape, blur, seed=0):
    """Return smooth noise of unit variance."""
    field = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), blur)
    return field / field.std()


def scene(sun=20_000.0, shape=(192, 240)):
    """Return a smooth, tinted sky over about five stops, with a soft sun and its glare."""
    sky = 0.4 * 2 ** (0.8 * texture(shape, 16))[..., None] * np.array([0.7, 0.9, 1.3])
    y, x = np.ogrid[: shape[0], : shape[1]]
    distance = np.hypot(y - 60.3, x - 120.6)
    disc = cv2.GaussianBlur(1.0 * (distance < 10), (0, 0), 1.2) + 0.05 / (1 + distance / 2) ** 4
    return (sky + sun * disc[..., None] * np.array([1.05, 1.0, 0.9])).astype(np.float32)


def shots(ceilings=(40_000, 2500, 160, 10, 1.25), start=NOON, **settings):
    """Return frames that fill at these radiances."""
    return [Shot(shutter=full_scale_radiance(c, 8, 100), time=start, **settings) for c in ceilings]


def dial(*times, **settings):
    return [Shot(shutter=time, time=NOON, **settings) for time in times]


def later(frames, minutes):
    return [replace(shot, time=shot.time + timedelta(minutes=minutes)) for shot in frames]


def merged(folder, radiance, frames=None, sensor=None, seed=0, **options):
    files = write_bracket(folder, radiance, frames or shots(), sensor, seed=seed)
    return merge_bracket(files, **options)


def record(sky):
    return sky.metadata.provenance["merge"]


def gain(sky, truth, where=AWAY_FROM_THE_SUN):
    """Return the merged over the true energy in a window, as RGB."""
    return sky.pixels[where].sum(axis=(0, 1), dtype=float) / truth[where].sum((0, 1), dtype=float)


def errors(sky, truth, where=AWAY_FROM_THE_SUN):
    """Return each pixel's relative error in green."""
    return sky.pixels[where][..., 1] / truth[where][..., 1] - 1
