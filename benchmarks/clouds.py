"""Cloud masks against the WSISEG labels, by cross-validation, beside the best fixed threshold.

Reads `clouds/images` and `clouds/labels` from the folder given, or from SKYDOME_TEST_DATA.
"""

import os
import sys
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from skyprep.formats.pictures import read_picture
from skyprep.geometry.directions import Direction
from skyprep.geometry.lens import FisheyeLens
from skyprep.preview import decode_srgb
from skyprep.radiance_map import Sky
from skyprep.sky.analysis import analyse
from skyprep.sky.clouds import DEFAULT_THRESHOLDS, CloudThresholds, cloud_probability
from skyprep.sky.reduced import panorama_of
from skyprep.sky.sun.glow import sun_from_glow
from skyprep.support.arrays import Floats, Image, Mask

# The data set has no calibration, so this is an equidistant lens that fills the frame.
LENS = FisheyeLens(480, height=450, centre=(234, 226), radius=232)
CANDIDATES = [
    CloudThresholds(*values)
    for values in product((0.64, 0.68, 0.72, 0.76, 0.8), (0.45, 0.6, 0.75), (0.0, 0.08, 0.16, 0.24))
]


@dataclass(frozen=True, eq=False)
class Labelled:
    encoded: Image
    sky: Sky
    sun: Direction
    cloud: Mask

    def accuracy(self, guess: Mask) -> float:
        return float(np.mean((guess == self.cloud)[self.sky.valid]))

    def score(self, thresholds: CloudThresholds = DEFAULT_THRESHOLDS) -> float:
        return self.accuracy(cloud_probability(self.sky, self.sun, thresholds) > 0.5)

    def analysed(self) -> tuple[float, float, float]:
        """Return the share of the sky that `analyse` masks, and its score with and without that."""
        analysis = analyse(replace(self.sky, valid=None))
        kept, found = analysis.sunless.valid, analysis.cloud > 0.5
        assert kept is not None and self.sky.valid is not None
        on_kept = np.mean((found == self.cloud)[kept & self.sky.valid])
        return float(np.mean(~kept[self.sky.valid])), self.accuracy(found), float(on_kept)


def read_labelled(folder: Path) -> list[Labelled]:
    images = []
    for path in sorted((folder / "images").glob("*.png")):
        encoded, labels = read_picture(path), read_picture(folder / "labels" / path.name)[..., 0]
        linear = decode_srgb(encoded)
        sky = Sky(linear, LENS)
        sun = sun_from_glow(*panorama_of(sky))
        images.append(Labelled(encoded, replace(sky, valid=labels > 0), sun, labels == 1))
    return images


def leave_one_out(scores: Floats) -> float:
    """Score each image (row) with the setting (column) that is best on all the others."""
    chosen = np.argmax(scores.sum(axis=0) - scores, axis=1)
    return float(scores[np.arange(len(scores)), chosen].mean())


def main() -> None:
    root = sys.argv[1] if len(sys.argv) > 1 else os.environ.get("SKYDOME_TEST_DATA")
    if not root:
        sys.exit("Give the folder of real data, or set SKYDOME_TEST_DATA.")
    images = read_labelled(Path(root) / "clouds")
    ours = np.array([[image.score(candidate) for candidate in CANDIDATES] for image in images])
    ratios = np.arange(0.6, 0.9, 0.01)
    fixed = np.array(
        [
            [each.accuracy(each.encoded[..., 0] > ratio * each.encoded[..., 2]) for ratio in ratios]
            for each in images
        ]
    )
    print(f"Pixels right, mean of {len(images)} images, each left out of the tuning in turn:")
    print(f"  skydome {leave_one_out(ours):.2%}, a red/blue threshold {leave_one_out(fixed):.2%}")
    print(f"The default thresholds: {np.mean([image.score() for image in images]):.2%}")
    print(f"Best on all: {CANDIDATES[ours.mean(axis=0).argmax()]}")
    analysed = np.array([image.analysed() for image in images])
    for half, rows in (("tuning", analysed[::2]), ("held-out", analysed[1::2])):
        masked, whole, kept = rows.mean(axis=0)
        print(
            f"Through analyse, the obstacles' {half} half: {masked:.1%} masked,"
            f" at most {rows[:, 0].max():.1%}; {whole:.1%} right, and {kept:.1%} where not masked"
        )


if __name__ == "__main__":
    main()
