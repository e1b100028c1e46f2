"""The light that a point in a cloud scatters towards the eye.

The grid knows neither the light's fine directions nor clouds smaller than its cells. A small
network makes up for both, as in Kallweit et al. (2017). From the geometry alone it weighs four
physical terms, so the result stays linear in the light. `pipelines/cloud_shading` fits it to paths
traced through the engine's own clouds.
"""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from skyprep.render.lanes import WIDTH, Lanes, any_of, load, most, spread, sqrt, store
from skyprep.render.layer import Layer
from skyprep.render.light import Light
from skyprep.render.march import Hits
from skyprep.render.surroundings import (
    DIFFUSE,
    FAR_BEAM,
    OUTWARD,
    SPREAD_BEAM,
    SUNLIGHT,
    surroundings,
)
from skyprep.support.arrays import Image
from skyprep.support.kernels import inlined, kernel

WEIGHTS = Path(__file__).with_name("shading.safetensors")
FAR_BEAM_UNIT = 0.02


def shade(layer: Layer, light: Light, rays: Image, pixel_angle: float, hits: Hits) -> Image:
    """Return the source function at each hit: points × RGB × rays."""
    colours = np.empty((len(hits.depth), 3, rays.shape[1]), np.float32)
    hidden = np.empty((2, len(_network()[0]), WIDTH), np.float32)
    rows = surroundings(layer, light, rays, pixel_angle, hits)
    _shade(_network(), rows, hits.depth, hidden, colours)
    return colours


@cache
def _network() -> tuple[Image, ...]:
    """Three layers, each outputs × inputs with the bias as a last column."""
    return tuple(weights for _, weights in sorted(load_file(WEIGHTS).items()))


@kernel()
def _shade(
    network: tuple[Image, ...],
    described: Image,
    depths: Image,
    hidden: Image,
    colours: Image,
) -> None:
    first, second, last = network
    for point in range(len(depths)):
        for packet in range(described.shape[1]):
            if not any_of(load(depths[point], packet * WIDTH) > 0):
                continue
            rows = described[point, packet]
            _dense(first, rows, hidden[0], 0.0)
            _dense(second, hidden[0], hidden[1], 0.0)
            _dense(last, hidden[1], hidden[0], -1e9)
            direct = _weight(hidden, 0) * load(rows[SPREAD_BEAM], 0)
            direct += _weight(hidden, 1) * load(rows[FAR_BEAM], 0) * FAR_BEAM_UNIT
            outward = load(rows[OUTWARD], 0)
            diffuse = _weight(hidden, 2) * (1 - outward) + _weight(hidden, 3) * (1 + outward)
            for colour in range(3):
                source = direct * load(rows[SUNLIGHT + colour], 0)
                source += diffuse * load(rows[DIFFUSE + colour], 0)
                store(colours[point, colour], packet * WIDTH, source)


@inlined
def _dense(weights: Image, inputs: Image, outputs: Image, floor: float) -> None:
    """Four outputs at a time, so that the additions do not wait on each other."""
    bias = weights.shape[1] - 1
    for at in range(0, len(weights), 4):
        a, b = spread(weights[at, bias]), spread(weights[at + 1, bias])
        c, d = spread(weights[at + 2, bias]), spread(weights[at + 3, bias])
        for index in range(bias):
            value = load(inputs, index * WIDTH)
            a, b = a + value * weights[at, index], b + value * weights[at + 1, index]
            c, d = c + value * weights[at + 2, index], d + value * weights[at + 3, index]
        for offset, total in enumerate((a, b, c, d)):
            store(outputs, (at + offset) * WIDTH, most(total, floor))


@inlined
def _weight(outputs: Image, index: int) -> Lanes:
    """Smooth, and never negative."""
    value = load(outputs, index * WIDTH)
    return (value + sqrt(value * value + 0.25)) * 0.5
