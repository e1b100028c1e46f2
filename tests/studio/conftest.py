import pytest
from fastapi.testclient import TestClient

from skymodel.studio.app import create_app
from skymodel.studio.workspace import Workspace


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("artist's nebe é") / "skies")


@pytest.fixture(scope="module")
def client(workspace):
    with TestClient(create_app(workspace), base_url="http://127.0.0.1:8642") as client:
        yield client
