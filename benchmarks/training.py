"""StyleGAN on the CPU against the thesis's plain recipe, on the same network."""

import torch

from benchmarks.timing import report
from benchmarks.training_setup import analytic_pyramid, objective_for, pace

NETWORK = {
    "model": "stylegan-thesis",
    "resolution": 128,
    "channels": (128, 128, 128, 128, 64, 32),
    "latent": 128,
    "batch": 8,
    "r1_interval": 16,
}


def main() -> None:
    device = torch.device("cpu")
    with analytic_pyramid(128, 8) as pyramid:
        plain = pace(objective_for(pyramid, device, **NETWORK), 4, as_listed=True).seconds_per_image
        ours = pace(objective_for(pyramid, device, **NETWORK), 16).seconds_per_image
    print(f"images a second: skydome {1 / ours:.1f}, plain recipe {1 / plain:.1f}")
    report("StyleGAN at 128², per image", ours, "plain recipe", plain, target=5)


if __name__ == "__main__":
    main()
