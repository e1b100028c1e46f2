"""The clear air: the light in it, and what it adds to and takes from a line of sight."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from skyprep.render.air import diffuse, medium
from skyprep.render.air.columns import columns_between, distance_to, towards_sun
from skyprep.render.air.medium import EARTH_RADIUS_KM, Depths
from skyprep.render.air.spectrum import filter_to_rgb, light_to_rgb, reflectance_from_rgb
from skyprep.support.arrays import Floats

__all__ = ["EARTH_RADIUS_KM", "Air", "Paths"]

# Every line of sight is summed in the same layers, wherever its caller cuts it.
_LAYER_EDGES_KM = medium.TOP_KM * np.linspace(0, 1, 49) ** 2.5
_LAYERS_KM = (_LAYER_EDGES_KM[1:] + _LAYER_EDGES_KM[:-1]) / 2
_SUNS_DEG = np.r_[np.arange(-28, 8, 0.25), np.arange(8, 20, 1), np.arange(20, 91, 2.5)]
_ASYMMETRY = float(medium.legendre_moments(medium.broad_phase, 1)[1])
# Light that haze's peak turns several times makes a wider aureole. Checked by Monte Carlo.
_TURNS_TO_BLUR, _BLURRED_PEAK = 3.0, ((1.0, 0.8),)


class Paths(NamedTuple):
    """RGB along lines of sight, by elevation (E), azimuth (A) and segment (S)."""

    smooth: Floats
    """E × A × S: radiance that reaches the eye from the segment, but for `peaked`."""
    peaked: Floats
    """E × A × S: the part that is still to be multiplied by `Air.aureole`."""
    bathed: Floats
    """E × S: what would reach the eye if the segment lay in isotropic radiance of 1."""
    transmittance: Floats
    """E × (S + 1): from the eye to each edge."""


@dataclass(frozen=True)
class Air:
    """A cloudless atmosphere over an eye at sea level.

    Light is linear Rec.709 in the project's unit. `sun_up` is the sine of the sun's elevation at
    the place in question. Arguments broadcast.
    """

    haze: float = 0.1
    """Aerosol optical depth at 500 nm, below the stratosphere."""
    ground_albedo: tuple[float, float, float] = (0.08, 0.09, 0.06)
    """Of the land for miles around."""
    dust: float = medium.USUAL_DUST
    """The share of `haze` that is coarse: it makes the aureole, and does not redden the sun."""

    @cached_property
    def depths(self) -> Depths:
        return Depths.of(self.haze, self.dust)

    def sunlight(self, height_km: Floats | float, sun_up: Floats | float) -> Floats:
        """Return the irradiance from the sun's disc on a surface that faces it."""
        depths = self.depths
        return _dimmed(height_km, sun_up, depths.extinction + depths.peak)

    def beam(self, height_km: Floats | float, sun_up: Floats | float) -> Floats:
        """Return `sunlight` and what haze only turns onwards, to go with `transport_per_km`."""
        depths = self.depths
        return _dimmed(height_km, sun_up, depths.extinction - _ASYMMETRY * depths.aerosol)

    def skylight(self, height_km: Floats | float, sun_up: Floats | float) -> Floats:
        """Return the irradiance from the sky, aureole included, on a level surface."""
        height, up = np.broadcast_arrays(height_km, sun_up)
        table = _tables(self).log_from_above
        (shell, higher), (sun, later) = _locate(height, diffuse.SHELLS_KM), _locate_sun(up)
        low, high = (_mix(table[at, sun], table[at, sun + 1], later) for at in (shell, shell + 1))
        depths = self.depths
        columns, _ = towards_sun(height, up)
        aureole = np.exp(-columns @ depths.extinction) * -np.expm1(-columns @ depths.peak)
        return light_to_rgb(
            np.exp(_mix(low, high, higher)) + aureole * np.maximum(up, 0)[..., None]
        )

    def transport_per_km(self, height_km: Floats | float) -> Floats:
        """Return the scattering coefficient times (1 - asymmetry)."""
        depths = self.depths
        turned = depths.gas + depths.aerosol * (1 - _ASYMMETRY)
        return filter_to_rgb(medium.amounts_per_km(np.maximum(height_km, 0.0)) @ turned)

    def aureole(self, cosine: Floats | float) -> Floats:
        """Return the forward peak of haze, per steradian, at a cosine of the angle to the sun."""
        return np.repeat(
            medium.lobes_phase(medium.PEAK_LOBES, np.asarray(cosine))[..., None], 3, axis=-1
        )

    def paths(self, sun_up: float, up: Floats, azimuth: Floats, edges_km: Floats) -> Paths:
        """Return the light along rays from the eye, cut at rising distances `edges_km`.

        `up` holds sines of elevation, and `azimuth` radians from the sun's. An edge may be inf.
        """
        depths = self.depths
        up = np.clip(np.asarray(up, np.float64), 0, 1)[:, None]
        azimuth = np.asarray(azimuth, np.float64)
        rise, closest = EARTH_RADIUS_KM * up, EARTH_RADIUS_KM * np.sqrt(1 - up**2)
        ends = distance_to(_LAYER_EDGES_KM, up)
        columns = columns_between(closest, rise + ends[:, :-1], rise + ends[:, 1:])
        passed = np.cumsum(columns, axis=1) - columns
        depth = columns @ depths.extinction
        seen = np.exp(-passed @ depths.extinction) * -np.expm1(-depth) / depth
        by_gas, by_aerosol = (seen * (columns @ d) for d in (depths.gas, depths.aerosol))

        along, radius = distance_to(_LAYERS_KM, up), EARTH_RADIUS_KM + _LAYERS_KM
        cosine = up * sun_up + np.sqrt((1 - up**2) * max(1 - sun_up**2, 0)) * np.cos(azimuth)
        local_sun = (EARTH_RADIUS_KM * sun_up + along[:, None] * cosine[..., None]) / radius
        to_sun, risen = towards_sun(np.broadcast_to(_LAYERS_KM, local_sun.shape), local_sun)
        lit = risen[..., None] * np.exp(-to_sun @ depths.extinction)
        angle = cosine.astype(np.float32)[..., None, None]
        # Dimming by the peak was left out, which counts light again at each turn that it takes.
        turns = (to_sun + _single(passed + columns / 2)) @ depths.peak[:, :1] + 1e-12
        turned = lit * (_single(seen * (columns @ depths.peak)) * (-np.expm1(-turns) / turns))
        still_sharp = np.exp(-turns / _TURNS_TO_BLUR)
        smooth = lit * (
            _single(by_gas) * medium.gas_phase(angle)
            + _single(by_aerosol) * medium.broad_phase(angle)
        )
        smooth += turned * ((1 - still_sharp) * medium.lobes_phase(_BLURRED_PEAK, angle))
        smooth += _single(by_gas + by_aerosol) * _rescattered(
            _tables(self).sources,
            *_locate_sun(local_sun),
            diffuse.polar_harmonics((rise + along) / radius).astype(np.float32),
            diffuse.azimuthal_harmonics(azimuth).astype(np.float32),
        )
        smooth[:, :, -1] += _single(medium.AIRGLOW * seen)[:, :, -1]

        cuts = np.minimum(edges_km, ends[:, -1:])[..., None]
        inside = np.clip((cuts - ends[:, None, :-1]) / np.diff(ends)[:, None], 0, 1)
        transmittance = np.exp(-inside @ depth)
        grey = depth.mean(axis=-1)[:, None]
        shares = np.diff(np.expm1(-inside * grey) / np.expm1(-grey), axis=1).astype(np.float32)
        return Paths(
            light_to_rgb(shares[:, None] @ smooth),
            light_to_rgb(shares[:, None] @ (turned * still_sharp)),
            filter_to_rgb(shares @ (by_gas + by_aerosol).astype(np.float32)),
            filter_to_rgb(transmittance.astype(np.float32)),
        )


