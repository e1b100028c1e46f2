"""Light that has been scattered many times, by a six-flux model (Chu and Churchill 1955).

Along each axis of a grid run two opposed streams, with mean u and half difference v, which obey
Eddington's two-stream equations and trade light with the other axes. Unlike plain diffusion this
holds in clear air, and unlike discrete ordinates it holds in opaque cells. Each line is solved
exactly, as a ladder of resistances (Rybicki and Hummer 1991), and Chebyshev's iteration couples the
axes. It has no noise and takes a fixed number of steps, so a time-lapse cannot flicker.

Arrays are levels × columns × rows, for one colour. Extinction is the transport coefficient.
"""

from typing import NamedTuple

import numpy as np

from skyprep.support.arrays import Floats, Image
from skyprep.support.kernels import kernel

_LARGEST_EIGENVALUE = 2.0
_ERROR = 0.03


class Boundaries(NamedTuple):
    sky: Floats
    """Radiance entering from above, for each column."""
    ground: Floats
    """Radiance that the direct sun raises from the ground: columns × rows."""
    albedo: float


class _Lines:
    """The lines along one axis, held as planes × places on the line × lines."""

    def __init__(self, axis: int, extinction: Image, widths: Floats, shares: Floats) -> None:
        self.order = [(1, 0, 2), (0, 1, 2), (0, 2, 1)][axis]
        self.depth = np.multiply(self.view(extinction), widths[:, None], dtype="f4", order="C")
        planes, places, lines = self.depth.shape
        self.shares = self.view(np.broadcast_to(shares[:, None, None], extinction.shape))[..., 0]
        self.shares = np.ascontiguousarray(self.shares, np.float32)
        self.passed = np.empty_like(self.depth)
        self.leaks, self.inflow = np.zeros((2, 2, planes, lines), np.float32)
        self.scratch = np.empty((places, lines), np.float32)

    def view(self, cells: Floats) -> Floats:
        return cells.transpose(self.order)

    def open(self, end: int, albedo: float, radiance: Floats) -> None:
        """Let light in and out at one end. Ends that are not opened are mirrors."""
        leak, inflow = (1 - albedo) / (1 + albedo), radiance / (1 + albedo)
        passed = 1 / (1 + 0.75 * self.depth[:, -end] * leak)
        self.leaks[end], self.inflow[end] = leak * passed, inflow * passed

    def factor(self, diagonal: Image) -> None:
        _factor(self.depth, self.shares, self.leaks, self.passed, self.scratch, self.view(diagonal))

    def add_mean(self, source: Image, total: Image) -> None:
        """Add this axis's share of the mean radiance."""
        arrays = self.depth, self.shares, self.passed, self.inflow, self.scratch
        _sweep(*arrays, self.view(source), self.view(total))

    def flux(self, source: Image, mean: Image) -> Image:
        """Return v, given `add_mean`'s part."""
        flux = np.empty_like(source)
        arrays = self.depth, self.shares, self.leaks, self.inflow, self.scratch
        _accumulate(*arrays, self.view(source), self.view(mean), self.view(flux))
        return flux


def diffuse_light(
    extinction: Image,
    first: Image,
    widths: tuple[Floats, Floats, Floats],
    upright: Floats,
    boundaries: Boundaries,
    slowest: float,
) -> tuple[Image, list[Image]]:
    """Return the mean diffuse radiance, and v along each axis.

    `first` is the direct sun's irradiance over 4π. `upright` is the vertical streams' share of
    each level's scattering, and `slowest` an estimate of the smallest eigenvalue.
    """
    shares = upright, (1 - upright) / 2, (1 - upright) / 2
    axes = [_Lines(axis, extinction, widths[axis], shares[axis]) for axis in range(3)]
    axes[0].open(0, boundaries.albedo, boundaries.ground)
    axes[0].open(1, 0.0, boundaries.sky[:, None])
    diagonal = np.zeros_like(first)
    for lines in axes:
        lines.factor(diagonal)

    source, change, total = np.zeros_like(first), np.zeros_like(first), first.copy()
    centre, radius = (_LARGEST_EIGENVALUE + slowest) / 2, (_LARGEST_EIGENVALUE - slowest) / 2
    keep, gain, ratio = 0.0, 1 / centre, radius / centre
    for _ in range(round(np.arccosh(1 / _ERROR) / np.arccosh(centre / radius))):
        for lines in axes:
            lines.add_mean(source, total)
        flat = (each.ravel() for each in (source, change, total, first, diagonal))
        _advance(*flat, np.float32(keep), np.float32(gain))
        previous, ratio = ratio, 1 / (2 * centre / radius - ratio)
        keep, gain = ratio * previous, 2 * ratio / radius

    mean, fluxes = np.zeros_like(first), []
    for lines in axes:
        total.fill(0)
        lines.add_mean(source, total)
        mean += total
        fluxes.append(lines.flux(source, total))
    return np.maximum(mean, 0), fluxes


