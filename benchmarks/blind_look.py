"""How often someone who has not seen them tells the engine's skies from photographs.

    python -m benchmarks.blind_look write PANORAMAS FOLDER KEY.csv [--pairs N] [--seed S]
    python -m benchmarks.blind_look score KEY.csv ANSWERS.csv

Give the viewer only the folder. Each line of the answers is like `07.png,photo` or `08.png,render`.
Each photograph is paired with the next seed that shows cloud to the same camera under the same sun.
"""

import argparse
import csv
from collections.abc import Iterator
from itertools import count, islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from benchmarks.views import LENSES_MM, cloudy_view, low_shot, through_jpeg
from benchmarks.views_photographed import LINEAR, panoramas_of
from benchmarks.views_rendered import rendered
from skyprep.preview import Picture, save_png, tonemap
from skyprep.support.arrays import Floats

TARGET = 0.7
_SOURCES = ("photo", "render")
_FIRST_SEED, _SEEDS_A_ROUND = 2_000_000, 1000
_JPEG_QUALITY = 90


class Exhibit(NamedTuple):
    source: str
    lens_mm: int
    sky: str
    picture: Picture


def developed(pixels: Floats) -> Picture:
    """Expose and tone-map each view as a preview is, so that its brightness tells nothing."""
    return through_jpeg(tonemap(pixels), _JPEG_QUALITY)


def undeveloped(pixels: Floats) -> Floats:
    """Undo the shoulder of `tonemap`: a photograph has been through one already."""
    radiance = np.geomspace(1e-3, 8, 400, dtype=np.float32)
    codes, first = np.unique(tonemap(radiance, 1.0), return_index=True)
    return np.interp(pixels, LINEAR[codes], radiance[first]).astype(np.float32)


def pairs(folder: Path, half: str, seed: int) -> Iterator[tuple[Exhibit, Exhibit]]:
    """Yield a photograph and a render, using every panorama once before any is used again."""
    rng, seeds = np.random.default_rng(seed), count(_FIRST_SEED + _SEEDS_A_ROUND * seed)
    panoramas = panoramas_of(half)
    order = rng.permutation(len(panoramas))
    for turn, (place, index) in product(range(len(LENSES_MM)), enumerate(order)):
        photo, lens_mm = panoramas[index].subject(folder), LENSES_MM[(turn + place) % 2]
        if not (taken := low_shot(photo, lens_mm, rng)):
            continue
        camera, pixels = taken
        for ours in (rendered(number, photo.sun) for number in islice(seeds, 20)):
            if (radiance := cloudy_view(ours, camera)) is not None:
                yield (
                    Exhibit("photo", lens_mm, photo.name, developed(undeveloped(pixels))),
                    Exhibit("render", lens_mm, ours.name, developed(radiance)),
                )
                break


def write(arguments: argparse.Namespace) -> None:
    folder, key = arguments.folder, arguments.key
    if folder.resolve() in key.resolve().parents or any(folder.glob("*")):
        raise SystemExit(
            f"{folder}: the viewer must find only new pictures here. Name a new folder."
        )
    chosen = islice(pairs(arguments.panoramas, arguments.half, arguments.seed), arguments.pairs)
    exhibits = [exhibit for pair in chosen for exhibit in pair]
    folder.mkdir(parents=True, exist_ok=True)
    with key.open("w", newline="") as file:
        # Unseeded, so that the order cannot be worked out from this file.
        for number, index in enumerate(np.random.default_rng().permutation(len(exhibits)), 1):
            exhibit = exhibits[index]
            save_png(folder / f"{number:02}.png", exhibit.picture)
            csv.writer(file).writerow([f"{number:02}.png", *exhibit[:3]])
    print(f"{len(exhibits)} pictures in {folder}")


def score(arguments: argparse.Namespace) -> None:
    key, answers = _rows(arguments.key), _rows(arguments.answers)
    if missing := [name for name in key if answers.get(name, [""])[0].lower() not in _SOURCES]:
        raise SystemExit(f"{arguments.answers}: add photo or render for {', '.join(missing)}.")
    right = {name: answers[name][0].lower() == facts[0] for name, facts in key.items()}
    groups = {"renders picked out": "render", "photographs recognised": "photo"}
    for title, fact in (groups | {f"{lens} mm": str(lens) for lens in LENSES_MM}).items():
        print(f"{title}: {_share([right[name] for name in key if fact in key[name][:2]])}")
    print(f"right in all: {_share(list(right.values()))}; chance is 50%, the target {TARGET:.0%}")
    passed = [key[name][2] for name in key if key[name][0] == "render" and not right[name]]
    print("renders that passed:", ", ".join(passed) or "none")


def _rows(path: Path) -> dict[str, list[str]]:
    rows = csv.reader(path.read_text().splitlines())
    return {row[0].strip(): [cell.strip() for cell in row[1:]] for row in rows if len(row) > 1}


def _share(outcomes: list[bool]) -> str:
    if not outcomes:
        return "none shown"
    low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return f"{sum(outcomes)} of {len(outcomes)}, {np.mean(outcomes):.0%} ({low:.0%} to {high:.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    writing, scoring = commands.add_parser("write"), commands.add_parser("score")
    for name in ("panoramas", "folder", "key"):
        writing.add_argument(name, type=Path)
    writing.add_argument("--pairs", type=int, default=20, help="at most two for each panorama")
    writing.add_argument("--seed", type=int, default=0, help="other views and skies")
    writing.add_argument("--half", choices=("judging", "tuning"), default="judging")
    writing.set_defaults(run=write)
    for name in ("key", "answers"):
        scoring.add_argument(name, type=Path)
    scoring.set_defaults(run=score)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