def _dimmed(height_km: Floats | float, sun_up: Floats | float, depths: Floats) -> Floats:
    columns, risen = towards_sun(*np.broadcast_arrays(height_km, sun_up))
    return light_to_rgb(risen[..., None] * np.exp(-columns @ depths))


class _Tables(NamedTuple):
    sources: Floats
    """Diffuse light sent on by a unit of scattering: layers × suns × harmonics × colours."""
    log_from_above: Floats
    """Shells × suns × wavelengths."""


@lru_cache(maxsize=8)
def _tables(air: Air) -> _Tables:
    depths = air.depths
    light = diffuse.solve(depths, reflectance_from_rgb(air.ground_albedo))
    mean = light.harmonics[:, :1]
    smoothly = _cubic_weights(_SUNS_DEG, diffuse.SUNS_DEG).astype(np.float32)
    fine = np.exp(smoothly @ np.log(mean)) * (smoothly @ (light.harmonics / mean))
    shell, higher = _locate(_LAYERS_KM, diffuse.SHELLS_KM)
    amounts = medium.amounts_per_km(_LAYERS_KM)
    scattering = amounts @ (depths.gas + depths.aerosol)
    shares = diffuse.scattering_of_harmonics(amounts, depths) / scattering[:, None]
    sources = _mix(fine[shell], fine[shell + 1], higher[:, None, None])
    sources *= shares.astype(np.float32)[:, :, None]
    return _Tables(sources.transpose(0, 2, 1, 3).copy(), smoothly @ np.log(light.from_above))


