"""A day of brackets from a simulated camera, with the truth saved beside them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np

from skyprep.camera.file import Camera, Lens
from skyprep.camera.writing import save_camera
from skyprep.errors import SkyError
from skyprep.formats.exif import read_exif
from skyprep.formats.exr import write_exr
from skyprep.metadata import Site
from skyprep.simulate.clouds import one_layer
from skyprep.simulate.dng import MODEL, write_bracket
from skyprep.simulate.optics import through_lens
from skyprep.simulate.sensor import Sensor, Shot
from skyprep.simulate.sky import Outdoors
from skyprep.sky.ephemeris import sun_track
from skyprep.support.threads import in_threads

TRUTH = "truth"
DEFAULT_BRACKETS, DEFAULT_SIZE = 120, 320
MAX_BRACKETS, SIZES = 1000, range(64, 8193)
PRAGUE = Site(50.08, 14.42, 240.0)
MIDSUMMER = datetime(2026, 6, 21, tzinfo=timezone(timedelta(hours=2)))
# With no filter, only a global shutter's microsecond at f/22 and ISO 25 holds the sun.
FULL_RANGE = tuple(Shot(shutter=2.0**stops, f_number=22, iso=25) for stops in range(-20, 1, 4))
_LOWEST_SUN_DEG = 2.0
_SECONDS_BETWEEN_FRAMES = 0.25


@dataclass(frozen=True, kw_only=True)
class Day:
    """A place, a date and its weather."""

    midnight: datetime = MIDSUMMER
    """When the day starts, with its zone."""
    site: Site = PRAGUE
    seed: int = 0
    cover: float | None = None
    """The share of cloud. None lets it come and go, from clear to overcast."""
    aerosol: float | None = None
    """The optical depth at 500 nm. None lets it wander between 0.04 and 0.2."""

    def times(self, count: int) -> list[datetime]:
        """Return whole seconds spread evenly over the hours of sunshine."""
        minutes = [self.midnight + timedelta(minutes=minute) for minute in range(24 * 60)]
        track = sun_track(minutes, self.site)
        lit = [minute for minute, sun in enumerate(track) if sun.elevation > _LOWEST_SUN_DEG]
        if not lit:
            raise SkyError(f"the sun does not rise on {self.midnight:%Y-%m-%d} at that site.")
        places = (np.arange(count) + 0.5) / count * len(lit)
        return [minutes[lit[int(at)]] + timedelta(seconds=int(at % 1 * 60)) for at in places]

    def scene(self, time: datetime) -> Outdoors:
        seconds = (time - self.midnight).total_seconds()
        phases = np.random.default_rng(self.seed).random(3)
        front, spell, haze = np.sin(2 * np.pi * (seconds / 3600 / np.array([7, 2.6, 11]) + phases))
        cover = float(np.clip(0.38 + 0.45 * front + 0.25 * spell, 0, 1))
        # Haze moves in steps, as each new one costs a solution of the air.
        aerosol = round(0.09 * 2.2 ** (round(4 * haze) / 4), 3)
        (sun,) = sun_track([time], self.site)
        weather = one_layer(
            cover if self.cover is None else self.cover,
            aerosol if self.aerosol is None else self.aerosol,
            self.seed,
        )
        return Outdoors(weather, sun, seconds)


def simulate_day(
    folder: Path | str = "raw",
    *,
    brackets: int = DEFAULT_BRACKETS,
    size: int = DEFAULT_SIZE,
    day: Day | None = None,
    camera: Camera | None = None,
    sensor: Sensor | None = None,
    shots: Sequence[Shot] = FULL_RANGE,
    glare: float = 0.0,
    lossless: bool = False,
    on_bracket: Callable[[], object] = lambda: None,
) -> list[list[Path]]:
    """Write a day of DNG brackets, `size` pixels square, and return each bracket's files.

    The true skies and the true camera file go in `folder`/truth. The default camera is a level,
    equidistant 180° lens with north at the top, which is what merging assumes.
    """
    folder, day, camera = Path(folder), day or Day(), camera or Camera()
    if not (1 <= brackets <= MAX_BRACKETS and size in SIZES):
        raise SkyError(
            f"cannot simulate {brackets} brackets of {size} pixels. Ask for 1 to {MAX_BRACKETS}"
            f" brackets of {SIZES[0]} to {SIZES[-1]} pixels."
        )
    optics = camera.lens or Lens(centre=(size / 2, size / 2), radius=size * 15 / 32, heading=0.0)
    lens = optics.projection((size, size))
    times = day.times(brackets)
    _clear_earlier_run(folder)
    truth_camera = camera.model_copy(update={"lens": optics, "site": day.site})
    save_camera(folder / TRUTH / "camera.toml", truth_camera, ["The simulated camera."])

    def capture(index: int) -> list[Path]:
        outdoors = day.scene(times[index])
        paths = write_bracket(
            folder,
            through_lens(outdoors, lens, camera, glare=glare),
            _bracket(shots, times[index], day.site, camera),
            sensor,
            first=1 + index * len(shots),
            seed=day.seed,
            lossless=lossless,
        )
        truth = outdoors.render(lens)
        asked = outdoors.scene.weather
        weather = {"cloud_cover": asked.cover, "aerosol_depth": asked.haze}
        metadata = replace(
            truth.metadata,
            captured_at=times[index],
            site=day.site,
            provenance={"simulate": {"seed": day.seed, **weather}},
        )
        write_exr(folder / TRUTH / f"{paths[0].stem}.exr", replace(truth, metadata=metadata))
        on_bracket()
        return paths

    return list(in_threads(capture, range(brackets)))


def _bracket(shots: Sequence[Shot], start: datetime, site: Site, camera: Camera) -> list[Shot]:
    time = start - timedelta(seconds=camera.clock.offset_seconds)
    taken = []
    for frame, shot in enumerate(shots, 1):
        transmission = camera.transmission(frame) if camera.filter else shot.transmission
        taken.append(replace(shot, time=time, site=site, transmission=transmission))
        time += timedelta(seconds=shot.shutter + _SECONDS_BETWEEN_FRAMES)
    return taken


def _clear_earlier_run(folder: Path) -> None:
    """Remove what an earlier run wrote, and refuse a folder that holds anything else."""
    if folder.is_file():
        raise SkyError(f"{folder}: this is a file. Give a new or empty folder.")
    earlier = []
    for path in folder.rglob("*"):
        if path.is_dir() or path.name.startswith("."):
            continue
        if path.parent == folder / TRUTH:
            ours = path.match("SKY_?????.exr") or path.name == "camera.toml"
        else:
            named = path.parent == folder and path.match("SKY_?????.dng")
            ours = named and read_exif(path).camera == MODEL
        if not ours:
            raise SkyError(f"{folder}: it already holds {path.name}. Give a new or empty folder.")
        earlier.append(path)
    for path in earlier:
        path.unlink()
