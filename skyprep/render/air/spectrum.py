"""The few wavelengths at which the air is solved, and the colour of light known at them."""

import numpy as np

from skyprep.colour import RGB_FROM_XYZ, WHITE_LUMINANCE
from skyprep.support.arrays import Floats

WAVELENGTHS_NM = np.linspace(420.0, 665.0, 8)
_BINS_NM = np.arange(385.0, 730.0, 10.0)
# W/m²/nm above the atmosphere, in bins of 10 nm (ASTM G173).
_SUN = np.array([
    1.012, 1.147, 1.728, 1.731, 1.689, 1.613, 1.912, 2.035, 2.020, 2.022, 1.934, 1.958,
    1.917, 1.830, 1.869, 1.893, 1.851, 1.850, 1.834, 1.835, 1.815, 1.782, 1.753, 1.697,
    1.682, 1.647, 1.605, 1.521, 1.556, 1.511, 1.474, 1.448, 1.410, 1.368, 1.342,
])  # fmt: skip
# Wyman, Sloan and Shirley 2013: each CIE 1931 matching function as lobes of
# (height, centre in nm, 1 / width below the centre, 1 / width above it).
_MATCHING_LOBES = (
    ((0.362, 442.0, 0.0624, 0.0374), (1.056, 599.8, 0.0264, 0.0323), (-0.065, 501.1, 0.049, 0.038)),
    ((0.821, 568.8, 0.0213, 0.0247), (0.286, 530.9, 0.0613, 0.0322)),
    ((1.217, 437.0, 0.0845, 0.0278), (0.681, 459.0, 0.0385, 0.0725)),
)  # fmt: skip
_UNITS_PER_WATT = 683 / WHITE_LUMINANCE
_GAMUT_MARGIN = 0.03
_PRIMARIES_NM = (465.0, 550.0, 610.0)


def _colour_of_each_wavelength() -> Floats:
    """Return wavelengths × RGB, which sums to sunlight in space.

    Only the air's smooth effect on sunlight is interpolated between wavelengths, by a polynomial.
    The sun's spectrum and the eye's are summed in their own finer bins.
    """
    matching = np.zeros((3, len(_BINS_NM)))
    for curve, lobes in zip(matching, _MATCHING_LOBES, strict=True):
        for height, centre, below, above in lobes:
            off = _BINS_NM - centre
            curve += height * np.exp(-0.5 * (off * np.where(off < 0, below, above)) ** 2)
    held = np.clip(_BINS_NM, WAVELENGTHS_NM[0] - 10, WAVELENGTHS_NM[-1] + 10)
    fine, coarse = (np.vander(nm / 100 - 5.5, len(WAVELENGTHS_NM)) for nm in (held, WAVELENGTHS_NM))
    return (RGB_FROM_XYZ @ matching * _SUN * 10 * _UNITS_PER_WATT @ fine @ np.linalg.inv(coarse)).T


_COLOURS = _colour_of_each_wavelength().astype(np.float32)
_BANDS = np.maximum(_COLOURS, 0) / np.maximum(_COLOURS, 0).sum(axis=0)


def light_to_rgb(share_of_sunlight: Floats) -> Floats:
    """Return the colour of light given at each wavelength as a share of sunlight in space.

    A sunset is redder than Rec.709 can hold. Its blue eases towards 0, as a clip would show.
    """
    rgb = _mixed(share_of_sunlight, _COLOURS)
    return (rgb + np.hypot(rgb, _GAMUT_MARGIN * rgb[..., 1:2])) / 2


def filter_to_rgb(factor: Floats) -> Floats:
    """Return the mean of a spectral factor over the band of each primary."""
    return _mixed(factor, _BANDS)


def reflectance_from_rgb(rgb: tuple[float, float, float]) -> Floats:
    return np.interp(WAVELENGTHS_NM, _PRIMARIES_NM, rgb[::-1])


def _mixed(spectra: Floats, weights: Floats) -> Floats:
    return (spectra.reshape(-1, len(weights)) @ weights).reshape(*spectra.shape[:-1], 3)
