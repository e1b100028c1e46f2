"""What the air is made of: gas, ozone, haze and the stratosphere's aerosol, by height and colour.

Arrays of amounts end in an axis of these four, and spectra in an axis of `WAVELENGTHS_NM`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skyprep.render.air.spectrum import WAVELENGTHS_NM
from skyprep.support.arrays import Floats

EARTH_RADIUS_KM = 6371.0
TOP_KM = 100.0
# kg/m³ in the US Standard Atmosphere 1976. One exponential would hold twice too much gas at 40 km,
# where twilight is made.
_GAS_HEIGHTS_KM = (0, 5, 11, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90, 100)
_GAS_DENSITY = (
    1.225, 0.7364, 0.3648, 0.1948, 0.08891, 0.04008, 0.01841,
    3.996e-3, 1.027e-3, 3.097e-4, 8.283e-5, 1.846e-5, 3.416e-6, 5.604e-7,
)  # fmt: skip
_GAS_COLUMN = 10.35  # the integral of the above, in kg/m³ × km
_OZONE_PEAK_KM, _OZONE_WIDTH_KM = 22.0, 4.4
_HAZE_HEIGHT_KM = 1.5
_STRATOSPHERE_PEAK_KM, _STRATOSPHERE_WIDTH_KM = 16.0, 3.2

_MICRONS = WAVELENGTHS_NM / 1000
# Rayleigh scattering at sea level (Hansen and Travis 1974).
_GAS_DEPTH = 0.008569 * _MICRONS**-4 * (1 + 0.0113 * _MICRONS**-2 + 0.00013 * _MICRONS**-4)
# The Chappuis band in 1e-25 m² (Serdyuchenko et al. 2014), times 300 Dobson units.
_OZONE_DEPTH = np.array([0.045, 0.24, 0.89, 2.2, 3.85, 4.8, 3.48, 1.85]) * 1e-25 * 300 * 2.687e20
# The stratosphere's aerosol between eruptions: its depth at 500 nm, and Ångström's exponent.
_STRATOSPHERE_DEPTH, _STRATOSPHERE_ANGSTROM = 0.006, 1.5
# Haze is fine particles, and coarse dust that dims all colours alike. These five constants are
# fitted to the shape and level of the two scans that benchmarks/clear_sky.py names.
USUAL_DUST, _FINE_ANGSTROM, _HAZE_ALBEDO = 0.4, 2.0, 0.84
_BROAD_ASYMMETRY, _BROAD_POWER = 0.43, 2.6
# Past this depth haze is taken to grow by water, which absorbs nothing: it turns white, not brown.
_DRY_HAZE = 0.2
# The dust's diffraction peak, as Henyey-Greenstein lobes of (share, asymmetry). It fits
# Mie theory for a log-normal mode (volume median radius 3 µm, width 0.72) to 3% from 0.3° to 20°.
_PEAK_SHARE, PEAK_LOBES = 0.55, ((0.2, 0.974), (0.8, 0.944))
_GAS_ANISOTROPY = 0.479  # of the second Legendre polynomial: 0.5, less depolarisation
# The moonless night sky, 0.0002 cd/m², as a share of sunlight in space per steradian.
AIRGLOW = 1.5e-9
_QUADRATURE = np.polynomial.legendre.leggauss(24)


def amounts_per_km(height_km: Floats) -> Floats:
    """Return the share of each constituent's vertical column that lies in one kilometre."""
    gas = np.exp(np.interp(height_km, _GAS_HEIGHTS_KM, np.log(_GAS_DENSITY))) / _GAS_COLUMN
    ozone = _layer(height_km, _OZONE_PEAK_KM, _OZONE_WIDTH_KM)
    haze = np.exp(-height_km / _HAZE_HEIGHT_KM) / _HAZE_HEIGHT_KM
    stratosphere = _layer(height_km, _STRATOSPHERE_PEAK_KM, _STRATOSPHERE_WIDTH_KM)
    return np.stack([gas, ozone, haze, stratosphere], axis=-1)


def _layer(height_km: Floats, peak_km: float, width_km: float) -> Floats:
    """Return a bell with exponential tails, whose integral above the ground is 1."""
    bell = 1 / (4 * width_km * np.cosh((height_km - peak_km) / (2 * width_km)) ** 2)
    return bell * (1 + np.exp(-peak_km / width_km))


@dataclass(frozen=True)
class Depths:
    """Vertical optical depths, each constituents × wavelengths.

    Light that aerosol's forward peak turns by a few degrees lights the sky much as if it had gone
    straight on, so `extinction` leaves the peak out (delta scaling).
    """

    gas: Floats
    aerosol: Floats
    """Its scattering, but for the peak."""
    peak: Floats
    """The same at every wavelength."""
    extinction: Floats

    @classmethod
    def of(cls, haze: float, dust: float) -> "Depths":
        gas, aerosol, peak, absorbed = np.zeros((4, 4, len(WAVELENGTHS_NM)), np.float32)
        gas[0], absorbed[1] = _GAS_DEPTH, _OZONE_DEPTH
        depth = haze * (dust + (1 - dust) * (_MICRONS / 0.5) ** -_FINE_ANGSTROM)
        peak[2] = haze * dust * _PEAK_SHARE
        absorbed[2] = depth * (1 - _HAZE_ALBEDO) / np.hypot(1, haze / _DRY_HAZE)
        aerosol[2] = depth - peak[2] - absorbed[2]
        aerosol[3] = _STRATOSPHERE_DEPTH * (_MICRONS / 0.5) ** -_STRATOSPHERE_ANGSTROM
        return cls(gas, aerosol, peak, gas + aerosol + absorbed)


def gas_phase(cosine: Floats) -> Floats:
    return (1 + _GAS_ANISOTROPY * (1.5 * cosine**2 - 0.5)) / (4 * np.pi)


def lobes_phase(lobes: tuple[tuple[float, float], ...], cosine: Floats) -> Floats:
    """Return the share of scattered light, per steradian, that these lobes turn by the angle."""
    versine = np.maximum(1 - cosine, 0)
    phase = np.zeros_like(versine)
    for share, g in lobes:
        spread = (1 - g) ** 2 + 2 * g * versine
        phase += share * (1 - g**2) / (4 * np.pi) / (spread * np.sqrt(spread))
    return phase


def broad_phase(cosine: Floats) -> Floats:
    """Return the phase function of `Depths.aerosol`.

    The Gegenbauer lobe has the round top of small particles' Mie scattering,
    where Henyey and Greenstein's has a point.
    """
    g, power = _BROAD_ASYMMETRY, _BROAD_POWER
    total = np.pi * ((1 - g) ** (2 - 2 * power) - (1 + g) ** (2 - 2 * power)) / (g * (power - 1))
    return (1 + g**2 - 2 * g * cosine) ** -power / total


def legendre_moments(phase: Callable[[Floats], Floats], degree: int) -> Floats:
    """Return the means of the Legendre polynomials up to a degree: 1, the asymmetry, and so on."""
    cosine, weights = _QUADRATURE
    return 2 * np.pi * (weights * phase(cosine)) @ np.polynomial.legendre.legvander(cosine, degree)
