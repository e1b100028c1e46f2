"""View KID: how far grey close-ups of the engine's clouds are from those of photographs.

    python -m benchmarks.view_kid PANORAMAS CACHE [--views N] [--kind KIND] [--sheet OUT.png]
    python -m benchmarks.view_kid PANORAMAS CACHE --judge

Without --judge, only the tuning half of the panoramas is read. KID counts views of one sky as
independent, so it rises as the skies get fewer: the engine shows about as many as a half has.
The figure "between sites" leaves out pairs from one site, and is 0 on average for equal sources.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import count, cycle
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks import views, views_photographed
from benchmarks.views import KID_PIXELS, Subject, kid_views, through_jpeg
from benchmarks.views_photographed import Panorama, panoramas_of
from benchmarks.views_rendered import from_file, rendered
from skymodel.evaluation.distances import kid
from skymodel.evaluation.features import FeatureNetwork
from skyprep.errors import SkyError
from skyprep.geometry.directions import Direction
from skyprep.preview import Picture, contact_sheet, save_png
from skyprep.support.arrays import Floats
from skyprep.support.atomic import atomic_path

VIEWS = 240
TARGET = 1.5
_SKIES = 16
_PHOTO_TRIES = 36
_CLOUDY_SHARE = 0.75  # of the engine's views, roughly
_JUDGING_SEED = 1_000_000
_SPLITS = 200
# Coarse, so that a camera's grain is not judged. Adding grain of 1.5 levels to views of an enlarged
# sky took their score against the tuning half from 71 to 42 at quality 90, and from 41 to 39 here.
_JPEG_QUALITY = 50


class Views(NamedTuple):
    pictures: Picture
    features: Floats
    sites: NDArray[np.str_]


class Eye(NamedTuple):
    """What both sides are seen through: one JPEG, and then the network."""

    quality: int
    network: FeatureNetwork

    def look(self, found: Sequence[tuple[Picture, str]]) -> Views:
        pictures = np.array([through_jpeg(picture, self.quality) for picture, _ in found])
        sites = np.array([site for _, site in found])
        return Views(pictures[..., 0], self.network(pictures), sites)


def photographed(half: str, folder: Path, cache: Path, eye: Eye) -> Views:
    """Return a half's views. The cache follows the code that takes them."""
    code = b"".join(Path(str(part.__file__)).read_bytes() for part in (views, views_photographed))
    path = (
        cache / f"{half}-{eye.quality}-{VIEWS}-{_PHOTO_TRIES}-{sha256(code).hexdigest()[:12]}.npz"
    )
    if not path.exists():
        found = [pair for panorama in panoramas_of(half) for pair in _photos(panorama, folder)]
        kept = np.sort(np.random.default_rng(0).permutation(len(found))[:VIEWS])
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez(file, *eye.look([found[index] for index in kept]))
    with np.load(path) as stored:
        return Views(*stored.values())


def _photos(panorama: Panorama, folder: Path) -> Iterator[tuple[Picture, str]]:
    rng = np.random.default_rng(crc32(panorama.name.encode()))
    for picture in kid_views(panorama.subject(folder), _PHOTO_TRIES, rng):
        yield picture, panorama.site


def generated(subjects: Iterable[Subject], number: int, eye: Eye) -> Views:
    """Look equally often at each sky in turn, until enough views hold cloud."""
    found: list[tuple[Picture, str]] = []
    tries = max(1, round(number / _SKIES / _CLOUDY_SHARE))
    for index, subject in zip(range(8 * _SKIES), subjects, strict=False):
        pictures = kid_views(subject, tries, np.random.default_rng(index))
        found += [(picture, subject.name) for picture in pictures]
        if len(found) >= number:
            break
    if len({site for _, site in found}) < 2:
        raise SkyError("fewer than two skies hold cloud with any contrast. Give other skies.")
    return eye.look(found[:number])


def engine_skies(first_seed: int, kind: str | None) -> Iterator[Subject]:
    """Yield consecutive seeds, under the suns of the tuning half."""
    for seed, panorama in zip(count(first_seed), cycle(panoramas_of("tuning"))):
        yield rendered(seed, Direction(137.5 * seed % 360, panorama.sun.elevation), kind)


def distances(first: Views, second: Views) -> tuple[float, float]:
    """Return view KID, and KID between sites."""
    return (
        kid(first.features, second.features),
        kid(first.features, second.features, (first.sites, second.sites)),
    )


