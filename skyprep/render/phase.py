"""How droplets and ice scatter the sun's beam, once and over and over."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from skyprep.support.arrays import Image
from skyprep.support.kernels import inlined

_ANGLES, _DEPTHS, _DEGREES = 160, 48, 700


@dataclass(frozen=True)
class Phase:
    lobes: tuple[tuple[float, float], ...]
    """Henyey and Greenstein's (1941), each a share and an asymmetry."""

    @property
    def asymmetry(self) -> float:
        return sum(share * g for share, g in self.lobes)


DROPLETS = Phase(((0.48, 0.975), (0.485, 0.82), (0.035, -0.45)))
ICE = Phase(((0.45, 0.975), (0.4, 0.8), (0.15, 0.0)))


@cache
def beam_table(phase: Phase) -> Image:
    """Return what the beam sends towards the eye, by angle and by the share of it that is left.

    Each Legendre moment of a beam decays at its own rate as it spreads (Goudsmit and Saunderson
    1940). The zeroth is given the rate of the first, and what it loses is the diffuse light's.
    """
    degrees = np.arange(_DEGREES)
    moments = sum(share * g**degrees for share, g in phase.lobes)
    rates = np.where(degrees > 0, (1 - moments) / (1 - phase.asymmetry), 1)
    left = np.linspace(0, 1, _DEPTHS)[:, None]
    cosines = 1 - 2 * np.linspace(0, 1, _ANGLES) ** 4
    polynomials = np.polynomial.legendre.legvander(cosines, _DEGREES - 1)
    weights = (2 * degrees + 1) / (4 * np.pi) * moments * left**rates
    return (polynomials @ weights.T).astype(np.float32)


@inlined
def beam_towards_eye(table: Image, cosine: float, left: float) -> float:
    angle = min(np.sqrt(np.sqrt(max(0.5 - 0.5 * cosine, 0))), 0.9999) * (_ANGLES - 1)
    depth = min(max(left, 0), 0.9999) * (_DEPTHS - 1)
    i, j = int(angle), int(depth)
    near = table[i, j] + (table[i, j + 1] - table[i, j]) * (depth - j)
    far = table[i + 1, j] + (table[i + 1, j + 1] - table[i + 1, j]) * (depth - j)
    return near + (far - near) * (angle - i)
