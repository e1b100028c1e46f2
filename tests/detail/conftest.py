import pytest

from skymodel.synthesis.render import SHIPPED_DETAIL, load_detail


@pytest.fixture(scope="session")
def stage():
    return load_detail(SHIPPED_DETAIL, "cpu")