def over_splits(halves: Sequence[Views]) -> Floats:
    """Return view KID for random halvings of the sites.

    These are not balanced by kind, as the two halves are and as a run of seeds is not. So a
    perfect engine would score as they do.
    """
    photos = Views(*map(np.concatenate, zip(*halves, strict=True)))
    rng, scores = np.random.default_rng(0), []
    for _ in range(_SPLITS):
        first = np.isin(photos.sites, rng.permutation(np.unique(photos.sites))[::2])
        scores.append(kid(photos.features[first], photos.features[~first]))
    return np.array(scores)


def strangeness(ours: Views, photos: Views) -> tuple[Floats, NDArray[np.intp]]:
    """Return each view's cosine distance to its nearest photograph, and which that is."""
    first, second = (
        side.features / np.linalg.norm(side.features, axis=1, keepdims=True)
        for side in (ours, photos)
    )
    apart = np.where(ours.sites[:, None] == photos.sites, np.inf, 1 - first @ second.T)
    return apart.min(axis=1), apart.argmin(axis=1)


def sheet(ours: Views, photos: Views, each: int = 12) -> Picture:
    """Show our most and then least photograph-like views, each left of its nearest photograph."""
    apart, nearest = strangeness(ours, photos)
    order, tiles = np.argsort(apart), []
    for index in [*order[:each], *order[each:][-each:]]:
        tiles.append(_captioned(ours.pictures[index], f"{apart[index]:.2f} {ours.sites[index]}"))
        tiles.append(_captioned(photos.pictures[nearest[index]], "photograph"))
    return contact_sheet(tiles, 8)


def _captioned(picture: Picture, text: str) -> Picture:
    tile = np.repeat(np.pad(picture, ((0, 16), (0, 0)))[..., None], 3, axis=-1)
    cv2.putText(tile, text, (2, KID_PIXELS + 12), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 0))
    return tile


def report(ours: Views, halves: dict[str, Views], by_sky: bool) -> None:
    tuning = halves["tuning"]
    print(f"{len(ours.sites)} views of {len(set(ours.sites))} skies")
    if by_sky:
        apart = strangeness(ours, tuning)[0]
        usual = strangeness(tuning, tuning)[0].mean()
        print(f"distance to the nearest photograph (from another site's: {usual:.3f})")
        for site in sorted(set(ours.sites), key=lambda site: apart[ours.sites == site].mean()):
            own = apart[ours.sites == site]
            print(f"  {own.mean():.3f}  {len(own):3} views  {site}")
    for name, photos in halves.items():
        score, between = distances(ours, photos)
        print(f"against the {name} half: view KID {score:.1f} (between sites {between:.1f})")
    if "judging" in halves:
        real, between = distances(tuning, halves["judging"])
        low, median, high = np.percentile(over_splits(list(halves.values())), [5, 50, 95])
        print(f"one half against the other: view KID {real:.1f} (between sites {between:.1f})")
        print(f"over {_SPLITS} random splits: median {median:.1f}, 90% in {low:.1f} to {high:.1f}")
        score = distances(ours, halves["judging"])[0]
        verdict = "met" if score / real <= TARGET else "MISSED"
        print(f"{score / real:.2f}× photographs (target {TARGET}×, {verdict})", end="; ")
        print(f"{score / median:.2f}× the median split")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panoramas", type=Path)
    parser.add_argument("cache", type=Path, help="a folder for the photographs' features")
    parser.add_argument("--views", type=int, default=VIEWS)
    parser.add_argument("--kind", help="one kind of cloud, in place of each seed's own weather")
    parser.add_argument("--seed", type=int, help="the first seed; judging has seeds of its own")
    parser.add_argument("--files", type=Path, nargs="+", help="4K lat-longs to score instead")
    parser.add_argument("--sheet", type=Path, help="our best and worst, beside tuning photographs")
    parser.add_argument("--quality", type=int, default=_JPEG_QUALITY, help="of the JPEG")
    parser.add_argument("--judge", action="store_true", help="score against both halves")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    eye = Eye(arguments.quality, FeatureNetwork())
    halves = {
        half: photographed(half, arguments.panoramas, arguments.cache, eye)
        for half in (("tuning", "judging") if arguments.judge else ("tuning",))
    }
    seed = _JUDGING_SEED * arguments.judge if arguments.seed is None else arguments.seed
    files = arguments.files
    skies = map(from_file, files) if files else engine_skies(seed, arguments.kind)
    ours = generated(skies, arguments.views, eye)
    report(ours, halves, by_sky=not arguments.judge)
    if arguments.sheet:
        save_png(arguments.sheet, sheet(ours, halves["tuning"]))


if __name__ == "__main__":
    main()
