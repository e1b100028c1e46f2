"""How one day's cloud of one kind is described, and made into a layer at a moment."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skyprep.render.field import FORM, OCTAVE, Field
from skyprep.render.layer import EMPTY, Layer
from skyprep.render.noise import SIDE, WAVELENGTH, textures
from skyprep.render.phase import DROPLETS, Phase

_EDDY_KM_PER_S = 0.0012  # of an eddy 1 km wide. Smaller ones go as its cube root (Kolmogorov).
_REACH = 2.4  # deviations of noise: the rare peaks beyond are cut off
_LEAP = 0.11  # wavelengths
_SLOPE = 2.6  # of noise along a line, for a unit of amplitude times frequency


class Octave(NamedTuple):
    texture: int
    wavelength: float
    """km, across the grain."""
    amplitude: float
    """km, at the base."""
    at_top: float = 1.0
    """The amplitude at the top, over that at the base."""
    vertical: float = 1.0
    """How much faster it varies upwards: 0 draws columns."""
    stretch: float = 1.0
    """How much longer it is along the grain."""
    turn: float = 0.0
    """Radians between its grain and the layer's."""
    warp: float = 0.0
    """Wavelengths by which the two octaves before it push it about."""
    regional: float = 0.0
    """From -1 to 1: how far it fades or grows in the regions that the first octave marks."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Lengths are km. `FORM` and `Layer` explain the fields that they share."""

    base: float
    thickness: float
    outline: tuple[Octave, ...]
    detail: tuple[Octave, ...]
    taper: tuple[float, float, float]
    flatness: float
    sag: float = 0.0
    softness: tuple[float, float]
    shreds: float = 0.0
    extinction: tuple[float, float]
    lean: float = 0.0
    """Along the grain, for each km of height."""
    step: float
    levels: int
    upright: float
    phase: Phase = DROPLETS

    def layer(
        self, rng: np.random.Generator, grain: float, drift_km: tuple[float, float], seconds: float
    ) -> Layer:
        """`grain` is an azimuth in radians, and `drift_km` how far the wind has blown."""
        octaves = np.zeros(len(self.outline + self.detail), OCTAVE)
        for octave, record in zip(self.outline + self.detail, octaves, strict=True):
            # A plane that is tilted at random through a periodic texture never repeats.
            tilt = np.linalg.qr(rng.standard_normal((3, 3)))[0] * WAVELENGTH / octave.wavelength
            sin, cos = np.sin(grain + octave.turn), np.cos(grain + octave.turn)
            axes = np.array([[sin, cos, 0], [cos, -sin, 0], [0, 0, octave.vertical]])
            axes[0] /= octave.stretch
            axes[:2, 2] = -self.lean * axes[:2, :2] @ [np.sin(grain), np.cos(grain)]
            risen = _EDDY_KM_PER_S * octave.wavelength ** (1 / 3) * seconds
            shift = rng.uniform(0, SIDE, 3) - tilt @ (axes @ [*drift_km, self.base] + [0, 0, risen])
            record["to_texels"] = np.c_[tilt @ axes, shift % SIDE]
            record["warp"] = tilt[:, [1, 2]] * octave.wavelength * octave.warp
            record["amplitude"] = octave.amplitude, octave.amplitude * octave.at_top
            record["regional"] = octave.regional
            record["texture"], record["frequency"] = octave.texture, 3.2 / octave.wavelength

        form = np.zeros(1, FORM)
        for name in set(FORM.names or ()) & set(vars(self)):
            form[name] = getattr(self, name)
        largest = octaves["amplitude"] * (1 + abs(octaves["regional"][:, None]) / 2)
        reaches = _REACH * np.sqrt(np.cumsum(largest[::-1] ** 2, axis=0))[::-1]
        reaches[: len(self.outline)] *= 2  # the rare peaks of these are the tallest clouds
        slopes = _SLOPE * np.sqrt(np.cumsum((largest.max(axis=1) * octaves["frequency"]) ** 2))
        octaves["reach"], octaves["fading"] = reaches.max(axis=1), 4 / reaches.max(axis=1)
        octaves["slope"][1:], form["slope"] = (
            slopes[:-1] + self.taper[2] * 2 / self.thickness,
            slopes[-1],
        )
        leaps = np.minimum.accumulate([_LEAP * each.wavelength for each in self.outline])
        octaves["leap"][1:] = leaps[np.minimum(np.arange(len(octaves) - 1), len(leaps) - 1)]
        form["outline_octaves"], bumps = len(self.outline), reaches[len(self.outline)]
        form["floor"] = max(self.base - bumps[0] / self.flatness - self.sag * self.thickness, 0.05)
        form["ceiling"] = self.base + self.thickness + bumps[1] / self.flatness
        field = Field(form, octaves, textures(), EMPTY, EMPTY)
        depth = np.mean(self.extinction) * self.thickness * (1 - self.phase.asymmetry)
        return Layer(field, self.phase, self.levels, self.upright, float(depth))
