"""The kinds of cloud. Heights and optical depths are typical ones; shapes were set by eye."""

from collections.abc import Callable

from skyprep.render.noise import BILLOWS, SMOOTH, WISPS
from skyprep.render.phase import ICE
from skyprep.render.recipe import Octave, Recipe

Pick = Callable[[float, float], float]
"""Draws the day's value from a range."""


def cumulus(pick: Pick) -> Recipe:
    """From flat, ragged shreds to firm heaps."""
    size, ragged, firm = pick(0.8, 1.7), pick(0.8, 1.2), pick(0.1, 1)
    return Recipe(
        base=pick(1.1, 2.0),
        thickness=size * (0.42 + 0.48 * firm),
        outline=(
            Octave(SMOOTH, 14 * size, 0.11 * size, vertical=0, stretch=pick(1, 2)),
            Octave(SMOOTH, 2.8 * size, 0.25 * size, vertical=0.3),
        ),
        detail=(
            Octave(BILLOWS, 0.55 * size, 0.07 * size, 1.2, vertical=1.5 - firm / 2),
            Octave(BILLOWS, 0.17 * size, 0.03 * size, 1.3, warp=0.1, regional=0.3),
            Octave(WISPS, 0.26, 0.05 * ragged, 0.9 - 0.5 * firm, stretch=1.3, warp=0.1),
            Octave(WISPS, 0.08, 0.03 * ragged, 0.9 - 0.4 * firm, stretch=1.3, warp=0.15),
            Octave(WISPS, 0.025, 0.014 * ragged, 0.9 - 0.4 * firm, warp=0.15),
        ),
        taper=(0.1 * size, 0.4 * size, 0),
        flatness=4.5,
        softness=(0.46 - 0.2 * firm, 0.3 - 0.25 * firm),
        shreds=0.35,
        extinction=(70 + 20 * firm, 90 + 50 * firm),
        lean=pick(0, 0.8),
        step=0.009,
        levels=18,
        upright=0.4,
    )


def congestus(pick: Pick) -> Recipe:
    size = pick(0.8, 1.3)
    return Recipe(
        base=pick(1.2, 2.0),
        thickness=size * pick(2.4, 3.6),
        outline=(
            Octave(SMOOTH, 30 * size, 0.3 * size, vertical=0),
            Octave(SMOOTH, 7 * size, 0.55 * size, vertical=0.2),
        ),
        detail=(
            Octave(BILLOWS, 1.4 * size, 0.19 * size, 1.2),
            Octave(BILLOWS, 0.42 * size, 0.07 * size, 1.2, warp=0.08),
            Octave(BILLOWS, 0.13, 0.022, 1.3, warp=0.08),
            Octave(WISPS, 0.24, 0.05, 0.0, warp=0.1),
            Octave(WISPS, 0.06, 0.022, 0.2, warp=0.15),
        ),
        taper=(0.8 * size, 0.5 * size, 0),
        flatness=6,
        softness=(0.3, 0.01),
        shreds=0.8,
        extinction=(90, 170),
        lean=pick(0, 0.3),
        step=0.012,
        levels=26,
        upright=0.4,
    )


def storm(pick: Pick) -> Recipe:
    return Recipe(
        base=pick(1.0, 1.5),
        thickness=pick(7, 9),
        outline=(
            Octave(SMOOTH, 60, 1.5, vertical=0),
            Octave(SMOOTH, 14, 0.8, 0.6, vertical=0.3),
        ),
        detail=(
            Octave(BILLOWS, 2.8, 0.4, 0.8),
            Octave(BILLOWS, 0.8, 0.15, 0.6, warp=0.1),
            Octave(WISPS, 0.9, 0.2, 0.3, stretch=1.4, warp=0.15),
            Octave(WISPS, 0.24, 0.09, 0.3, warp=0.15),
            Octave(WISPS, 0.06, 0.035, 0.3, warp=0.15),
        ),
        taper=(4.5, -2.6, 1.6),
        flatness=3,
        softness=(0.55, 0.4),
        shreds=0.9,
        extinction=(55, 8),
        lean=pick(0.1, 0.4),
        step=0.018,
        levels=32,
        upright=0.4,
    )


def stratocumulus(pick: Pick) -> Recipe:
    size, rolls, soft = pick(0.7, 1.7), pick(1.0, 2.0), pick(0.25, 0.55)
    return Recipe(
        base=pick(1.2, 2.4),
        thickness=pick(0.45, 0.8),
        outline=(
            Octave(SMOOTH, 16, 0.16, vertical=0, stretch=rolls),
            Octave(WISPS, 5 * size, 0.15, vertical=0, stretch=rolls),
            Octave(BILLOWS, 0.9 * size, 0.09, vertical=0.6, stretch=rolls**0.5, warp=0.15),
        ),
        detail=(
            Octave(WISPS, 0.9, 0.07, vertical=pick(1, 2.5), stretch=rolls**0.5, warp=0.1),
            Octave(BILLOWS, 0.26, 0.042, vertical=1.2, warp=0.1, regional=0.6),
            Octave(WISPS, 0.2, 0.03, vertical=1.3, stretch=1.2, warp=0.15),
            Octave(WISPS, 0.055, 0.018, warp=0.15),
        ),
        taper=(0.25, 0.75, 0),
        flatness=1.8,
        sag=0.4,
        softness=(soft, 0.7 * soft),
        extinction=(pick(45, 75), pick(70, 110)),
        lean=pick(0, 1),
        step=0.012,
        levels=16,
        upright=0.7,
    )


