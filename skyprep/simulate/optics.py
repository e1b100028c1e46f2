"""A fisheye lens: from a scene to the radiance on each of the sensor's pixels."""

from dataclasses import replace

import cv2
import numpy as np

from skyprep.camera.file import Camera
from skyprep.camera.obstacle_mask import open_sky_on_crop
from skyprep.geometry.directions import angle_between
from skyprep.geometry.lens import FisheyeLens
from skyprep.metadata import Sun
from skyprep.simulate.sky import Outdoors
from skyprep.sky.disc import sun_disc
from skyprep.support.arrays import Image

# This low-pass filter gives each colour of a Bayer mosaic the same share of a point of light.
_ANTI_ALIAS = np.array([0.25, 0.5, 0.25], np.float32)
_GLARE_CORE_DEG = 0.5
_OBSTACLE_ALBEDO = 0.03


def through_lens(
    scene: Outdoors, lens: FisheyeLens, camera: Camera | None = None, *, glare: float = 0.0
) -> Image:
    """Return the RGB radiance that reaches the sensor.

    The camera adds its vignetting, chromatic aberration, scale and obstacles. `glare` is the share
    of the sun's light that the lens spreads around it.
    """
    camera = camera or Camera()
    pixels = _sharp_image(scene, lens, glare)
    for channel, size in zip((0, 2), camera.chromatic_aberration, strict=True):
        if size != 1:
            curve = tuple(term / size ** (2 * n + 1) for n, term in enumerate(lens.curve))
            own = _sharp_image(scene, replace(lens, curve=curve), glare)
            pixels[..., channel] = own[..., channel]
    if camera.obstacle_mask:
        hidden = ~open_sky_on_crop(camera.obstacle_mask, lens.shape, None)
        pixels[hidden] = _OBSTACLE_ALBEDO * np.median(pixels[lens.covered()])
    x, y = lens.centres()
    r_squared = ((x - lens.centre[0]) ** 2 + (y - lens.centre[1]) ** 2) / lens.radius**2
    gain = camera.falloff(r_squared) * lens.covered() / (camera.scale or 1)
    blurred = cv2.sepFilter2D(pixels, -1, _ANTI_ALIAS, _ANTI_ALIAS)
    return np.multiply(blurred, gain[..., None], dtype=np.float32)


def _sharp_image(scene: Outdoors, lens: FisheyeLens, glare: float) -> Image:
    pixels = scene.sunless(lens).copy()
    if scene.sun is None:
        return pixels
    direction, irradiance = scene.sun.direction, np.array(scene.sun.irradiance)
    sun_disc(lens, Sun(direction, tuple(irradiance * (1 - glare)))).draw(pixels)
    if glare:
        halo = (
            _GLARE_CORE_DEG**2 + angle_between(lens.directions(), direction.vector) ** 2
        ) ** -1.5
        pixels += (halo / np.vdot(halo, lens.solid_angles()))[..., None] * (glare * irradiance)
    return pixels
