"""`generate`: writing one sky, a batch or a time-lapse."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np

from skymodel.controls import Controls
from skymodel.synthesis.exposure import exposure_for
from skymodel.synthesis.generator import Generator
from skymodel.synthesis.outputs import check_outputs, check_replaceable, output_names
from skymodel.synthesis.sequence import image_stamp, picture_stamp, remove_later_frames
from skymodel.synthesis.sheet import MOST_SKIES, USUAL_SKIES, draw_sheet
from skymodel.synthesis.sidecar import sidecar_path, write_sidecar
from skyprep import SkyError, projection_named, read_sky, reproject, save_png, sun_track, tonemap

MAX_FRAMES = 100_000
_PREVIEW_WIDTH = 1024
_READ_BACK_WIDTH = 4096  # a wider file is too large to hold, so its preview is drawn afresh
_MOST_SECONDS = 2.0  # of weather a frame: half a degree for a cumulus overhead. More would jump.
_MOST_STOPS_UNDER = 3  # a film's previews darken this far, and then its exposure follows the light


def generate(
    path: Path | str | None,
    controls: Controls | None = None,
    *,
    run: Path | str | Generator | None = None,
    projection: str = "latlong",
    size: int = 2048,
    ground: str = "plain",
    sun: bool = True,
    preview: Path | str | None = None,
    sheet: Path | str | None = None,
    count: int | None = None,
    until: datetime | None = None,
    every: float | None = None,
    device: str | None = None,
    progress: Callable[[float], object] | None = None,
) -> list[Path]:
    """Write skies as EXR files, each with a sidecar, and return their paths.

    `count` steps through seeds, and `until` through time, `every` minutes apart. Several skies
    are numbered: sky_0000.exr, sky_0001.exr, and the rest of an earlier, longer sequence is
    removed. `sheet` shows them on one page, or else twelve seeds, and with it `path` may be None.
    `progress(fraction)` may raise to cancel.
    """
    target, controls = projection_named(projection, size), controls or Controls()
    if path is None and (preview or not sheet):
        raise SkyError("name the OUT.exr to write. Only --sheet works without one.")
    frames = _frames(controls, 1 if count is None else count, until, every)
    on_sheet = _on_sheet(frames, count, bool(until)) if sheet else []
    numbers = len(frames) if len(frames) > 1 or until else None
    images = [] if path is None else output_names(path, ".exr", numbers)
    pictures = output_names(preview, ".png", numbers) if preview else []
    pages = output_names(sheet, ".png", None) if sheet else []
    mask = controls.cloud_mask.source if controls.cloud_mask else None
    check_outputs([*images, *map(sidecar_path, images), *pictures, *pages], mask)
    for image in images:
        check_replaceable(image, named_by_user=not numbers)

    generator = run if isinstance(run, Generator) else Generator(run, device)
    film_exposure = _film_exposure(generator, frames) if until else None
    for page in pages:
        save_png(page, draw_sheet(generator, on_sheet, None if images else progress))

    for index, (frame, image) in enumerate(zip(frames, images, strict=False)):
        render = generator.render(frame)

        def advance(share: float, done: int = index) -> None:
            if progress:
                progress((done + share) / len(frames))

        render.write(image, target, ground, sun, advance)
        exposure = exposure_for(render.sunless.overview)
        if film_exposure:
            exposure = max(film_exposure, exposure / 2**_MOST_STOPS_UNDER)
        stamp = image_stamp(image) if numbers else None
        write_sidecar(image, render.metadata, exposure, disc_drawn=sun, frame_crc32c=stamp)
        if pictures:
            grid, large = replace(target, width=min(size, _PREVIEW_WIDTH)), size > _READ_BACK_WIDTH
            small = render.sky(grid, ground, sun) if large else reproject(read_sky(image), grid)
            shown = tonemap(small.pixels, exposure)
            text = picture_stamp(pictures[index], shown) if numbers else None
            save_png(pictures[index], shown, text)
    if numbers and path is not None:
        remove_later_frames(Path(path), Path(preview) if preview else None, numbers, mask)
    return images


def _film_exposure(generator: Generator, frames: list[Controls]) -> float:
    """Meter the frame with the highest sun. A film that runs into the night is refused here."""
    assert frames[0].site
    track = sun_track([frame.at for frame in frames if frame.at], frames[0].site)
    heights = np.array([each.elevation for each in track])
    generator.conditions(frames[np.argmax(heights < generator.lowest_sun)])
    return exposure_for(generator.render(frames[heights.argmax()], draft=True).sunless.overview)


def _on_sheet(frames: list[Controls], count: int | None, film: bool) -> list[Controls]:
    if film:
        spread = np.linspace(0, len(frames) - 1, min(len(frames), USUAL_SKIES))
        return [frames[round(index)] for index in spread]
    if len(frames) > MOST_SKIES:
        raise SkyError(f"a sheet holds up to {MOST_SKIES} skies. Lower --count from {count}.")
    return frames if count else _frames(frames[0], USUAL_SKIES, None, None)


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
    if not until.tzinfo:
        raise SkyError("a time-lapse needs times with their zone, such as 2027-06-21T18:30+02:00.")
    start = start.replace(tzinfo=timezone(start.utcoffset() or timedelta()))  # no summer-time jump
    steps = (until - start).total_seconds() / 60 / every
    if not (0 < every < math.inf and 0 <= steps < MAX_FRAMES):
        raise SkyError(f"--until must come after --at, by fewer than {MAX_FRAMES} times --every.")
    passing = 60 * every if first.wind else min(60 * every, _MOST_SECONDS)
    return [
        replace(first, at=start + timedelta(minutes=n * every), seconds=first.seconds + n * passing)
        for n in range(int(steps + 1e-9) + 1)
    ]
