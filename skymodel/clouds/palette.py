"""The smooth colours of a sky: its clear part, and the mean radiance of its clouds.

Physics gives a first guess, which holds for any sun. Real skies then correct it.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from skymodel.networks.backdrop import Backdrop
from skymodel.networks.conditions import Conditions
from skyprep.arrays import Floats
from skyprep.colour import luminance
from skyprep.geometry.projections import Projection
from skyprep.simulate.atmosphere import Atmosphere, henyey_greenstein

_CLOUD_HEIGHT_KM = 2.0
_FIT_ROUNDS = 6
_OUTLIER_STOPS = 0.4


def sun_share(air: Atmosphere, cover: float) -> Floats:
    """Return the RGB share of the light on clouds that comes from the sun's side."""
    sun = 0.3 * air.sunlight(_CLOUD_HEIGHT_KM)
    return (0.75 - 0.45 * cover**4) * sun / (sun + 0.25 * air.skylight())


def first_guess(air: Atmosphere, cover: float, dome: Projection) -> Tensor:
    """Return the clear sky's and the clouds' stops: 2 × 3 × width × width."""
    rays = dome.directions()
    clear, skylight = air.radiance(rays), air.skylight()
    sunlight = air.sunlight(_CLOUD_HEIGHT_KM)
    on_top = sunlight * max(air.sun.vector[2], 0) + skylight
    scattered = 0.06 + 0.2 * henyey_greenstein(rays @ air.sun.vector, 0.6)[..., None]
    broken = (on_top + 0.4 * sunlight) * scattered + 0.4 * clear
    # The CIE overcast sky is three times as bright at the zenith as at the horizon.
    closed = luminance(on_top) * (1 + 2 * np.maximum(rays[..., 2:], 0)) / 16
    cloud = broken + 0.85 * cover**4 * (closed - broken)
    both = np.stack([clear, cloud]).transpose(0, 3, 1, 2).astype(np.float32)
    return torch.from_numpy(both).clamp(min=1e-9).log2()


class Palette(nn.Module):
    """What to add to `first_guess`, by direction, sun and cover."""

    def __init__(self) -> None:
        super().__init__()
        self.clear, self.cloud = Backdrop(), Backdrop()

    def forward(self, conditions: Conditions, width: int) -> Tensor:
        """Return N × 2 × 3 × width × width."""
        return torch.stack([part(conditions, width) for part in (self.clear, self.cloud)], 1)

    def fit(self, misses: Tensor, masks: Sequence[Tensor], conditions: Conditions) -> None:
        """Fit to real skies less their first guesses, where each part's mask is 1.

        Every stock sky has its own exposure and white balance, so each gets a free offset. Pixels
        far from the fit count less, since thin cloud passes for clear sky.
        """
        seen = torch.stack(list(masks), 1)
        weights, offsets = seen, torch.zeros_like(misses[:, :1, :, :1, :1])
        for _ in range(_FIT_ROUNDS):
            for index, part in enumerate((self.clear, self.cloud)):
                part.fit((misses - offsets)[:, index], weights[:, index] + 1e-9, conditions)
            left = misses - self(conditions, misses.shape[-1])
            total = weights.sum((1, 3, 4), keepdim=True) + 1e-6
            offsets = (left * weights).sum((1, 3, 4), keepdim=True) / total
            offsets -= offsets.median(0).values
            error = (left - offsets).square().mean(2, keepdim=True)
            weights = seen / (1 + error / _OUTLIER_STOPS**2)
