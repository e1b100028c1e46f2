import pytest
import torch

from skymodel.training.api import train
from tests.training.support import TINY, mixed_skies, store_of


@pytest.fixture(autouse=True)
def one_thread():
    """Networks this small only lose by sharing work between threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def mixed_store(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("nebe s mraky é") / "pyramid.zarr", mixed_skies())


@pytest.fixture(scope="session")
def short_run(mixed_store, tmp_path_factory):
    """A StyleGAN run of ten steps. Tests that change it work on a copy."""
    run = tmp_path_factory.mktemp("běh [1]")
    train(mixed_store, run=run, kimg=0.04, config=TINY, device="cpu", quiet=True)
    return run