@kernel()
def _factor(
    depth: Image, shares: Image, leaks: Image, passed: Image, behind: Image, diagonal: Image
) -> None:
    """Find what passes from each cell to the next, and how much of its own light a cell loses."""
    planes, places, lines = depth.shape
    for plane in range(planes):
        tau, through = depth[plane], passed[plane]
        for j in range(lines):
            behind[0, j] = leaks[0, plane, j]
        for i in range(places - 1):
            for j in range(lines):
                leak = behind[i, j] + 2 * shares[plane, i] * tau[i, j]
                through[i, j] = 1 / (1 + 0.75 * (tau[i, j] + tau[i + 1, j]) * leak)
                behind[i + 1, j] = leak * through[i, j]
        last = places - 1
        for j in range(lines):
            trade = 2 * shares[plane, last] * tau[last, j]
            through[last, j] = 1 / (behind[last, j] + trade + leaks[1, plane, j])
        for i in range(last, -1, -1):
            share = shares[plane, i]
            for j in range(lines):
                ahead = leaks[1, plane, j] if i == last else behind[i + 1, j]
                away, trade = behind[i, j] + ahead, 2 * share * tau[i, j]
                diagonal[plane, i, j] += share * away / (away + trade)
                link = 0.75 * (tau[i, j] + tau[max(i - 1, 0), j])
                behind[i, j] = (ahead + trade) / (1 + link * (ahead + trade))


@kernel()
def _sweep(
    depth: Image,
    shares: Image,
    passed: Image,
    inflow: Image,
    flow: Image,
    source: Image,
    total: Image,
) -> None:
    planes, places, lines = depth.shape
    last, link = places - 1, np.float32(0.75)
    for plane in range(planes):
        tau, through = depth[plane], passed[plane]
        for i in range(places):
            trade = shares[plane, i] + shares[plane, i]
            for j in range(lines):
                flow[i, j] = source[plane, i, j] * trade
        for j in range(lines):
            flow[0, j] = flow[0, j] * tau[0, j] + inflow[0, plane, j]
        for i in range(1, places):
            here, before, thickness, onward = flow[i], flow[i - 1], tau[i], through[i - 1]
            for j in range(lines):
                here[j] = here[j] * thickness[j] + before[j] * onward[j]
        for j in range(lines):
            flow[last, j] = (flow[last, j] + inflow[1, plane, j]) * through[last, j]
        for i in range(last - 1, -1, -1):
            here, after, near, far, onward = flow[i], flow[i + 1], tau[i], tau[i + 1], through[i]
            for j in range(lines):
                here[j] = (after[j] + link * (near[j] + far[j]) * here[j]) * onward[j]
        for i in range(places):
            share = shares[plane, i]
            for j in range(lines):
                total[plane, i, j] += flow[i, j] * share


@kernel()
def _advance(
    source: Image,
    change: Image,
    total: Image,
    first: Image,
    diagonal: Image,
    keep: float,
    gain: float,
) -> None:
    for i in range(len(source)):
        change[i] = keep * change[i] + gain * (total[i] - source[i]) / diagonal[i]
        source[i] += change[i]
        total[i] = first[i]


@kernel()
def _accumulate(
    depth: Image,
    shares: Image,
    leaks: Image,
    inflow: Image,
    running: Image,
    source: Image,
    part: Image,
    flux: Image,
) -> None:
    planes, places, lines = depth.shape
    for plane in range(planes):
        for j in range(lines):
            mean = part[plane, 0, j] / shares[plane, 0]
            running[0, j] = inflow[0, plane, j] - leaks[0, plane, j] * mean
        for i in range(places):
            share = shares[plane, i]
            for j in range(lines):
                half = depth[plane, i, j] * (share * source[plane, i, j] - part[plane, i, j])
                flux[plane, i, j] = running[0, j] + half
                running[0, j] += half + half