def stratus(pick: Pick) -> Recipe:
    return Recipe(
        base=pick(0.7, 1.3),
        thickness=pick(0.45, 0.8),
        outline=(
            Octave(SMOOTH, 16, 0.2, vertical=0, stretch=pick(1, 2)),
            Octave(SMOOTH, 3, 0.13, vertical=0.5, stretch=pick(1, 2)),
        ),
        detail=(
            Octave(WISPS, 1.1, 0.11, vertical=3, stretch=1.6, warp=0.15),
            Octave(WISPS, 0.3, 0.06, vertical=2.5, stretch=1.5, warp=0.15, regional=0.5),
            Octave(WISPS, 0.08, 0.03, vertical=1.5, stretch=1.3, warp=0.15),
        ),
        taper=(0.2, 0.8, 0),
        flatness=2.5,
        sag=0.15,
        softness=(pick(0.4, 0.7), 0.3),
        extinction=(pick(25, 45), pick(35, 60)),
        lean=1,
        step=0.014,
        levels=14,
        upright=0.85,
    )


def altocumulus(pick: Pick) -> Recipe:
    """Cells and ripples in a thin sheet, coarser in some regions than in others."""
    size, ripples = 0.2 * 4 ** pick(0, 1), pick(0.2, 1)
    cells = pick(0.8, 1.3) * (0.5 / size) ** 0.4
    return Recipe(
        base=pick(3.0, 5.2),
        thickness=0.07 + size * 0.25,
        outline=(
            Octave(SMOOTH, 20, 0.1, vertical=0, stretch=pick(1, 2.5)),
            Octave(WISPS, 7, 0.065, vertical=0, stretch=pick(1.2, 2.2), warp=0.1),
            Octave(WISPS, 1.7, 0.035, vertical=0, stretch=1.4, warp=0.1),
            Octave(SMOOTH, 1.6 * size, 0.025 * ripples, 1, 0, 5, 1.4, 0.15, regional=0.8),
        ),
        detail=(
            Octave(BILLOWS, size, 0.028 * cells, 1, 0.8, 1.2, warp=0.15, regional=-0.7),
            Octave(BILLOWS, 0.4 * size, 0.02 * cells, 1, 0.8, warp=0.15, regional=0.6),
            Octave(WISPS, 0.6 * size, 0.02, stretch=1.4, warp=0.15),
            Octave(WISPS, 0.16 * size, 0.016, warp=0.15),
        ),
        taper=(0, 0.06, 0),
        flatness=5,
        sag=0.15,
        softness=(0.48, 0.44),
        extinction=(pick(40, 90), pick(60, 120)),
        lean=pick(0, 0.8),
        step=0.016,
        levels=6,
        upright=0.75,
    )


def cirrus(pick: Pick) -> Recipe:
    """Patches along the wind, combed into fibres across it."""
    turn, tangle, combed = pick(-1.1, 1.1), pick(0.2, 0.5), pick(2, 6)
    return Recipe(
        base=pick(7.5, 10),
        thickness=0.45,
        outline=(
            Octave(SMOOTH, 40, 0.3, vertical=0, stretch=2),
            Octave(WISPS, 11, 0.3, vertical=3, stretch=pick(1.3, 3), warp=0.2),
        ),
        detail=(
            Octave(WISPS, 3, 0.2, 1, 2, pick(1.5, 3.5), turn / 3, 0.2),
            Octave(WISPS, 0.9, 0.14, 1, 0.6, combed, turn, tangle, regional=0.5),
            Octave(WISPS, 0.8, 0.07, 1, 0.8, 1.3, 0, 0.15, regional=-0.8),
            Octave(WISPS, 0.24, 0.09, 1, 0.25, 1.5 * combed, turn, tangle, regional=0.3),
            Octave(WISPS, 0.07, 0.05, 1, 0.1, 1.5 * combed, turn, tangle),
        ),
        taper=(0, 0, 0),
        flatness=20,
        softness=(2.0, 1.8),
        extinction=(pick(2.5, 6), pick(3, 7)),
        lean=pick(1, 3),
        step=0.05,
        levels=3,
        upright=0.95,
        phase=ICE,
    )


KINDS = {
    kind.__name__: kind
    for kind in (cumulus, congestus, storm, stratocumulus, stratus, altocumulus, cirrus)
}
CLOUD_KINDS = tuple(KINDS)
