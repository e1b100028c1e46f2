import os
from functools import partialmethod
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real captures, which are not part of the project."""
    folder = os.environ.get("SKYDOME_TEST_DATA")
    if not folder:
        pytest.skip("SKYDOME_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def drafts(monkeypatch):
    """Generate the same clouds, without the seconds that their full light takes."""
    from skymodel import Generator

    monkeypatch.setattr(Generator, "render", partialmethod(Generator.render, draft=True))
