import numpy as np
from numba import njit
from scipy import ndimage

from skyprep.render import noise
from skyprep.render.field import mean_fill
from skyprep.render.lanes import WIDTH, exp, load, store


def test_the_vector_exponential_is_numpys():
    @njit
    def apply(values):
        for at in range(0, len(values), WIDTH):
            store(values, at, exp(load(values, at)))

    powers = np.linspace(-20, 20, 800, dtype=np.float32)
    values = powers.copy()
    apply(values)
    np.testing.assert_allclose(values, np.exp(powers), rtol=1e-5)


def test_a_lookup_is_scipys_periodic_interpolation():
    @njit
    def look_up(cube, places, values):
        for at in range(0, len(values), WIDTH):
            x, y, z = load(places[0], at), load(places[1], at), load(places[2], at)
            store(values, at, noise.sample(cube, x, y, z))

    cube = noise.textures()[noise.WISPS]
    places = np.random.default_rng(0).uniform(-300, 300, (3, 4000)).astype(np.float32)
    values = np.empty(4000, np.float32)
    look_up(cube, places, values)
    texels = (cube & np.uint64(255)).astype(float)
    expected = ndimage.map_coordinates(texels, places, order=1, mode="grid-wrap")
    np.testing.assert_allclose(values, (expected - texels.mean()) / texels.std(), atol=0.03)


def test_a_steps_mean_density_is_its_integral():
    @njit
    def means(ends, values):
        for at in range(0, len(values), WIDTH):
            store(values, at, mean_fill(load(ends[0], at), load(ends[1], at)))

    ends = np.random.default_rng(0).uniform(-2, 3, (2, 200)).astype(np.float32)
    ends[:, :4] = [0, 0.5, 1, 2]
    values = np.empty(200, np.float32)
    means(ends, values)
    expected = np.mean(np.linspace(*ends, 4001).clip(0, 1) ** 2, axis=0)
    np.testing.assert_allclose(values, expected, atol=1e-3)
    assert values[0] == 0
