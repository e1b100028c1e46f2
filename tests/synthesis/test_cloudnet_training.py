import numpy as np
import pytest
import torch

from skymodel.models.cloudnet.patches import CloudPatches
from skymodel.models.cloudnet.refiner import Guide
from skymodel.nn.randomness import SeededRandomness
from skymodel.run import load_model
from skymodel.training.api import train
from skymodel.training.plan import training_set
from skyprep.errors import SkyError
from skyprep.formats.exr import write_exr
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Stereographic
from skyprep.pyramid.build import build_pyramid
from skyprep.pyramid.reader import Pyramid
from skyprep.simulate.sky import analytic_sky

CONFIG = {"resolution": 128, "patch": 16, "channels": [12, 16], "discriminator_channels": [8, 8]}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloudy")
    for seed in range(3):
        sky = analytic_sky(Stereographic(128), Direction(90 * seed, 40), cover=0.5, seed=seed)
        write_exr(folder / "domes" / f"{seed}.exr", sky)
    build_pyramid(folder / "domes", folder / "pyramid.zarr")
    return folder / "pyramid.zarr"


def test_with_its_default_losses_the_refiner_learns_to_restore_what_the_guide_lost(store, tmp_path):
    def against_the_lost_detail(kimg):
        train(store, model="cloudnet", run=tmp_path, kimg=kimg, config=CONFIG, quiet=True)
        model = load_model(tmp_path)
        patches = CloudPatches(training_set(Pyramid(store), model.settings, ()), 48)
        stops, cloud, up, to_sun, _ = patches.draw(np.random.default_rng(1), 16)
        guide = Guide.of(stops, cloud, up, to_sun)
        refined = model.network.painter(guide, SeededRandomness(torch.device("cpu"), 0))
        lost = stops - guide.stops
        return np.corrcoef(refined.flatten(), lost.flatten())[0, 1], refined.std() / lost.std()

    correlation, strength = against_the_lost_detail(0.008)
    assert correlation < 0.2 and strength < 0.5
    correlation, strength = against_the_lost_detail(1.6)
    assert correlation > 0.25 and 0.5 < strength < 1.5
    assert load_model(tmp_path).sample(0, Direction(0, 30), 0.4).irradiance().min() > 0


def test_skies_too_small_for_a_patch_are_refused(store, tmp_path):
    with pytest.raises(SkyError, match=r"at least 128 px .* at 64 px"):
        train(store, model="cloudnet", run=tmp_path, config={"resolution": 64}, quiet=True)
