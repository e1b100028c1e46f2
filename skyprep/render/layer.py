"""A layer of cloud, ready to be lit and drawn."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skyprep.render.field import FORM, OCTAVE, Field
from skyprep.render.noise import textures
from skyprep.render.phase import DROPLETS, Phase
from skyprep.support.arrays import Floats, Image

EMPTY = np.zeros((0, 0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class Layer:
    field: Field
    phase: Phase
    levels: int
    """How many the light's grid needs between its floor and its ceiling."""
    upright: float
    """The share of diffuse light that goes up and down: a third in heaps, most of it in sheets."""
    transport_depth: float
    """From the base to the top of its thickest clouds."""

    @property
    def span(self) -> tuple[float, float]:
        form = self.field.form[0]
        return float(form["floor"]), float(form["ceiling"])

    @property
    def spread(self) -> float:
        """The deviation of its noise, in the bias's unit."""
        return float(np.linalg.norm(self.field.octaves["amplitude"].mean(axis=1)))

    def biased(self, bias: float, paint: Image = EMPTY) -> Self:
        form = self.field.form.copy()
        form["bias"] = bias
        return replace(self, field=self.field._replace(form=form, paint=paint))


def voxel_layer(
    extinction: Floats, corner_km: Floats, spacing_km: Floats, phase: Phase = DROPLETS
) -> Layer:
    """Return a cloud given as extinction per km on a grid: east × north × up.

    `corner_km` is the place of its first value. Its sides go on for ever as they end.
    """
    form, peak = np.zeros(1, FORM), extinction.max()
    thickness = spacing_km[2] * (extinction.shape[2] - 1)
    form["floor"], form["ceiling"] = corner_km[2], corner_km[2] + thickness
    form["voxel_corner"], form["voxels_per_km"] = corner_km, 1 / np.asarray(spacing_km)
    form["extinction"], form["step"] = peak, min(*spacing_km, thickness / 16) / 2
    voxels = np.ascontiguousarray(extinction / peak, np.float32)
    field = Field(form, np.zeros(0, OCTAVE), textures(), EMPTY, voxels)
    depth = extinction.mean(axis=2).max() * thickness * (1 - phase.asymmetry)
    return Layer(field, phase, 24, 0.4 + 0.55 * np.mean(extinction > 0), depth)
