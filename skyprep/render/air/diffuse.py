"""The diffuse light at every height and sun elevation, by successive orders of scattering.

Rays are followed through concentric shells: a few that meet the ground, and one that grazes each
shell, which is how twilight arrives. One sweep along a ray serves every shell that it crosses.
The light at a shell is kept as spherical harmonics about the vertical.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyprep.render.air import medium
from skyprep.render.air.columns import columns_between, towards_sun
from skyprep.render.air.medium import EARTH_RADIUS_KM, Depths
from skyprep.support.arrays import Floats

SHELLS_KM = np.array([
    0, 0.3, 0.8, 1.5, 2.5, 4, 6, 8.5, 11, 14, 17, 20.5, 24, 28, 32.5, 37.5, 43, 49, 56, 64, 73, 85,
    medium.TOP_KM,
])  # fmt: skip
SUNS_DEG = np.array([
    -32, -26, -22, -19, -16.5, -14, -12, -10, -8, -6, -4.5, -3, -1.5, 0, 1.5, 3, 5, 7.5, 11, 16, 23,
    33, 47, 66, 90,
])  # fmt: skip
_GROUND_RAYS, _AZIMUTHS, _DEGREE, _SWEEPS = 6, 5, 4, 6
_DEGREES, _ORDERS = np.tril_indices(_DEGREE + 1)
_AZIMUTH = (np.arange(_AZIMUTHS) + 0.5) * np.pi / _AZIMUTHS
_DENSITY_WEIGHT = 0.6  # brings twilight within 0.02 stops of 77 shells, at a haze of 0.1
_DARK = np.float32(1e-3 * medium.AIRGLOW)


class Diffuse(NamedTuple):
    """As shares of sunlight in space."""

    harmonics: Floats
    """Of radiance: shells × harmonics × suns × wavelengths."""
    from_above: Floats
    """Irradiance on a level surface: shells × suns × wavelengths."""


def polar_harmonics(up: Floats) -> Floats:
    """Return the factor of each orthonormal harmonic that depends on the sine of elevation."""
    across = np.sqrt(np.maximum(1 - up**2, 0))
    values = {}
    diagonal = np.full_like(up, np.sqrt(1 / (4 * np.pi)))
    for m in range(_DEGREE + 1):
        before, value = np.zeros_like(up), diagonal
        for n in range(m, _DEGREE + 1):
            values[n, m] = value * (2**0.5 if m else 1)
            back = ((n**2 - m**2) / (4 * n**2 - 1)) ** 0.5
            on = (((n + 1) ** 2 - m**2) / (4 * (n + 1) ** 2 - 1)) ** 0.5
            before, value = value, (up * value - back * before) / on
        diagonal = diagonal * across * ((2 * m + 3) / (2 * m + 2)) ** 0.5
    return np.stack([values[key] for key in sorted(values)], axis=-1)


def azimuthal_harmonics(azimuth: Floats) -> Floats:
    return np.cos(azimuth[..., None] * _ORDERS)


def scattering_of_harmonics(amounts: Floats, depths: Depths) -> Floats:
    """Return how much of each harmonic these amounts scatter: ... × harmonics × wavelengths."""
    phases = medium.gas_phase, medium.broad_phase
    gas, aerosol = (medium.legendre_moments(phase, _DEGREE)[_DEGREES] for phase in phases)
    by_gas, by_aerosol = (amounts @ depth for depth in (depths.gas, depths.aerosol))
    return gas[:, None] * by_gas[..., None, :] + aerosol[:, None] * by_aerosol[..., None, :]


class _Shift(NamedTuple):
    """Interpolates ... × suns × wavelengths to other suns, in logarithms."""

    below: NDArray[np.intp]
    share: Floats

    @classmethod
    def to(cls, suns_deg: Floats) -> "_Shift":
        place = np.interp(suns_deg, SUNS_DEG, np.arange(len(SUNS_DEG)))
        below = np.minimum(place.astype(np.intp), len(SUNS_DEG) - 2)
        first = np.arange(0, place.size, len(SUNS_DEG)).reshape(*place.shape[:-1], 1)
        return cls(first + below, (place - below).astype(np.float32)[..., None])

    def __call__(self, light: Floats) -> Floats:
        logs = np.log(np.maximum(light, _DARK)).reshape(-1, light.shape[-1])
        low, high = logs.take(self.below, axis=0), logs[1:].take(self.below, axis=0)
        high -= low
        high *= self.share
        high += low
        return np.exp(high, out=high)


class _Shell(NamedTuple):
    """Where the rays cross one shell. Axes are (looking up, down) × rays × azimuths × suns.

    A ray is filed under the sun's elevation at its lowest point.
    """

    harmonics: Floats
    weights: Floats
    """Directions' solid angles times each harmonic, and lastly times the cosine from above."""
    to_rays: _Shift
    from_rays: _Shift
    sun_columns: Floats
    gas_phase: Floats
    aerosol_phase: Floats
    columns_above: Floats
    """Along each ray to the next shell."""


