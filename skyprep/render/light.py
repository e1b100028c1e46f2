"""The light in and between the clouds: the sun's beam, and the diffuse light."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from skyprep.geometry.directions import Direction
from skyprep.render.air.model import EARTH_RADIUS_KM, Air
from skyprep.render.diffusion import Boundaries, Levels, diffuse_light
from skyprep.render.grid import Grid, cloud_extinction, middles, sun_transmittance
from skyprep.render.lanes import WIDTH
from skyprep.render.layer import Layer
from skyprep.support.arrays import Image
from skyprep.support.kernels import kernel
from skyprep.support.threads import in_threads

BEAM, FLUX, EXTINCTION = 3, 4, 7
_CLEAR_UPRIGHT, _CLEAR_STRAYING = 0.6, 0.1
_STRAYING = 2.0  # in a layer's thickness
_GROUND_BLUR = 0.04  # of the grid's width: about as far as a low cloud sees


class Light(NamedTuple):
    grid: Grid
    cells: Image
    """Levels × columns × rows × 8: RGB mean diffuse radiance; at `BEAM`, the share of the sun's
    beam that is left; from `FLUX`, v to east, north and up, summed over RGB; and the clouds'
    transport `EXTINCTION`."""
    sunlight: Image
    """Levels × columns × 8: RGB, without clouds."""
    clear: Image
    """The same for the mean diffuse radiance."""
    sun: tuple[float, float, float]


def solve_light(layers: Sequence[Layer], grid: Grid, sun: Direction, air: Air) -> Light:
    heights, angle = middles(grid.heights), np.radians(sun.elevation)
    sun_up = np.sin(angle + middles(grid.edges) / EARTH_RADIUS_KM)
    sunlight = air.beam(heights[:, None], sun_up).astype(np.float32)
    on_ground = air.beam(0.0, sun_up) * np.maximum(sun_up, 0)[:, None]
    top, gas = grid.heights[-1], air.transport_per_km(heights) + 1e-5
    in_beam = (air.beam(top, sun_up) - air.sunlight(top, sun_up)) * np.maximum(sun_up, 0)[:, None]
    skylight = np.maximum(air.skylight(top, sun_up) - in_beam, 0)
    above = 0.75 * air.transport_per_km(top + 0.5 + np.arange(40)).sum(axis=0)
    levels = _levels(layers, grid)
    slowest = _slowest_mode(layers)

    def diffuse(colour: int, clouds: Image, beam: Image) -> tuple[Image, list[Image]]:
        across = np.diff(grid.edges)
        ground = cv2.GaussianBlur(beam[0], (0, 0), _GROUND_BLUR * len(across))
        return diffuse_light(
            clouds + gas[:, colour, None, None].astype(np.float32),
            beam * (sunlight[..., colour, None] / np.float32(4 * np.pi)),
            levels,
            across,
            Boundaries(
                skylight[:, colour] / np.pi,
                ground * on_ground[:, colour, None] * (air.ground_albedo[colour] / np.pi),
                air.ground_albedo[colour],
                above[colour] / (1 + above[colour]),
            ),
            slowest,
        )

    clouds = cloud_extinction(grid, layers)
    beam = sun_transmittance(grid, clouds, sun)
    cells = np.zeros((*clouds.shape, WIDTH), np.float32)
    direct, clear = np.zeros((2, *clouds.shape[:2], WIDTH), np.float32)
    colours = range(sunlight.shape[-1])
    direct[..., colours], nothing = sunlight, np.zeros((*clouds.shape[:2], 2), np.float32)
    for colour, (mean, flux) in enumerate(in_threads(lambda c: diffuse(c, clouds, beam), colours)):
        clear[..., colour] = diffuse(colour, nothing, nothing + 1)[0][..., 0]
        flat = (each.ravel() for each in (clouds, beam, mean, *flux))
        _pack(cells.reshape(-1, WIDTH), colour, grid.sunward, *flat)
    return Light(grid, cells, direct, clear, tuple(sun.vector))


def _levels(layers: Sequence[Layer], grid: Grid) -> Levels:
    heights = middles(grid.heights)
    upright, straying = np.full((2, len(heights)), [[_CLEAR_UPRIGHT], [_CLEAR_STRAYING]])
    for layer in sorted(layers, key=lambda each: each.transport_depth):
        within = (layer.span[0] < heights) & (heights < layer.span[1])
        upright[within], straying[within] = layer.upright, _STRAYING / np.ptp(layer.span)
    return Levels(np.diff(grid.heights), upright, straying)


def _slowest_mode(layers: Sequence[Layer]) -> float:
    """Return the rate at which diffusion evens out all the layers together."""
    deepest = sum(min(layer.transport_depth, 1.5 * layer.levels) for layer in layers)
    return min(np.pi**2 / (2 * (deepest + 1.4) ** 2), 0.1)


@kernel()
def _pack(
    cells: Image,
    colour: int,
    sunward: tuple[float, float],
    extinction: Image,
    beam: Image,
    mean: Image,
    up: Image,
    along: Image,
    across: Image,
) -> None:
    """Store one colour. The flux is summed over the colours, in order."""
    for i in range(len(cells)):
        cells[i, colour], cells[i, BEAM], cells[i, EXTINCTION] = mean[i], beam[i], extinction[i]
        cells[i, FLUX] += along[i] * sunward[0] - across[i] * sunward[1]
        cells[i, FLUX + 1] += along[i] * sunward[1] + across[i] * sunward[0]
        cells[i, FLUX + 2] += up[i]
