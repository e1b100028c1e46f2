"""CloudNet at work: smooth colours, a layout of clouds, the painter, and then real light levels."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from skymodel.clouds.layout import lay_out, rays_of
from skymodel.clouds.palette import inner_aureole, sun_share
from skymodel.clouds.volume import cloud_volume
from skymodel.networks.base import SeededRandomness
from skymodel.networks.cloudnet import CloudNet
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

_SUN_BLUR_DEG = 0.6  # softens the moment at which a cloud's edge crosses the sun
# The palette is fitted to whatever passes for cloud, and much of that lets blue sky through.
_SOLID_GAIN = 1.55
_BRUSH_BLUR_DEG, _BRUSH_GAPS = 2.1, 0.02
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
    painted: bool = True
    """False leaves the painter out, to show what it adds."""


@torch.no_grad()
def compose(
    network: CloudNet, dome: Stereographic, weather: Weather, clear_sky: Sky | None = None
) -> tuple[Sky, Image]:
    """Return a sunless dome with its sun in the metadata, and the opacity of its clouds.

    With `clear_sky`, from another model, the clouds are put in front of that sky and its sun.
    """
    sun, randomness = weather.sun, weather.randomness
    angles, rays = dome.solid_angles(), rays_of(dome)
    cover = min(float((angles * weather.cover).sum() / angles.sum()), 1.0)
    haze, kind, *style = np.tanh(
        0.8 * weather.truncation * randomness.normal(6).cpu().numpy()
    ).tolist()
    air = Atmosphere(sun, aerosol=0.075 * 1.8**haze)
    # A thin sheet can neither close the sky nor hold a painted outline.
    sheet = min(max(3 * kind, 0), 1) * (1 - cover**4) * np.isscalar(weather.cover)
    volume = cloud_volume(randomness, style, sheet, weather.drift)
    layout = lay_out(volume, dome, sun, _loosened(weather.cover, cover, dome))

    smooth = network.palette.colours(air, cover, Stereographic(dome.width // 2))
    clear, cloud = (_at_size(part, dome) for part in smooth)
    clear += inner_aureole(air, rays)
    level = (angles * np.maximum(rays[..., 2], 0)).astype(np.float32).ravel()

    def on_ground(pixels: Image) -> float:
        return float(luminance(level @ pixels.reshape(-1, 3)))

    if clear_sky:
        theirs = extend(reproject(clear_sky, dome).pixels, dome.covered())
        clear, cloud = theirs, cloud * (on_ground(theirs) / on_ground(clear))
    pixels = layout.picture(clear, cloud * _SOLID_GAIN, sun_share(air, cover))
    if cover > 0 and weather.painted:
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


def _loosened(painted: Image | float, mean: float, dome: Stereographic) -> Image | float:
    """Let the clouds keep shapes of their own. Held strictly, a brush stroke would be a slab."""
    if not isinstance(painted, np.ndarray):
        return painted
    soft = cv2.GaussianBlur(painted, (0, 0), np.radians(_BRUSH_BLUR_DEG) / dome.pixel_angle)
    # Overhead, a given cover shows less cloud than near the horizon, so edges must lean outwards.
    soft += 3 * np.maximum(painted - soft, 0) * (1 - soft) * soft + 0.5 * soft * soft * (1 - soft)
    soft *= (1 - _BRUSH_GAPS * (1 - mean) * soft) * (soft > 0.005)
    return np.asarray(soft, np.float32)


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
    mask = np.clip(2.5 * opacity - 0.25, 0, 1)
    layers = np.dstack([np.log2(pixels + 1e-9), mask, rays[..., 2], rays @ weather.sun.vector])
    stacked = torch.from_numpy(layers).float().permute(2, 0, 1)[None].contiguous()
    stops, cloud, up, to_sun = stacked.to(weather.randomness.device).split([3, 1, 1, 1], 1)
    sketch = Sketch.of(stops, cloud, up, to_sun)
    finished = _with_nearby_tint(sketch.stops + network.painter(sketch, weather.randomness), stops)
    return stops.lerp(finished, sketch.near_cloud).exp2()[0].permute(1, 2, 0).cpu().numpy().copy()


def _with_nearby_tint(painted: Tensor, rough: Tensor) -> Tensor:
    """Keep to tints that the rough picture has close by. Going past them gives coloured fringes."""
    tint = (rough - rough.mean(1, keepdim=True))[0].permute(1, 2, 0).contiguous().cpu().numpy()
    least, most = (
        torch.from_numpy(extreme(tint, np.ones((5, 5), np.uint8))).permute(2, 0, 1).to(painted)
        for extreme in (cv2.erode, cv2.dilate)
    )
    grey = painted.mean(1, keepdim=True)
    return grey + (painted - grey).clamp(least, most)
