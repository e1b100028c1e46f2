"""Light that has been scattered many times, by a six-flux model (Chu and Churchill 1955).

Along each axis of a grid run two opposed streams, with mean u and half difference v, which obey
Eddington's two-stream equations and trade light with the other axes. Unlike plain diffusion this
holds in clear air, and unlike discrete ordinates it holds in opaque cells. Each line is solved
exactly, as a ladder of resistances, and Chebyshev's iteration couples the axes. It has no noise
and takes a fixed number of steps, so a time-lapse cannot flicker.

Arrays are levels × columns × rows, for one colour. Extinction is the transport coefficient.
"""

from typing import NamedTuple

import cv2
import numpy as np

from skyprep.support.arrays import Floats, Image
from skyprep.support.kernels import kernel

_LARGEST_EIGENVALUE = 2.0
_ERROR, _FINE_ERROR = 0.004, 0.05  # that an iteration leaves of what it began with
_COARSEST, _SLOWEST_FINE = 30, 0.08


class Boundaries(NamedTuple):
    sky: Floats
    """Radiance entering from above, for each column."""
    ground: Floats
    """Radiance that the direct sun raises from the ground: columns × rows."""
    albedo: float
    sky_albedo: float = 0.0
    """The share of the light that leaves by the top that the air above sends back."""


class Levels(NamedTuple):
    thickness: Floats
    upright: Floats
    """The vertical streams' share of the scattering."""
    straying: Floats
    """Per km. A level stream stands for a wide cone, so it leaves a layer even in clear air."""


class _Ladders(NamedTuple):
    """The lines along one axis, held as planes × places on the line × lines."""

    depth: Image
    passed: Image
    """The share of a cell's current that goes on to the next."""
    terms: Image
    """Planes × places: the axis's share, the depth that straying adds, and the resistance."""
    leaks: Image
    """Ends × planes × lines. Ends that are not opened are mirrors."""
    inflow: Image
    scratch: Image


_ORDERS = (1, 0, 2), (0, 1, 2), (0, 2, 1)


def diffuse_light(
    extinction: Image,
    first: Image,
    levels: Levels,
    widths: Floats,
    boundaries: Boundaries,
    slowest: float,
) -> tuple[Image, list[Image]]:
    """Return the mean diffuse radiance, and v along each axis.

    `first` is the direct sun's irradiance over 4π, `widths` those of the columns and the rows,
    and `slowest` an estimate of the smallest eigenvalue.
    """
    axes, source = _solve(extinction, first, levels, widths, boundaries, slowest)
    mean, part, fluxes = np.zeros_like(source), np.empty_like(source), []
    for ladders, order in zip(axes, _ORDERS, strict=True):
        part.fill(0)
        fluxes.append(np.empty_like(source))
        _sweep(ladders, source.transpose(order), part.transpose(order))
        _accumulate(ladders, *(each.transpose(order) for each in (source, part, fluxes[-1])))
        mean += part
    return np.maximum(mean, 0, out=mean), fluxes


def _solve(
    extinction: Image,
    first: Image,
    levels: Levels,
    widths: Floats,
    boundaries: Boundaries,
    slowest: float,
) -> tuple[list[_Ladders], Image]:
    """Return the source function. A fine grid takes its slow modes from a coarser one."""
    axes = [_ladders(axis, extinction, levels, widths) for axis in range(3)]
    _open(axes[0], 0, boundaries.albedo, boundaries.ground)
    _open(axes[0], 1, boundaries.sky_albedo, boundaries.sky[:, None])
    diagonal, change = np.zeros((2, *first.shape), np.float32)
    for ladders, order in zip(axes, _ORDERS, strict=True):
        _factor(ladders, diagonal.transpose(order))

    source, error = np.zeros_like(first), _ERROR
    if first.shape[2] > _COARSEST:
        coarse, ground = _halved(extinction), _halved(boundaries.ground[None])[0]
        lit = _halved(first * (extinction + 1e-4)) / (coarse + 1e-4)
        ends = boundaries._replace(sky=boundaries.sky[::2], ground=ground)
        guess = _solve(coarse, lit, levels, widths[::2] + widths[1::2], ends, slowest)[1]
        source = np.stack([cv2.resize(level, None, fx=2, fy=2) for level in guess])
        slowest, error = max(slowest, _SLOWEST_FINE), _FINE_ERROR

    first = first * extinction / (extinction + levels.straying[:, None, None].astype(np.float32))
    total = first.copy()
    centre, radius = (_LARGEST_EIGENVALUE + slowest) / 2, (_LARGEST_EIGENVALUE - slowest) / 2
    keep, gain, ratio = 0.0, 1 / centre, radius / centre
    for _ in range(round(np.arccosh(1 / error) / np.arccosh(centre / radius))):
        for ladders, order in zip(axes, _ORDERS, strict=True):
            _sweep(ladders, source.transpose(order), total.transpose(order))
        _advance(keep, gain, *(each.ravel() for each in (source, change, total, first, diagonal)))
        previous, ratio = ratio, 1 / (2 * centre / radius - ratio)
        keep, gain = ratio * previous, 2 * ratio / radius
    return axes, source


def _halved(cells: Floats) -> Image:
    return np.stack([cv2.resize(level, None, fx=0.5, fy=0.5) for level in cells])


