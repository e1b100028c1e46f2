import numpy as np
import pytest

from skyprep.render.diffusion import Boundaries, Levels, diffuse_light


def solve(extinction, *, first=None, sky=0.0, albedo=0.0, widths=None, slowest=1e-4):
    levels, cells, _ = extinction.shape
    return diffuse_light(
        extinction.astype(np.float32),
        np.zeros_like(extinction, np.float32) if first is None else first.astype(np.float32),
        Levels(*np.full((3, levels), [[0.1], [0.4], [1.0]])),
        np.full(cells, 0.1) if widths is None else widths,
        Boundaries(np.full(cells, sky), np.zeros((cells, cells)), albedo),
        slowest,
    )


def lumps(seed, cells=16):
    rng = np.random.default_rng(seed)
    return np.kron(rng.random((3, 4, 4)) > 0.6, np.ones((4, cells // 4, cells // 4))) * 8 + 0.01


@pytest.mark.parametrize("depth", [0.2, 2, 30])
def test_a_slab_passes_what_eddingtons_solution_does_even_in_opaque_cells(depth):
    _, (upward, _, _) = solve(np.full((10, 4, 4), depth), sky=1.0, slowest=0.1 / (1 + depth) ** 2)
    assert -2 * upward[0].mean() == pytest.approx(1 / (1 + 0.75 * depth), rel=0.06)


@pytest.mark.parametrize("cells", [16, 104])
def test_clouds_vanish_in_a_white_furnace(cells):
    widths = np.geomspace(0.02, 2, cells)
    mean, _ = solve(lumps(1, cells), sky=1.0, albedo=1.0, widths=widths, slowest=1e-3)
    np.testing.assert_allclose(mean, 1, atol=0.06)


def test_what_clouds_take_from_the_sun_leaves_by_the_top_or_the_ground():
    extinction = lumps(2)
    extinction[[0, -1]] = 1e-4
    first = np.random.default_rng(3).random(extinction.shape)
    _, (upward, _, _) = solve(extinction, first=first, slowest=3e-3)
    taken = 4 * np.pi * (first * extinction).sum() * 0.1
    assert 2 * np.pi * (upward[-1] - upward[0]).sum() == pytest.approx(taken, rel=0.06)
