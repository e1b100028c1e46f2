"""Check and time every model on CUDA, against the plain recipe on the same network.

The plain recipe is float32 with R1 at every step, and for `stylegan-thesis` the thesis's own
listing. With --device cpu, this only shows that the script works.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import torch

from benchmarks.timing import report
from benchmarks.training_setup import analytic_pyramid, objective_for, pace
from skymodel.run import load_model
from skymodel.training.api import train
from skymodel.training.domes import DomeProduct
from skymodel.training.hardware import choose_device
from skymodel.training.registry import MODELS, recipe_for
from skyprep.errors import SkyError
from skyprep.pyramid.reader import Pyramid

_WAITING_TARGET = 0.05
_AGREEMENT = 0.02  # convolutions on a GPU round to TensorFloat-32


def checked_settings(pyramid: Pyramid, device: torch.device, **chosen: Any) -> dict[str, Any]:
    """Train, resume and sample on the device, and return the settings with the batch that fits."""
    with TemporaryDirectory() as folder:
        run = Path(folder)
        for _ in range(2):
            done = load_model(run).progress.images if any(run.iterdir()) else 0
            kimg = (done + 1) / 1000
            train(pyramid.path, run=run, kimg=kimg, config=chosen, device=str(device), quiet=True)
        model = load_model(run)
    if isinstance(model.network, DomeProduct) or recipe_for(chosen["model"]).sampler:
        here, on_cpu = (model.sample(device=each).pixels for each in (device, "cpu"))
        if not np.abs(here - on_cpu).mean() <= _AGREEMENT * on_cpu.mean():
            raise SkyError(f"{model.settings.model}: samples on {device} differ from the CPU's.")
    return model.settings.model_dump()


def compare(pyramid: Pyramid, device: torch.device, settings: dict[str, Any]) -> None:
    model, adversarial = settings["model"], "r1_interval" in settings
    lazy = {"r1_interval": 16} if adversarial else {}
    plain = {"precision": "float32", **dict.fromkeys(lazy, 1)}
    ours = pace(objective_for(pyramid, device, **settings | lazy), 16)
    listed = model == "stylegan-thesis"
    peer = pace(objective_for(pyramid, device, **settings | plain), 4, as_listed=listed)
    if not ours.finite:
        raise SkyError(f"{model}: its weights are not finite after training on {device}.")
    task = f"{model} at {settings['resolution']} px, batch {settings['batch']}, per image"
    report(task, ours.seconds_per_image, "plain recipe", peer.seconds_per_image, target=3)
    verdict = "met" if ours.share_waiting < _WAITING_TARGET else "MISSED"
    print(f"  waiting for data: {ours.share_waiting:.1%} (target {_WAITING_TARGET:.0%}, {verdict})")


@click.command(help=__doc__)
@click.option("--device", "name", default="cuda", show_default=True)
@click.option("--model", "models", type=click.Choice(list(MODELS)), multiple=True)
def main(name: str, models: tuple[str, ...]) -> None:
    try:
        device = choose_device(name)
        print(torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU, not CUDA")
        with analytic_pyramid(1024 if device.type == "cuda" else 256, 8) as pyramid:
            for model in models or MODELS:
                compare(pyramid, device, checked_settings(pyramid, device, model=model))
    except SkyError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
