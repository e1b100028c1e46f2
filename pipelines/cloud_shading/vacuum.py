"""A stand-in for the air, in which clouds can be held against a path tracer."""

from dataclasses import dataclass

import numpy as np

from skyprep.render.air.model import Air, Paths
from skyprep.support.arrays import Floats


@dataclass(frozen=True)
class Vacuum(Air):
    """A sun of this irradiance and an even sky of this radiance, in each colour. The eye sees
    neither, only the clouds that they light."""

    ground_albedo: tuple[float, float, float] = (0.0, 0.0, 0.0)
    sun: tuple[float, ...] = (1.0, 1.0, 1.0)
    sky: tuple[float, ...] = (0.0, 0.0, 0.0)

    def sunlight(self, height_km: Floats | float, sun_up: Floats | float) -> Floats:
        return np.ones((*np.broadcast(height_km, sun_up).shape, 1)) * self.sun

    beam = sunlight

    def skylight(self, height_km: Floats | float, sun_up: Floats | float) -> Floats:
        return np.full((*np.broadcast(height_km, sun_up).shape, 1), np.pi) * self.sky

    def transport_per_km(self, height_km: Floats | float) -> Floats:
        return np.zeros((*np.shape(height_km), 3))

    def aureole(self, cosine: Floats | float) -> Floats:
        return np.zeros((*np.shape(cosine), 3))

    def paths(self, sun_up: float, up: Floats, azimuth: Floats, edges_km: Floats) -> Paths:
        dark = np.zeros((len(up), len(azimuth), edges_km.shape[1] - 1, 3))
        return Paths(dark, dark, dark[:, 0], np.ones((*edges_km.shape, 3)))
