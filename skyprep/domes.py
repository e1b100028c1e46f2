"""The reproject step: files of any supported kind in, skies in one standard projection out."""

import math
import os
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from skyprep.atomic import check_writable
from skyprep.batch.jobs import Job, Result, fingerprint
from skyprep.batch.report import Report
from skyprep.batch.runner import run_batch
from skyprep.camera.file import Camera, load_camera
from skyprep.errors import SkyError
from skyprep.formats import laval
from skyprep.formats.exr import write_exr
from skyprep.formats.find import find_skies
from skyprep.formats.read import memory_to_read, read_header, read_sky, repair_notes
from skyprep.geometry.projections import MAX_WIDTH, LatLong, Projection, Radial, projection_named
from skyprep.image import Sky
from skyprep.metadata import Metadata, may_be_one_capture

_WORKING_COPIES = 2


@dataclass(frozen=True)
class _Settings:
    projection: str
    size: int | None
    source_projection: str | None
    camera: Camera
    rotate: float
    restore_sun: bool


def reproject_files(
    source: str | os.PathLike[str] = "hdr",
    destination: str | os.PathLike[str] = "domes",
    *,
    projection: str,
    size: int | None = None,
    source_projection: str | None = None,
    camera: str | os.PathLike[str] | None = None,
    rotate: float = 0.0,
    restore_sun: bool = True,
    scheduler: str | None = None,
) -> Report:
    """Reproject a file, or every sky under a folder, into an EXR file or a folder of them.

    `size` is the width, by default `default_width` of each source. `source_projection` is for
    files that record none. `camera` defaults to ./camera.toml, where that exists.
    """
    source, destination = Path(source), Path(destination)
    projection_named(projection, 4 if size is None else size)
    if not math.isfinite(rotate):
        raise SkyError(f"cannot rotate by {rotate}. Give --rotate in degrees.")
    loaded = load_camera(Path(camera) if camera else None)
    settings = _Settings(projection, size, source_projection, loaded, rotate % 360, restore_sun)
    unreadable: list[str] = []
    skies = find_skies(source, exclude=[destination], failures=unreadable)
    named_output = _check_destination(source, destination, skies)
    check_writable(destination.parent if named_output else destination)

    masks = [loaded.obstacle_mask] if loaded.obstacle_mask else []

    def job(name: str, path: Path) -> Job:
        output = (destination if named_output else destination / f"{name}.exr").absolute()
        mark = fingerprint([path, laval.sidecar(path), *masks], settings)
        work = partial(_reproject_file, path.absolute(), output, settings, mark, named_output)
        return Job(name, work, output, mark, _WORKING_COPIES * memory_to_read(path))

    jobs = (job(name, path) for name, path in skies.items())
    report = run_batch(jobs, title="Reprojecting", total=len(skies), scheduler=scheduler)
    report.failures += unreadable
    return report


def default_width(source: Projection, projection: str) -> int:
    """Return the power of two nearest to the source's own pixels from horizon to horizon."""
    across = 2 * source.circle[2] if isinstance(source, Radial) else source.width / 2
    width = 2 * across if projection == LatLong.name else across
    return min(max(2 ** round(math.log2(width)), 4), MAX_WIDTH)


def _check_destination(source: Path, destination: Path, skies: dict[str, Path]) -> bool:
    """Refuse a destination that cannot work, and return whether it is a single file."""
    if destination.exists() and destination.samefile(source):
        raise SkyError(f"{destination}: it is also the input. Write somewhere else.")
    if destination.is_dir():
        _check_inputs_survive(source, destination, skies)
        return False
    if destination.suffix.lower() == ".exr":
        if len(skies) > 1:
            raise SkyError(f"{destination}: {len(skies)} skies cannot go in it. Name a folder.")
        return True
    if destination.exists() or destination.suffix.lower() in (".hdr", ".png", ".jpg", ".tif"):
        raise SkyError(
            f"{destination}: it is neither a folder nor an .exr file. Name one of those."
        )
    return False


def _check_inputs_survive(source: Path, destination: Path, skies: dict[str, Path]) -> None:
    """In a folder above the source, one sky's output may be another's input."""
    above = destination.resolve()
    if source.resolve().is_relative_to(above):
        inputs = {path.resolve() for path in skies.values()}
        for output in (above / f"{name}.exr" for name in skies):
            if output in inputs:
                raise SkyError(f"{output}: it is also an input. Write somewhere else.")


def _reproject_file(
    path: Path, output: Path, settings: _Settings, mark: str, named_output: bool
) -> Result:
    if output.exists() and output.samefile(path):
        raise SkyError(f"{output}: it is also the input. Write somewhere else.")
    sky = read_sky(path, settings.source_projection, ground=settings.projection == LatLong.name)
    if not named_output:
        _check_replaceable(output, sky.metadata.captured_at)
    try:
        dome = _to_dome(sky, settings)
    except SkyError as error:
        raise SkyError(f"{path}: {error}") from error
    time = sky.metadata.captured_at.isoformat() if sky.metadata.captured_at else None
    step: JsonValue = {"source": path.name, "source_time": time, "rotate": settings.rotate}
    provenance = dome.metadata.provenance | {"reproject": step}
    metadata = replace(dome.metadata, fingerprint=mark, provenance=provenance)
    write_exr(output, replace(dome, metadata=metadata))
    return Result(repair_notes(sky) + _sun_notes(metadata))


def _to_dome(sky: Sky, settings: _Settings) -> Sky:
    from skyprep.camera.apply import capture_projection, to_dome  # not needed to skip a file

    camera = settings.camera
    grid = capture_projection(sky.projection, sky.pixels.shape, sky.metadata, camera)
    if grid is None and "merge" in sky.metadata.provenance:
        raise SkyError(
            "merging found no image circle in it. Run `skyprep calibrate`, or set [lens] in"
            " camera.toml. A square frame can take --from."
        )
    if grid is None:
        raise SkyError(
            "its projection cannot be told from the file."
            " Name it with --from, such as --from skyangular."
        )
    width = settings.size or default_width(grid, settings.projection)
    target = projection_named(settings.projection, width)
    return to_dome(sky, target, camera, rotate=settings.rotate, restore_sun=settings.restore_sun)


def _sun_notes(metadata: Metadata) -> tuple[str, ...]:
    if metadata.sun_restored_by:
        return ("the clipped sun was restored from a clear-sky model.",)
    if not metadata.sun_clipped:
        return ()
    step = metadata.provenance.get("restore_sun")
    reason = step.get("skipped") if isinstance(step, dict) else None
    return (f"the sun is left clipped: {reason}." if reason else "the sun is left clipped.",)


def _check_replaceable(output: Path, source_time: datetime | None) -> None:
    """Refuse to write over a whole image, unless this step made it from the same capture."""
    try:
        step = read_header(output).metadata.provenance.get("reproject")
    except (SkyError, FileNotFoundError):
        return
    if not isinstance(step, dict):
        raise SkyError(
            f"{output}: reproject did not write this file, so it stays. Use another folder."
        )
    earlier = step.get("source_time")
    if isinstance(earlier, str) and not may_be_one_capture(
        datetime.fromisoformat(earlier), source_time
    ):
        raise SkyError(
            f"{output}: it holds another capture, of {earlier[:10]}, so it stays."
            " Use a folder for each day, or delete it."
        )