def _cubic_weights(places: Floats, nodes: Floats) -> Floats:
    """Return the matrix of cubic Hermite interpolation, which has no kink at a node."""
    values = np.eye(len(nodes))
    slopes = np.asarray(np.gradient(values, nodes, axis=0))
    at, share = _locate(places, nodes)
    t, width = share[:, None], np.diff(nodes)[at, None]
    bend = width * t * (1 - t) * ((1 - t) * slopes[at] - t * slopes[at + 1])
    return _mix(values[at], values[at + 1], share**2 * (3 - 2 * share)) + bend


def _locate(values: Floats, nodes: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Return the node below each value, and how far the value lies towards the next."""
    place = np.interp(values, nodes, np.arange(len(nodes)))
    below = np.minimum(place.astype(np.intp), len(nodes) - 2)
    return below, (place - below).astype(np.float32)


def _locate_sun(sun_up: Floats) -> tuple[NDArray[np.intp], Floats]:
    return _locate(sun_up, np.sin(np.radians(_SUNS_DEG)))


def _mix(low: Floats, high: Floats, share: Floats) -> Floats:
    return low + (high - low) * share[..., None]


def _single(by_elevation: Floats) -> Floats:
    return by_elevation.astype(np.float32)[:, None]


@njit(cache=True, nogil=True, fastmath=True)
def _rescattered(
    sources: Floats, sun: NDArray[np.intp], later: Floats, polar: Floats, around: Floats
) -> Floats:
    """Sum the harmonics of `sources` towards the eye: elevations × azimuths × layers × colours."""
    rows, columns, layers = sun.shape
    out = np.empty((rows, columns, layers, sources.shape[3]), np.float32)
    for layer in range(layers):
        for row in range(rows):
            for column in range(columns):
                at, share = sun[row, column, layer], later[row, column, layer]
                for colour in range(sources.shape[3]):
                    low = high = np.float32(0)
                    for k in range(sources.shape[2]):
                        weight = polar[row, layer, k] * around[column, k]
                        low += weight * sources[layer, at, k, colour]
                        high += weight * sources[layer, at + 1, k, colour]
                    out[row, column, layer, colour] = max(low + share * (high - low), 0)
    return out
