import pytest

from skymodel.synthesis.generator import Generator


@pytest.fixture(scope="session")
def shipped():
    return Generator(device="cpu")
