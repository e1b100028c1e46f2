import pytest

from skymodel.evaluation.features import FeatureNetwork, FeaturesUnavailableError
from skymodel.training.api import train
from skyprep.geometry.directions import Direction
from tests.training.support import TINY, analysis_of, store_of


@pytest.fixture(scope="session")
def network():
    try:
        return FeatureNetwork(device="cpu")
    except FeaturesUnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Eight skies, each with clouds of its own and a visible sun."""
    skies = [
        analysis_of(Direction(45.0 * index, 20.0 + 6 * index), 0.4, seed=index)
        for index in range(8)
    ]
    return store_of(tmp_path_factory.mktemp("nebe é") / "pyramid.zarr", skies)


@pytest.fixture(scope="session")
def trained(store, tmp_path_factory):
    """Return a function that trains for two steps."""

    def run(name="run", pyramid=store, **config):
        config = TINY | {"held_out_groups": ("birch", "elm", "fir")} | config
        folder = tmp_path_factory.mktemp("runs") / name
        return train(pyramid, run=folder, kimg=0.008, config=config, device="cpu", quiet=True).run

    return run
