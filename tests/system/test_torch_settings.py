from contextlib import ExitStack, nullcontext

import numpy as np
import pytest
import torch
from torch.backends import cudnn

from skymodel import Controls, generate, train
from skymodel.hardware.device import choose_device
from skymodel.hardware.distributed import joined
from skymodel.hardware.torch_settings import exact_convolutions
from skyprep import SkyError, read_sky
from tests.training.support import TINY, mixed_skies, store_of


def test_a_gpu_whose_driver_is_too_old_is_not_chosen(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device().type == "cpu"
    with pytest.raises(SkyError, match="Update the NVIDIA driver"):
        choose_device("cuda")


@pytest.mark.parametrize(("has_nccl", "expected"), [(True, "nccl"), (False, "gloo")])
def test_gpus_train_together_with_or_without_nccl(monkeypatch, has_nccl, expected):
    started = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(torch.distributed, "init_process_group", started.append)
    for name in "get_rank", "get_world_size", "destroy_process_group":
        monkeypatch.setattr(torch.distributed, name, int)
    with joined(torch.device("cuda:0")):
        assert started == [expected] and cudnn.benchmark
    assert not cudnn.benchmark


@pytest.fixture
def conv():
    before = cudnn.conv.fp32_precision
    yield cudnn.conv
    cudnn.conv.fp32_precision = before


@pytest.mark.parametrize("precision", ["tf32", "ieee"])
def test_convolutions_are_exact_whatever_the_caller_chose(conv, precision):
    conv.fp32_precision = precision
    with exact_convolutions():
        assert cudnn.conv.fp32_precision == "ieee"
    assert (cudnn.fp32_precision, cudnn.conv.fp32_precision) == ("none", precision)


def settings():
    flags = cudnn.conv.fp32_precision, cudnn.benchmark, torch.is_autocast_enabled("cpu")
    return (
        *flags,
        torch.get_default_dtype(),
        torch.is_grad_enabled(),
        torch.get_rng_state().tolist(),
    )


def test_a_calling_programs_settings_neither_matter_nor_change(tmp_path, monkeypatch, conv):
    store = store_of(tmp_path / "p.zarr", mixed_skies())

    def work(name):
        run = train(store, run=tmp_path / name, config=TINY, kimg=0.004, quiet=True).run
        controls = Controls(cloud_cover=0.3)
        [path] = generate(tmp_path / f"{name}.exr", controls, run=tmp_path / "plain", size=256)
        return read_sky(path).pixels, (run / "model.safetensors").stat().st_size

    plain = work("plain")
    conv.fp32_precision = "ieee"
    monkeypatch.setattr(cudnn, "benchmark", True)
    with ExitStack() as stack, torch.no_grad(), torch.autocast("cpu"):
        stack.callback(torch.set_default_dtype, torch.float32)
        torch.set_default_dtype(torch.float64)
        before = settings()
        embedded = work("embedded")
        assert settings() == before
    np.testing.assert_array_equal(plain[0], embedded[0])
    assert embedded[1] == pytest.approx(plain[1], abs=64)
