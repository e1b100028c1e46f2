import pytest
from click.testing import CliRunner

from skymodel.cli.main import main


@pytest.fixture
def generate(drafts, tmp_path, monkeypatch):
    """The command, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, ["generate", *words], catch_exceptions=False)
