"""CloudNet at work: smooth colours, a layout of clouds, the painter, and then real light levels."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch

from skymodel.clouds.layout import lay_out, rays_of
from skymodel.clouds.palette import first_guess, sun_share
from skymodel.clouds.volume import cloud_volume
from skymodel.networks.base import SeededRandomness
from skymodel.networks.cloudnet import CloudNet
from skymodel.networks.conditions import Conditions
from skymodel.networks.painter import Sketch
from skyprep.arrays import Floats, Image
from skyprep.colour import WHITE_LUMINANCE, luminance
from skyprep.geometry.directions import Direction
from skyprep.geometry.extend import extend
from skyprep.geometry.projections import Stereographic
from skyprep.image import Sky, reproject
from skyprep.metadata import Metadata, Sun
from skyprep.simulate.atmosphere import Atmosphere
from skyprep.sky.illuminance import illuminance

_SMOOTH = Stereographic(256)
_SUN_BLUR_DEG = 0.6  # softens the moment at which a cloud's edge crosses the sun
_NO_DISC = 0.01  # below this share of the beam, the cloud's own glow stands for the sun


@dataclass(frozen=True, eq=False)
class Weather:
    sun: Direction
    cover: Image | float
    """One share of cloud, or one for each pixel of the dome."""
    randomness: SeededRandomness
    truncation: float = 1.0
    drift: float = 0.0
    """How far the clouds have blown, in heights of their base."""


@torch.no_grad()
def compose(
    network: CloudNet, dome: Stereographic, weather: Weather, clear_sky: Sky | None = None
) -> tuple[Sky, Image]:
    """Return a sunless dome with its sun in the metadata, and the opacity of its clouds.

    With `clear_sky`, from another model, the clouds are put in front of that sky and its sun.
    """
    sun, randomness, device = weather.sun, weather.randomness, weather.randomness.device
    angles, rays = dome.solid_angles(), rays_of(dome)
    cover = min(float((angles * weather.cover).sum() / angles.sum()), 1.0)
    haze, *style = np.tanh(0.8 * weather.truncation * randomness.normal(5).cpu().numpy()).tolist()
    air = Atmosphere(sun, aerosol=0.075 * 1.8**haze)
    volume = cloud_volume(randomness, style, weather.drift)
    layout = lay_out(volume, dome, sun, weather.cover)

    conditions = Conditions(
        torch.from_numpy(sun.vector).float()[None], torch.tensor([cover]), dome.name
    ).to(device)
    smooth = first_guess(air, cover, _SMOOTH) + network.palette(conditions, _SMOOTH.width)[0].cpu()
    clear, cloud = (_at_size(part.exp2().permute(1, 2, 0).numpy(), dome) for part in smooth)
    level = (angles * np.maximum(rays[..., 2], 0)).astype(np.float32).ravel()

    def on_ground(pixels: Image) -> float:
        return float(luminance(level @ pixels.reshape(-1, 3)))

    if clear_sky:
        theirs = extend(reproject(clear_sky, dome).pixels, dome.covered())
        clear, cloud = theirs, cloud * (on_ground(theirs) / on_ground(clear))
    pixels = layout.picture(clear, cloud, sun_share(air, cover))
    if cover > 0:
        pixels = _painted(network, pixels, layout.opacity, rays, weather)

    passed = _beam_passed(layout.opacity, rays, sun) * (1 - cover**12)
    passed = max(passed - _NO_DISC, 0) / (1 - _NO_DISC)
    if clear_sky:
        metadata, their_sun = clear_sky.metadata, clear_sky.metadata.sun
        beam = np.array(their_sun.irradiance if their_sun else (0, 0, 0)) * passed
    else:
        metadata, lux = Metadata(scale="anchored"), illuminance(sun.elevation, cover, passed)
        pixels *= lux.diffuse / WHITE_LUMINANCE / on_ground(pixels)
        beam = _with_luminance(air.sunlight(), lux.direct_normal / WHITE_LUMINANCE)
    metadata = replace(metadata, sun=Sun(sun, tuple(beam.tolist())))
    return Sky(pixels * dome.covered()[..., None], dome, metadata), layout.opacity


def _at_size(pixels: Image, dome: Stereographic) -> Image:
    resized = cv2.resize(pixels, dome.shape, interpolation=cv2.INTER_LINEAR)
    return np.asarray(resized, np.float32)


def _with_luminance(colour: Floats, wanted: float) -> Floats:
    return colour * (wanted / luminance(colour)) if wanted else np.zeros(3)


def _beam_passed(opacity: Image, rays: Image, sun: Direction) -> float:
    cosines = rays @ sun.vector.astype(np.float32)
    near = cosines > cosines.max() - 1e-3
    weights = np.exp((cosines[near] - cosines.max()) / np.radians(_SUN_BLUR_DEG) ** 2)
    return float(np.average(1 - opacity[near], weights=weights)) ** 2


def _painted(
    network: CloudNet, pixels: Image, opacity: Image, rays: Image, weather: Weather
) -> Image:
    mask = np.clip(4 * opacity - 0.6, 0, 1)
    layers = np.dstack([np.log2(pixels + 1e-9), mask, rays[..., 2], rays @ weather.sun.vector])
    stacked = torch.from_numpy(layers).float().permute(2, 0, 1)[None].contiguous()
    stops, cloud, up, to_sun = stacked.to(weather.randomness.device).split([3, 1, 1, 1], 1)
    sketch = Sketch.of(stops, cloud, up, to_sun)
    finished = sketch.stops + network.painter(sketch, weather.randomness)
    return stops.lerp(finished, sketch.near_cloud).exp2()[0].permute(1, 2, 0).cpu().numpy().copy()
