import re
import sys

import pytest
from click.testing import CliRunner

from pipelines import detail_model, laval, own_capture, skynet_cross_validation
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
        (laval, [".", "out"]),
        (own_capture, [".", "out"]),
        (detail_model, ["train", ".", "run"]),
        (detail_model, ["measure", "STORE"]),
        (skynet_cross_validation, []),
    ],
)
def test_bad_input_gets_one_line(pipeline, arguments, mixed_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke(pipeline, *(mixed_store if each == "STORE" else each for each in arguments))
    assert result.exit_code == 1 and re.fullmatch(r"Error: .*\n", result.output)


def test_cross_validation_asks_for_mitsuba_before_it_trains(mixed_store, monkeypatch):
    monkeypatch.setitem(sys.modules, "mitsuba", None)
    result = invoke(skynet_cross_validation, mixed_store, "--kimg", 0.004)
    assert result.exit_code == 1 and re.fullmatch(r"Error: .*Mitsuba.*\n", result.output)
