"""Laying the shaded points of every layer, and the air between them, over each other."""

import numpy as np
from numpy.typing import NDArray

from skyprep.render.aerial import Aerial, air_before, bearing_of
from skyprep.render.lanes import load, most, spread
from skyprep.render.march import OPAQUE, POINTS, Hits
from skyprep.support.arrays import Image
from skyprep.support.kernels import inlined, kernel

_TURNED_AWAY = 0.35  # the share of scatterings that hide the broad glows of the sky behind


def composite(aerial: Aerial, rays: Image, aureole: Image, hits: Hits, colours: Image) -> Image:
    """`hits` and `colours` have a first axis of layers. Returns rays × RGB."""
    radiance, heads = np.empty((rays.shape[1], 3), np.float32), np.empty(len(colours), np.intp)
    _composite(aerial, rays, aureole, *hits, colours, heads, np.zeros(8, np.float32), radiance)
    return radiance


@kernel()
def _composite(
    aerial: Aerial,
    rays: Image,
    aureole: Image,
    distances: Image,
    depths: Image,
    colours: Image,
    heads: NDArray[np.intp],
    source: Image,
    radiance: Image,
) -> None:
    for ray in range(rays.shape[1]):
        up = rays[2, ray]
        row, column = bearing_of(aerial, rays[0, ray], rays[1, ray], up)
        all_air = air_before(aerial, row, column, up, np.inf)[0]
        for layer in range(len(heads)):
            heads[layer] = 0
        total, glow, depth, left, glimmer = spread(0), spread(0), 0.0, 1.0, 0.0
        while depth < OPAQUE:
            layer = _nearest(distances, depths, heads, ray)
            if layer < 0:
                break
            point = heads[layer]
            heads[layer] += 1
            before, through = air_before(aerial, row, column, up, distances[layer, point, ray])
            depth += depths[layer, point, ray]
            passed = _passed(depth, 1.0)
            for colour in range(3):
                source[colour] = colours[layer, point, colour, ray]
            total += (before + load(source, 0) * through) * (left - passed)
            # The grid lights clouds by an even sky, but thin ones show the sky behind them.
            shown = _passed(depth, _TURNED_AWAY) - passed
            glow += (all_air - before - load(aerial.even_sky, 0) * through) * (shown - glimmer)
            left, glimmer = passed, shown
        total += all_air * left
        lit = most(total + glow, total * 0.6)
        for colour in range(3):
            radiance[ray, colour] = max(lit[colour] + total[4 + colour] * aureole[ray, colour], 0)


@inlined
def _nearest(distances: Image, depths: Image, heads: NDArray[np.intp], ray: int) -> int:
    """Return the layer whose next point is nearest, or -1. Layers may overlap in height."""
    nearest, km = -1, np.inf
    for layer in range(len(heads)):
        point = heads[layer]
        if point < POINTS and depths[layer, point, ray] > 0 and distances[layer, point, ray] < km:
            nearest, km = layer, distances[layer, point, ray]
    return nearest


@inlined
def _passed(depth: float, share: float) -> float:
    """Transmittance, faded to nothing where the march stops."""
    return np.exp(np.float32(-share * depth)) * min(max(OPAQUE - depth, 0.0) / 2, 1.0)
