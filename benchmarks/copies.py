"""How often `evaluate` finds planted copies, and how often it accuses real skies.

    python -m benchmarks.copies PYRAMID

Each copy is a sky that the shipped detail stage saw: turned, perhaps mirrored, at another exposure.
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from skymodel.evaluation.memorisation import Likeness
from skymodel.evaluation.neighbours import search
from skymodel.evaluation.patches import dome_picture
from skymodel.evaluation.skies import RealDomes, split_skies
from skymodel.run import load_model
from skymodel.synthesis.render import SHIPPED_DETAIL
from skyprep.cli.options import PATH
from skyprep.image import reproject
from skyprep.preview import Picture
from skyprep.pyramid.reader import Pyramid
from skyprep.radiance_map import Sky

_NOISES = (0, 0.05, 0.1)
_CLOUDY_ABOVE = 0.1


@click.command(help=__doc__)
@click.argument("pyramid", type=PATH)
def main(pyramid: Path) -> None:
    likeness, rng = Likeness.of_pixels(), np.random.default_rng(0)
    skies = split_skies(load_model(SHIPPED_DETAIL), Pyramid(pyramid), 256).training
    domes, small = RealDomes(skies), skies.with_settings(resolution=likeness.width)

    def copy(position: int, noise: float) -> Picture:
        turned = replace(domes.dome(position, rng.uniform(0, 360)), valid=None)
        pixels = reproject(turned, small.projection).pixels[:: rng.choice([-1, 1])]
        gains = 2 ** rng.uniform(-3, 3) * rng.lognormal(0, noise, pixels.shape)
        return dome_picture(Sky((pixels * gains).astype(np.float32), small.projection))

    planted = [[copy(position, noise) for position in range(len(skies))] for noise in _NOISES]
    found = search(planted, small, likeness.describe, likeness.turns)
    groups = np.array([entry.group for entry in skies.entries])
    cloudy = skies.cloud_cover.numpy() > _CLOUDY_ABOVE
    for noise, neighbours in zip(_NOISES, found, strict=True):
        caught = neighbours.copies(groups)
        print(
            f"copies with {noise:.0%} noise: {caught.sum()} of {len(caught)} caught, "
            f"and {caught[cloudy].sum()} of the {cloudy.sum()} cloudy ones"
        )
    found[0].distances[groups[:, None] == groups] = np.inf
    print(f"real skies, against the other sites: {found[0].copies(groups).sum()} accused")


if __name__ == "__main__":
    main()
