"""A smooth sky fitted by least squares, on which a generator only has to paint the weather."""

import torch
from torch import Tensor, nn

from skymodel.networks.conditions import Conditions

_SHAPES, _STATES = 7, 5
_RIDGE = 2e-3


class Backdrop(nn.Module):
    """The expected encoded sky, given the sun and the cover. Until it is fitted it is zero."""

    coefficients: Tensor
    limits: Tensor
    contrast: Tensor
    """The standard deviation of what the fit leaves over."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("coefficients", torch.zeros(_STATES, _SHAPES, 3))
        self.register_buffer("limits", torch.zeros(2, 2))
        self.register_buffer("contrast", torch.ones(()))

    def forward(self, conditions: Conditions, width: int) -> Tensor:
        with torch.autocast(self.limits.device.type, enabled=False):
            weights = torch.einsum("nt,tsc->nsc", self._states(conditions), self.coefficients)
            rgb = _shapes(conditions, width) @ weights
        return rgb.unflatten(1, (width, width)).permute(0, 3, 1, 2)

    def fit(self, images: Tensor, mask: Tensor, conditions: Conditions) -> None:
        """Fit to encoded images where `mask` is 1."""
        summary, width = conditions.summary(), images.shape[-1]
        self.limits.copy_(torch.stack([summary.amin(0), summary.amax(0)]))
        states, shapes = self._states(conditions).double(), _shapes(conditions, width).double()
        weighted = (shapes * mask.flatten(1)[:, :, None] / mask.sum()).mT
        normal = torch.einsum("nt,nu,nsr->tsur", states, states, weighted @ shapes)
        moments = torch.einsum("nt,nsc->tsc", states, weighted @ images.flatten(2).mT.double())
        terms = _STATES * _SHAPES
        ridge = _RIDGE * torch.eye(terms, device=images.device)
        solution = torch.linalg.solve(normal.reshape(terms, terms) + ridge, moments.flatten(0, 1))
        self.coefficients.copy_(solution.unflatten(0, (_STATES, _SHAPES)))
        residual = (images - self(conditions, width)).square().mean(1, keepdim=True)
        self.contrast.copy_(((residual * mask).sum() / mask.sum()).sqrt().clamp(min=0.05))

    def _states(self, conditions: Conditions) -> Tensor:
        # Holding the conditions to the data's range keeps the fit from extrapolating.
        height, cover = conditions.summary().clamp(self.limits[0], self.limits[1]).unbind(1)
        low_sun = torch.sigmoid(-6 * (height + 0.8))
        return torch.stack([torch.ones_like(height), height, 2 * low_sun, cover, cover * height], 1)


def _shapes(conditions: Conditions, width: int) -> Tensor:
    """Return the basis functions over the dome: N × pixels × shapes."""
    cosine, aureole, horizon = conditions.maps(width)[:, :3].flatten(2).unbind(1)
    terms = [cosine, aureole, horizon, cosine * cosine, horizon * horizon, horizon * cosine]
    return torch.stack([torch.ones_like(cosine), *terms], 2)
