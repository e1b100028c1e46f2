import numpy as np
import pytest

from benchmarks.cloud_light import layer_of
from benchmarks.cloud_light_cases import Case, Voxels
from benchmarks.cloud_light_mitsuba import render
from pipelines.cloud_shading.paths import trace_paths
from pipelines.cloud_shading.vacuum import Vacuum
from skyprep import Air, Direction, Equisolid
from skyprep.render.layer import voxel_layer
from skyprep.render.phase import DROPLETS, beam_table
from skyprep.render.trace import Tracer, optical_depth

UP = np.array([[0.0, 0, 1]])


def slab(depth, base=1.0):
    return voxel_layer(np.full((2, 2, 2), depth / 0.4), np.array([0, 0, base]), [1, 1, 0.4])


@pytest.mark.parametrize("depth", [2, 12])
def test_a_slab_is_as_bright_as_mitsuba_finds_it(depth):
    cloud = Voxels(np.full((1, 1, 1), depth / 0.4), np.array([-200, -200, 1]), np.r_[400, 400, 0.4])
    sun = Direction(0, 40)
    rays = np.array([Direction(*each).vector for each in [(20, 55), (100, 35), (180, 65)]])
    truth = render(Case("slab", cloud, sun.vector, rays, error=0.035)).radiance
    layer = layer_of(cloud)
    ours = Tracer([layer], sun, Vacuum(), draft=True).radiance(rays)[:, 1]
    assert np.sqrt(np.mean((ours / truth - 1) ** 2)) < 0.1
    paths = trace_paths(layer.field, sun.vector, rays.T.astype("f4", order="C"), 0.001, 2500, 0)
    assert np.sqrt(np.mean((paths[0] / truth - 1) ** 2)) < 0.07


def test_a_slabs_optical_depth_grows_as_the_secant():
    rays = np.array([Direction(0, elevation).vector for elevation in (90, 50, 25)])
    np.testing.assert_allclose(optical_depth(slab(1.5), rays), 1.5 / rays[:, 2], rtol=0.01)


def test_an_unspread_beam_scatters_by_the_phase_function():
    cosines = 1 - 2 * np.linspace(0, 1, len(beam_table(DROPLETS))) ** 4
    lobes = (
        share * (1 - g * g) / (4 * np.pi * (1 + g * g - 2 * g * cosines) ** 1.5)
        for share, g in DROPLETS.lobes
    )
    np.testing.assert_allclose(beam_table(DROPLETS)[:, -1], sum(lobes), rtol=0.01)


def test_two_layers_pass_about_as_much_as_one_of_both_depths():
    def zenith(*layers):
        return Tracer(layers, Direction(0, 45), Vacuum(), draft=True).radiance(UP)[0, 1]

    assert zenith(slab(20), slab(20, base=4)) == pytest.approx(zenith(slab(40)), rel=0.15)
    assert zenith(slab(40)) < 0.7 * zenith(slab(20))


def test_a_thick_overcast_has_the_gradation_of_the_cie_sky():
    rays = np.array([Direction(90, elevation).vector for elevation in (90, 50, 20)])
    grey = Tracer([slab(40)], Direction(0, 45), Vacuum(), draft=True).radiance(rays)[:, 1]
    np.testing.assert_allclose(grey / grey[0], (1 + 2 * rays[:, 2]) / 3, atol=0.05)


def test_after_sunset_high_cloud_burns_and_low_cloud_is_in_the_earths_shadow():
    """At -2° the shadow reaches 3.9 km overhead."""
    sun, air, west = Direction(270, -2), Air(0.05), Direction(270, 35).vector
    low, high = (Tracer([slab(1, km)], sun, air, draft=True).radiance(west) for km in (1, 9))
    assert high[0] > 1.3 * high[2] and high[0] > 2 * low[0]
    assert low[2] > low[0]


def test_the_faintest_cloud_leaves_the_clear_sky_as_it_is():
    rays = Equisolid(32).directions()[Equisolid(32).covered()]
    clear, veiled = (
        Tracer(layers, Direction(0, 25), Air(), draft=True).radiance(rays)
        for layers in ([], [slab(1e-5)])
    )
    np.testing.assert_allclose(veiled, clear, rtol=0.02)
