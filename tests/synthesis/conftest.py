from functools import partialmethod

import pytest
from click.testing import CliRunner

from skymodel.cli.main import main
from skymodel.synthesis.generator import Generator


@pytest.fixture
def drafts(monkeypatch):
    """The same clouds, without the seconds that their full light takes."""
    monkeypatch.setattr(Generator, "render", partialmethod(Generator.render, draft=True))


@pytest.fixture
def generate(drafts, tmp_path, monkeypatch):
    """The command, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, ["generate", *words], catch_exceptions=False)