@cache
def _shells() -> list[_Shell]:
    nodes, weights = np.polynomial.legendre.leggauss(_GROUND_RAYS)
    radii = EARTH_RADIUS_KM + SHELLS_KM
    at_ground = (1 - nodes) / 2
    closest = np.r_[radii[0] * np.sqrt(1 - at_ground**2), radii]
    bounds = np.maximum(1 - np.cumsum(weights) / 2, 0)
    bounds = np.r_[0, radii[0] * np.sqrt(1 - bounds**2), (radii[1:] + radii[:-1]) / 2, np.inf]
    shells = []
    for index, radius in enumerate(radii):
        near = closest[: _GROUND_RAYS + index + 1]
        along, onward = (
            np.sqrt(r**2 - near**2) for r in radii[[index, min(index + 1, len(radii) - 1)]]
        )
        up = np.stack([along, -along]) / radius
        widths = -np.diff(np.sqrt(np.maximum(1 - (bounds[: len(near) + 1] / radius) ** 2, 0)))
        harmonics = polar_harmonics(up)[:, :, None] * azimuthal_harmonics(_AZIMUTH)
        level = np.broadcast_to(np.maximum(up, 0)[..., None, None], (*harmonics.shape[:-1], 1))
        solid = (
            np.concatenate([harmonics, level], -1) * widths[:, None, None] * 2 * np.pi / _AZIMUTHS
        )
        arc = np.arcsin(along / radius) - np.arccos(np.minimum(near / radii[0], 1))
        nearer_sun = np.degrees(np.stack([arc, -arc]))[..., None, None] * np.cos(_AZIMUTH)[:, None]
        sun = np.radians(SUNS_DEG + nearer_sun).astype(np.float32)
        level_part = (near / radius)[:, None, None] * np.cos(_AZIMUTH)[:, None]
        cosine = (up[..., None, None] * np.sin(sun) + level_part * np.cos(sun)).astype(np.float32)
        columns, risen = towards_sun(SHELLS_KM[index], np.sin(sun))
        shells.append(
            _Shell(
                harmonics.reshape(-1, len(_ORDERS)).astype(np.float32),
                solid.reshape(-1, len(_ORDERS) + 1).T.astype(np.float32),
                _Shift.to(SUNS_DEG + nearer_sun),
                _Shift.to(SUNS_DEG - nearer_sun),
                np.ascontiguousarray(columns),
                (risen * medium.gas_phase(cosine))[..., None],
                (risen * medium.broad_phase(cosine))[..., None],
                columns_between(near, along, onward),
            )
        )
    return shells


def solve(depths: Depths, ground_albedo: Floats) -> Diffuse:
    shells = _shells()
    amounts = medium.amounts_per_km(SHELLS_KM)
    extinction = amounts @ depths.extinction
    albedos = (scattering_of_harmonics(amounts, depths) / extinction[:, None]).astype(np.float32)
    steps = [
        _step(shell.columns_above @ depths.extinction, thinning)
        for shell, thinning in zip(shells, extinction[1:] / extinction[:-1], strict=False)
    ]
    ground = (ground_albedo / np.pi).astype(np.float32)

    sources = []
    for shell, amount, total in zip(shells, amounts, extinction, strict=True):
        gas, aerosol = (
            (amount @ d / total).astype(np.float32) for d in (depths.gas, depths.aerosol)
        )
        lit = np.exp(shell.sun_columns.reshape(-1, 4) @ -depths.extinction)
        source = shell.gas_phase * gas + shell.aerosol_phase * aerosol
        sources.append(source * lit.reshape(source.shape))
    sun_up = np.sin(np.radians(SUNS_DEG))
    direct = np.exp(-towards_sun(np.zeros(()), sun_up)[0] @ depths.extinction)
    first = _sweep(sources, steps, ground * direct * np.maximum(sun_up, 0)[:, None], medium.AIRGLOW)

    light = gain = before = first
    for _ in range(_SWEEPS - 1):
        sources = []
        for shell, own, albedo in zip(shells, light, albedos, strict=True):
            source = shell.harmonics @ (own[:-1] * albedo[:, None]).reshape(len(albedo), -1)
            sources.append(shell.to_rays(source.reshape(-1, *own.shape[1:])))
        before, gain = gain, first + _sweep(sources, steps, ground * light[0, -1], 0) - light
        light = light + gain
    # The orders that remain fall off as a geometric series.
    ratio = np.clip(gain[:, :1] / np.maximum(before[:, :1], _DARK), 0, 0.85)
    light = light + gain * ratio / (1 - ratio)
    return Diffuse(light[:, :-1], light[:, -1])


def _step(depth: Floats, thinning: Floats) -> Floats:
    """Return what crosses a step, then the weights of its start and end going down, and going up.

    The source is linear in optical depth, but leans to the denser end: twilight grows
    exponentially with height, and the thin top of a step would count for too much.
    """
    through, mean = np.exp(-depth), -np.expm1(-depth) / depth
    far, near, lean = mean - through, 1 - mean, thinning**_DENSITY_WEIGHT
    pairs = np.array([[far * lean, near], [far, near * lean]])
    pairs *= (1 - through) / pairs.sum(axis=1, keepdims=True)
    return np.array([through, *pairs[0], *pairs[1]], np.float32)[:, :, None, None]


def _sweep(sources: list[Floats], steps: list[Floats], ground: Floats, space: float) -> Floats:
    """Carry light down every ray and up again, and return its weighted sums at each shell."""
    light = [np.empty_like(source) for source in sources]
    light[-1][0] = space
    for low, (through, start, end, _, _) in reversed(list(enumerate(steps))):
        rays = len(through)
        light[low][0] = (
            through * light[low + 1][0, :rays]
            + start * sources[low + 1][0, :rays]
            + end * sources[low][0]
        )
    light[0][1, :-1], light[0][1, -1] = ground, light[0][0, -1]
    for low, (through, _, _, start, end) in enumerate(steps):
        above = light[low + 1]
        above[1, :-1] = (
            through * light[low][1] + start * sources[low][1] + end * sources[low + 1][1, :-1]
        )
        above[1, -1] = above[0, -1]
    sums = [
        shell.weights @ shell.from_rays(own).reshape(len(shell.harmonics), -1)
        for shell, own in zip(_shells(), light, strict=True)
    ]
    return np.reshape(sums, (len(sums), -1, *ground.shape))
