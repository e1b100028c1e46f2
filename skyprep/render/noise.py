"""The three periodic noise textures from which every cloud is made.

Each has a mean of 0 and a deviation of 1, and spans about two octaves below `WAVELENGTH`.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from skyprep.render.lanes import WIDTH, Lanes, corners, floor, load, mix, store
from skyprep.support.arrays import Floats, Image
from skyprep.support.kernels import inlined, kernel

Cubes = NDArray[np.uint64]
SMOOTH, BILLOWS, WISPS = range(3)
SIDE = 64
WAVELENGTH = 16.0
"""Of the largest features, in texels."""
_STEP = 7 / 255  # bytes span ±3.5 deviations


@cache
def textures() -> Cubes:
    """Return the textures. A cell holds its eight corners as bytes, so a lookup is one read."""
    rng = np.random.default_rng(0)
    billows = _bubbles(rng, WAVELENGTH) + 0.4 * _bubbles(rng, WAVELENGTH / 2.2)
    return np.stack([_packed(each) for each in (_band(rng, 3, 11), billows, _stirred(rng))])


@inlined
def sample(cube: Cubes, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    """Interpolate a texture at coordinates in texels."""
    i, j, k = floor(x), floor(y), floor(z)
    a, b, c, d, e, f, g, h = corners(cube, SIDE, i, j, k)
    u, v, w = x - i, y - j, z - k
    near, far = mix(mix(a, b, w), mix(c, d, w), v), mix(mix(e, f, w), mix(g, h, w), v)
    return mix(near, far, u) * _STEP - 127.5 * _STEP


def _packed(values: Floats) -> Cubes:
    levels = (values - values.mean()) / values.std() / _STEP + 128
    wrapped = np.pad(np.clip(levels, 0, 255).astype(np.uint8), (0, 1), "wrap")
    cells = [wrapped[i:, j:, k:][:SIDE, :SIDE, :SIDE] for i, j, k in np.ndindex(2, 2, 2)]
    return np.stack(cells, -1).view(np.uint64)[..., 0]


def _waves() -> list[Floats]:
    whole = np.fft.fftfreq(SIDE, 1 / SIDE).astype(np.float32)
    return [whole[:, None, None], whole[:, None], abs(whole[: SIDE // 2 + 1])]


def _spectrum(rng: np.random.Generator, lowest: float, highest: float) -> Floats:
    """Return random waves with Kolmogorov's spectrum, between these cycles per side."""
    cycles = np.sqrt(sum(wave**2 for wave in _waves())) + 1e-3
    window = -np.expm1(-((cycles / lowest) ** 6)) * np.exp(-((cycles / highest) ** 4))
    phases = rng.standard_normal((*cycles.shape, 2), np.float32).view(np.complex64)[..., 0]
    return phases * window * cycles ** (-11 / 6)


def _band(rng: np.random.Generator, lowest: float, highest: float) -> Floats:
    return np.fft.irfftn(_spectrum(rng, lowest, highest))


def _bubbles(rng: np.random.Generator, spacing: float) -> Image:
    """Return round heads with creases between them: Worley's (1996) noise, turned over."""
    nearest = np.full((SIDE,) * 3, 1.3 * spacing**2, np.float32)
    _approach(nearest, rng.uniform(0, SIDE, (round(1.5 * (SIDE / spacing) ** 3), 3)), 1.2 * spacing)
    return -np.sqrt(nearest / spacing**2 + 0.06)


@kernel()
def _approach(nearest: Image, points: Floats, reach: float) -> None:
    for point in range(len(points)):
        x, y, z = points[point, 0] + SIDE, points[point, 1] + SIDE, points[point, 2] + SIDE
        for i in range(int(x - reach), int(x + reach) + 1):
            for j in range(int(y - reach), int(y + reach) + 1):
                for k in range(int(z - reach), int(z + reach) + 1):
                    cell = i % SIDE, j % SIDE, k % SIDE
                    nearest[cell] = min(nearest[cell], (i - x) ** 2 + (j - y) ** 2 + (k - z) ** 2)


def _stirred(rng: np.random.Generator) -> Image:
    """Return smooth noise that eddies have drawn out into curls (Bridson et al. 2007)."""
    waves, potential = _waves(), [_spectrum(rng, 2.5, 7) for _ in range(3)]
    curl = [waves[a - 2] * potential[a - 1] - waves[a - 1] * potential[a - 2] for a in range(3)]
    flow = np.stack([_packed(np.fft.irfftn(1j * each)) for each in curl])
    places, values = np.indices((SIDE,) * 3, np.float32), np.empty((SIDE,) * 3, np.float32)
    _advect(_packed(_band(rng, 3, 7)), flow, places, values)
    return values


@kernel()
def _advect(dye: Cubes, flow: Cubes, places: Image, values: Image) -> None:
    east, north, up = flow[0], flow[1], flow[2]
    for at in range(0, SIDE**3, WIDTH):
        x, y, z = load(places[0], at), load(places[1], at), load(places[2], at)
        for _ in range(4):
            u, v, w = sample(east, x, y, z), sample(north, x, y, z), sample(up, x, y, z)
            x, y, z = x + 0.8 * u, y + 0.8 * v, z + 0.8 * w
        store(values, at, sample(dye, x, y, z))
