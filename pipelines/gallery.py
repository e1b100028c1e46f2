"""The README's picture: the first twelve seeds, uncurated, through a 24 mm lens.

python -m pipelines.gallery docs/images/skies.jpg
"""

import sys

from PIL import Image

import skyprep
from benchmarks.views import Pinhole
from skymodel.synthesis.exposure import exposure_for

_SUNS_DEG = 45, 20, 5, -2  # one for each row
_CAMERA = Pinhole(skyprep.Direction(60, 23.5), width_deg=74, columns=600, rows=338)


def view(seed: int) -> skyprep.Picture:
    scene = skyprep.Scene(skyprep.Weather(seed=seed), skyprep.Direction(0, _SUNS_DEG[seed // 3]))
    pixels = scene.radiance(_CAMERA.rays(), pixel_angle=0.0015)
    return skyprep.tonemap(pixels, exposure_for(pixels))


if __name__ == "__main__":
    sheet = skyprep.contact_sheet([view(seed) for seed in range(12)], columns=3)
    Image.fromarray(sheet).save(sys.argv[1], quality=92, subsampling=0)
