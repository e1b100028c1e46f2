"""The kinds of cloud. Heights and optical depths are typical ones; shapes were set by eye."""

from collections.abc import Callable

from skyprep.render.noise import BILLOWS, SMOOTH, WISPS
from skyprep.render.phase import ICE
from skyprep.render.recipe import Octave, Recipe

Pick = Callable[[float, float], float]
"""Draws the day's value from a range."""


def cumulus(pick: Pick) -> Recipe:
    size, ragged = pick(0.6, 1.3), pick(0.8, 1.3)
    return Recipe(
        base=pick(1.3, 2.4),
        thickness=size * pick(0.6, 1.1),
        outline=(
            Octave(SMOOTH, 14 * size, 0.1 * size, vertical=0, stretch=pick(1, 2)),
            Octave(SMOOTH, 2.8 * size, 0.22 * size, vertical=0.3),
        ),
        detail=(
            Octave(BILLOWS, 0.6 * size, 0.085 * size, 1.1),
            Octave(BILLOWS, 0.19 * size, 0.04 * size, 1.2, warp=0.1),
            Octave(WISPS, 0.22, 0.04 * ragged, 0.5, warp=0.1),
            Octave(WISPS, 0.07, 0.022 * ragged, 0.7, warp=0.15),
            Octave(WISPS, 0.022, 0.009 * ragged, 0.7, warp=0.15),
        ),
        taper=(0.1 * size, 0.4 * size, 0),
        flatness=4,
        softness=(pick(0.2, 0.35), pick(0.06, 0.14)),
        extinction=(pick(50, 70), pick(110, 150)),
        lean=pick(0, 0.5),
        step=0.008,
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
            Octave(BILLOWS, 0.12, 0.018, 1.4, warp=0.1),
            Octave(WISPS, 0.22, 0.055, 0.15, warp=0.1),
            Octave(WISPS, 0.06, 0.022, 0.3, warp=0.15),
        ),
        taper=(0.8 * size, 0.5 * size, 0),
        flatness=6,
        softness=(0.3, 0.02),
        extinction=(70, 110),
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
            Octave(WISPS, 0.8, 0.16, 0.3, warp=0.15),
            Octave(WISPS, 0.22, 0.07, 0.3, warp=0.15),
            Octave(WISPS, 0.06, 0.025, 0.3, warp=0.15),
        ),
        taper=(4.5, -2.6, 1.6),
        flatness=3,
        softness=(0.4, 0.4),
        extinction=(45, 8),
        lean=pick(0.1, 0.4),
        step=0.018,
        levels=32,
        upright=0.4,
    )


def stratocumulus(pick: Pick) -> Recipe:
    size, rolls = pick(0.7, 1.5), pick(1, 2.2)
    return Recipe(
        base=pick(1.2, 2.4),
        thickness=pick(0.35, 0.7),
        outline=(
            Octave(SMOOTH, 14, 0.13, vertical=0, stretch=rolls),
            Octave(SMOOTH, 3.2 * size, 0.1, vertical=0, stretch=rolls),
            Octave(BILLOWS, 0.7 * size, 0.08, vertical=0.4, stretch=rolls**0.5, warp=0.1),
        ),
        detail=(
            Octave(WISPS, 0.6, 0.06, vertical=1.5, warp=0.1),
            Octave(BILLOWS, 0.16, 0.03, vertical=1.2, warp=0.1),
            Octave(WISPS, 0.11, 0.022, vertical=1.2, warp=0.15),
            Octave(WISPS, 0.032, 0.009, warp=0.15),
        ),
        taper=(0.05, 0.4, 0),
        flatness=1.6,
        sag=0.3,
        softness=(pick(0.15, 0.3), 0.1),
        extinction=(pick(35, 60), pick(60, 100)),
        lean=pick(0, 0.6),
        step=0.01,
        levels=16,
        upright=0.7,
    )


def stratus(pick: Pick) -> Recipe:
    return Recipe(
        base=pick(0.7, 1.3),
        thickness=pick(0.4, 0.8),
        outline=(
            Octave(SMOOTH, 16, 0.2, vertical=0, stretch=pick(1, 2)),
            Octave(SMOOTH, 3, 0.11, vertical=0.5, stretch=pick(1, 2)),
        ),
        detail=(
            Octave(WISPS, 0.9, 0.08, vertical=2.5, stretch=1.5, warp=0.15),
            Octave(WISPS, 0.25, 0.04, vertical=2, stretch=1.3, warp=0.15),
            Octave(WISPS, 0.07, 0.018, vertical=1.5, warp=0.15),
        ),
        taper=(0.1, 0.6, 0),
        flatness=1.5,
        sag=0.15,
        softness=(pick(0.2, 0.35), 0.15),
        extinction=(pick(20, 35), pick(35, 55)),
        lean=1,
        step=0.012,
        levels=14,
        upright=0.85,
    )


def altocumulus(pick: Pick) -> Recipe:
    size, ripples = pick(0.12, 0.35), pick(0.2, 1)
    return Recipe(
        base=pick(3.2, 5.8),
        thickness=0.12 + size * 0.4,
        outline=(
            Octave(SMOOTH, 24, 0.06, vertical=0, stretch=pick(1, 2.5)),
            Octave(WISPS, 5, 0.045, vertical=0, stretch=1.5, warp=0.1),
            Octave(WISPS, 1.4, 0.025, vertical=0, stretch=1.3, warp=0.1),
            Octave(SMOOTH, 3 * size, 0.025 * ripples, vertical=0, stretch=5, turn=1.4, warp=0.2),
        ),
        detail=(
            Octave(BILLOWS, size, 0.032, vertical=0.6, stretch=1.2, warp=0.15),
            Octave(WISPS, 0.9 * size, 0.02, warp=0.15),
            Octave(WISPS, 0.25 * size, 0.012, warp=0.15),
        ),
        taper=(0, 0.08, 0),
        flatness=1.2,
        sag=0.2,
        softness=(0.3, 0.25),
        extinction=(pick(35, 70), pick(50, 90)),
        lean=pick(0, 1),
        step=0.012,
        levels=6,
        upright=0.75,
    )


def cirrus(pick: Pick) -> Recipe:
    turn, tangle = pick(-0.7, 0.7), pick(0.15, 0.45)
    return Recipe(
        base=pick(7.5, 10),
        thickness=0.7,
        outline=(
            Octave(SMOOTH, 40, 0.3, vertical=0, stretch=2),
            Octave(WISPS, 9, 0.3, vertical=2, stretch=pick(2, 4), warp=0.2),
        ),
        detail=(
            Octave(WISPS, 2.2, 0.17, vertical=1.5, stretch=pick(3, 6), turn=turn / 2, warp=tangle),
            Octave(SMOOTH, 0.6, 0.11, vertical=0.6, stretch=pick(6, 12), turn=turn, warp=tangle),
            Octave(WISPS, 0.2, 0.06, vertical=0.3, stretch=pick(4, 10), turn=turn, warp=tangle),
        ),
        taper=(0, 0, 0),
        flatness=4,
        softness=(1.2, 0.9),
        patchiness=0.3,
        extinction=(pick(0.8, 1.4), pick(1.2, 2.2)),
        lean=pick(1, 3),
        step=0.05,
        levels=3,
        upright=0.95,
        phase=ICE,
        visibility=3,
    )


KINDS = {
    kind.__name__: kind
    for kind in (cumulus, congestus, storm, stratocumulus, stratus, altocumulus, cirrus)
}
CLOUD_KINDS = tuple(KINDS)
