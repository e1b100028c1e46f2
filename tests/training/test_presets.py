"""Every preset, at the edges of what it is given."""

import pytest
import torch
from click.testing import CliRunner
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from skymodel.cli.main import main
from skymodel.run import load_model
from skymodel.training.api import train
from skymodel.training.registry import MODELS
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import LatLong, Stereographic
from tests.training.support import analysis_of, store_of

# From AT_FORALL_FP32 in PyTorch's ATen/autocast_mode.h. The CPU's autocast leaves these alone.
FLOAT32_ON_CUDA = {functional.interpolate, functional.softplus} | {
    getattr(owner, name)
    for owner in (torch, Tensor)
    for name in ("exp", "log", "log2", "pow", "rsqrt", "square", "sum")
}


class CastLikeCuda(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in FLOAT32_ON_CUDA and torch.is_autocast_enabled("cpu"):
            args = args[0].float(), *args[1:]
        return function(*args, **kwargs or {})


def one_sky(folder, grid):
    return store_of(folder / "p.zarr", [analysis_of(Direction(100, 40), 0.3, grid=grid)])


@pytest.mark.parametrize("model", MODELS)
def test_a_step_survives_the_casts_of_cudas_autocast(tmp_path, model):
    config = {"model": model, "batch": 2, "precision": "bfloat16"}
    if "gan" in model:
        config["phase_kimg"] = 0.0015  # so that the second step fades a level in
    store = one_sky(tmp_path, Stereographic(128 if model == "cloudnet" else 16))
    with CastLikeCuda():
        outcome = train(store, run=tmp_path / "run", kimg=0.004, config=config, device="cpu")
    assert outcome.progress.steps == 2


@pytest.mark.parametrize("model", ["stylegan", "progan-thesis", "skynet-adversarial"])
def test_one_tiny_lat_long_sky_is_enough_for_the_command(tmp_path, model):
    paths = [str(one_sky(tmp_path, LatLong(8))), "--run", str(tmp_path / "run")]
    result = CliRunner().invoke(main, ["train", *paths, "--model", model, "--kimg", "0.001"])
    assert result.exit_code == 0, result.output
    assert load_model(tmp_path / "run").sample().pixels.shape == (4, 4, 3)
