"""`python -m pipelines.cloud_shading FOLDER`: trace examples into it, and fit the weights."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from pipelines.cloud_shading.examples import Examples, cloud_examples, heap_examples, slab_examples
from skyprep.render.shade import FAR_BEAM_UNIT, WEIGHTS
from skyprep.render.surroundings import DIFFUSE, FAR_BEAM, FEATURES, OUTWARD, SPREAD_BEAM, SUNLIGHT
from skyprep.support.threads import in_threads

WIDTH, STEPS, BATCH = 44, 18000, 1024
# How many of each, and the weight of their rays: those with more paths are less noisy.
SETS = (cloud_examples, 72, 1.0), (heap_examples, 30, 3.0), (slab_examples, 300, 8.0)


def traced(
    make: Callable[[int], Examples], count: int, weight: float, folder: Path
) -> list[Tensor]:
    def one(seed: int) -> list[np.ndarray]:
        path = folder / f"{make.__name__}_{seed}.npz"
        if not path.exists():
            np.savez(path, *make(seed))
        return list(np.load(path).values())

    parts = zip(*in_threads(one, range(count)), strict=True)
    tensors = [torch.from_numpy(np.concatenate(part)) for part in parts]
    return [*tensors, torch.full((len(tensors[0]), 1), weight)]


def radiance(network: nn.Module, rows: Tensor, depths: Tensor) -> Tensor:
    """As `skyprep.render.shade` and `trace` find it, for the sun and for the sky."""
    ray, point = (depths > 0).nonzero(as_tuple=True)
    seen = ((depths - depths.cumsum(1)).exp() * -(-depths).expm1())[ray, point, None]
    rows = rows[ray, :, point]
    out = network(rows[:, 0, :FEATURES])[..., None]
    a, b, c, d = ((out + (out**2 + 0.25).sqrt()) / 2).unbind(1)
    direct = a * rows[..., SPREAD_BEAM] + b * rows[..., FAR_BEAM] * FAR_BEAM_UNIT
    diffuse = c * (1 - rows[..., OUTWARD]) + d * (1 + rows[..., OUTWARD])
    source = direct * rows[..., SUNLIGHT] + diffuse * rows[..., DIFFUSE]
    return torch.zeros(len(depths), 2).index_add(0, ray, seen * source)


def fit(rows: Tensor, depths: Tensor, truth: Tensor, weights: Tensor) -> nn.Sequential:
    """The error is relative to the prediction, so noise in the paths cannot bias it."""
    torch.manual_seed(0)
    layers = nn.Linear(FEATURES, WIDTH), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 4)
    network = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    layers[2].bias.data = torch.tensor([1.0, 0.0, 1.0, -0.3])  # Eddington's, unaided
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for batch in torch.randint(len(rows), (STEPS, BATCH)):
        found = radiance(network, rows[batch], depths[batch])
        scale = found.detach() + torch.tensor([0.012, 0.1])
        optimiser.zero_grad()
        (((found - truth[batch]) / scale).square() * weights[batch]).mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 60.0)
        optimiser.step()
        schedule.step()
    return network


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    sets = [traced(*each, folder) for each in SETS]
    network = fit(*(torch.cat(parts) for parts in zip(*sets, strict=True)))
    layers = (layer for layer in network if isinstance(layer, nn.Linear))
    packed = (torch.cat([layer.weight, layer.bias[:, None]], 1).detach() for layer in layers)
    save_file({str(index): weights for index, weights in enumerate(packed)}, WEIGHTS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
