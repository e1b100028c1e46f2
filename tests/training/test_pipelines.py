import re

import pytest
from click.testing import CliRunner

from pipelines import detail_model, shipped_model, skynet_cross_validation
from skymodel.run import load_model


def invoke(pipeline, *arguments):
    return CliRunner().invoke(pipeline.main, [*map(str, arguments)])


def test_training_for_shipping_carries_on_over_its_own_output(mixed_store, tmp_path):
    for kimg in 0.008, 0.008, 0.016:
        paths = mixed_store, tmp_path / "run", "--export", tmp_path / "out"
        result = invoke(detail_model, "train", *paths, "--kimg", kimg)
        assert result.exit_code == 0, result.output
    assert load_model(tmp_path / "out").progress.images == 16


@pytest.mark.parametrize(
    ("pipeline", "arguments"),
    [
        (shipped_model, [".", "out"]),
        (detail_model, ["train", ".", "run"]),
        (detail_model, ["measure", "STORE"]),
        (skynet_cross_validation, []),
    ],
)
def test_bad_input_gets_one_line(pipeline, arguments, mixed_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke(pipeline, *(mixed_store if each == "STORE" else each for each in arguments))
    assert result.exit_code == 1 and re.fullmatch(r"Error: .*\n", result.output)