def _ladders(axis: int, extinction: Image, levels: Levels, widths: Floats) -> _Ladders:
    along = extinction.transpose(_ORDERS[axis])
    planes, places, lines = along.shape
    widths = widths[:places] if axis else levels.thickness
    depth = np.multiply(along, widths[:, None], dtype=np.float32, order="C")
    terms = np.zeros((planes, places, 3), np.float32)
    if axis:
        terms[..., 0] = (1 - levels.upright[:, None]) / 2
        terms[..., 1] = levels.straying[:, None] * widths
        # Resistance to match the trade, so that what strays is not reflected.
        terms[..., 2] = terms[..., 0] * (1 - terms[..., 0]) * terms[..., 1]
    else:
        terms[..., 0], terms[..., 1] = levels.upright, levels.straying * widths
    leaks, inflow = np.zeros((2, 2, planes, lines), np.float32)
    scratch = np.empty((places, lines), np.float32)
    return _Ladders(depth, np.empty_like(depth), terms, leaks, inflow, scratch)


def _open(ladders: _Ladders, end: int, albedo: float, radiance: Floats) -> None:
    leak = (1 - albedo) / (1 + albedo)
    passed = 1 / (1 + 0.75 * ladders.depth[:, -end] * leak)
    ladders.leaks[end], ladders.inflow[end] = leak * passed, radiance / (1 + albedo) * passed


@kernel()
def _factor(ladders: _Ladders, diagonal: Image) -> None:
    """Find what passes from each cell to the next, and how much of its own light a cell loses."""
    planes, places, lines = ladders.depth.shape
    last, behind, one, link = places - 1, ladders.scratch, np.float32(1), np.float32(0.75)
    for plane in range(planes):
        tau, through, terms = ladders.depth[plane], ladders.passed[plane], ladders.terms[plane]
        for j in range(lines):
            behind[0, j] = ladders.leaks[0, plane, j]
        for i in range(last):
            twice, extra = terms[i, 0] + terms[i, 0], terms[i, 1]
            resistance = terms[i, 2] + terms[i + 1, 2]
            here, after, near, far, onward = (
                behind[i],
                behind[i + 1],
                tau[i],
                tau[i + 1],
                through[i],
            )
            for j in range(lines):
                leak = here[j] + twice * (near[j] + extra)
                onward[j] = one / (one + (link * (near[j] + far[j]) + resistance) * leak)
                after[j] = leak * onward[j]
        for j in range(lines):
            trade = 2 * terms[last, 0] * (tau[last, j] + terms[last, 1])
            through[last, j] = 1 / (behind[last, j] + trade + ladders.leaks[1, plane, j])
        for i in range(last, -1, -1):
            share, extra, before = terms[i, 0], terms[i, 1], max(i - 1, 0)
            resistance = terms[i, 2] + terms[before, 2]
            ahead = ladders.leaks[1, plane] if i == last else behind[i + 1]
            here, near, far = behind[i], tau[i], tau[before]
            for j in range(lines):
                away, trade = here[j] + ahead[j], (share + share) * (near[j] + extra)
                diagonal[plane, i, j] += share * away / (away + trade)
                leak = ahead[j] + trade
                here[j] = leak / (one + (link * (near[j] + far[j]) + resistance) * leak)


@kernel()
def _sweep(ladders: _Ladders, source: Image, total: Image) -> None:
    """Add this axis's share of the mean radiance."""
    planes, places, lines = ladders.depth.shape
    last, flow, link = places - 1, ladders.scratch, np.float32(0.75)
    for plane in range(planes):
        tau, through, terms = ladders.depth[plane], ladders.passed[plane], ladders.terms[plane]
        for i in range(places):
            here, thickness, twice, extra = flow[i], tau[i], terms[i, 0] + terms[i, 0], terms[i, 1]
            for j in range(lines):
                here[j] = source[plane, i, j] * twice * (thickness[j] + extra)
        for j in range(lines):
            flow[0, j] += ladders.inflow[0, plane, j]
        for i in range(1, places):
            here, before, onward = flow[i], flow[i - 1], through[i - 1]
            for j in range(lines):
                here[j] += before[j] * onward[j]
        for j in range(lines):
            flow[last, j] = (flow[last, j] + ladders.inflow[1, plane, j]) * through[last, j]
        for i in range(last - 1, -1, -1):
            here, after, near, far, onward = flow[i], flow[i + 1], tau[i], tau[i + 1], through[i]
            resistance = terms[i, 2] + terms[i + 1, 2]
            for j in range(lines):
                here[j] = (after[j] + (link * (near[j] + far[j]) + resistance) * here[j]) * onward[
                    j
                ]
        for i in range(places):
            here, share = flow[i], terms[i, 0]
            for j in range(lines):
                total[plane, i, j] += here[j] * share


@kernel()
def _advance(
    keep: float,
    gain: float,
    source: Image,
    change: Image,
    total: Image,
    first: Image,
    diagonal: Image,
) -> None:
    kept, gained = np.float32(keep), np.float32(gain)
    for i in range(len(source)):
        change[i] = kept * change[i] + gained * (total[i] - source[i]) / diagonal[i]
        source[i] += change[i]
        total[i] = first[i]


@kernel()
def _accumulate(ladders: _Ladders, source: Image, part: Image, flux: Image) -> None:
    """Find v, given what `_sweep` added, by summing what each cell gives to its line."""
    planes, places, lines = ladders.depth.shape
    running = ladders.scratch[0]
    for plane in range(planes):
        tau, terms = ladders.depth[plane], ladders.terms[plane]
        for j in range(lines):
            mean = part[plane, 0, j] / terms[0, 0]
            running[j] = ladders.inflow[0, plane, j] - ladders.leaks[0, plane, j] * mean
        for i in range(places):
            share, extra = terms[i, 0], terms[i, 1]
            for j in range(lines):
                half = (tau[i, j] + extra) * (share * source[plane, i, j] - part[plane, i, j])
                flux[plane, i, j] = running[j] + half
                running[j] += half + half
