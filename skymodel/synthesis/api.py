"""`generate`: writing one sky, a batch or a time-lapse."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

from skymodel.synthesis.controls import Controls
from skymodel.synthesis.generator import Generator
from skymodel.synthesis.sidecar import write_sidecar
from skyprep.errors import SkyError
from skyprep.geometry.projections import projection_named
from skyprep.preview import auto_exposure, save_png, tonemap

MAX_FRAMES = 100_000
_PREVIEW_WIDTH = 1024
_WIND_KM_PER_MINUTE = 0.45
_MOST_DRIFT_KM = 0.015  # per frame: about half a degree overhead. Faster clouds would jump.


def generate(
    path: Path | str,
    controls: Controls | None = None,
    *,
    run: Path | str | Generator | None = None,
    projection: str = "latlong",
    size: int = 2048,
    ground: str = "plain",
    sun: bool = True,
    preview: Path | str | None = None,
    count: int = 1,
    until: datetime | None = None,
    every: float | None = None,
    device: str | None = None,
    progress: Callable[[float], object] | None = None,
) -> list[Path]:
    """Write skies as EXR files, each with a sidecar, and return their paths.

    `count` steps through seeds, and `until` through time, `every` minutes apart. Several skies
    are numbered: sky_0000.exr, sky_0001.exr. `progress(fraction)` may raise to cancel.
    """
    path, target = Path(path), projection_named(projection, size)
    for name, suffix in ((path, ".exr"), (preview, ".png")):
        if name and Path(name).suffix.lower() != suffix:
            raise SkyError(f"{name}: the name must end in {suffix}.")
    frames = _frames(controls or Controls(), count, until, every)
    generator = run if isinstance(run, Generator) else Generator(run, device)
    for frame in frames:  # a time-lapse that runs into the night fails before it writes anything
        generator.conditions(frame)

    def numbered(name: Path | str, index: int) -> Path:
        name = Path(name)
        return name.with_stem(f"{name.stem}_{index:04d}") if count > 1 or until else name

    for index, frame in enumerate(frames):
        render = generator.render(frame)

        def advance(share: float, done: int = index) -> None:
            if progress:
                progress((done + share) / len(frames))

        render.write(numbered(path, index), target, ground, sun, advance)
        write_sidecar(numbered(path, index), render.base.metadata, disc_drawn=sun)
        if preview:
            small = render.sky(replace(target, width=min(size, _PREVIEW_WIDTH)), ground, sun)
            picture = tonemap(small.pixels, auto_exposure(render.base.pixels))
            save_png(numbered(preview, index), picture)
    return [numbered(path, index) for index in range(len(frames))]


def _frames(
    first: Controls, count: int, until: datetime | None, every: float | None
) -> list[Controls]:
    if until is None and every is None:
        if not 1 <= count <= MAX_FRAMES:
            raise SkyError(f"--count must be from 1 to {MAX_FRAMES}, not {count}.")
        return [replace(first, seed=first.seed + index) for index in range(count)]
    start = first.at
    if not (start and until and every and count == 1):
        raise SkyError("a time-lapse takes --at, --site, --until and --every, and no --count.")
    if not (start.tzinfo and until.tzinfo):
        raise SkyError("a time-lapse needs times with their zone, such as 2027-06-21T18:30+02:00.")
    start = start.astimezone(timezone(start.utcoffset() or timedelta()))  # no summer-time jumps
    steps = (until - start).total_seconds() / 60 / every
    if not (0 < every < math.inf and 0 <= steps < MAX_FRAMES):
        raise SkyError(f"--until must come after --at, by fewer than {MAX_FRAMES} times --every.")
    drift = min(every * _WIND_KM_PER_MINUTE, _MOST_DRIFT_KM)
    return [
        replace(first, at=start + timedelta(minutes=n * every), drift_km=first.drift_km + n * drift)
        for n in range(int(steps + 1e-9) + 1)
    ]
