"""From a bracket's files to a sky: merged, cropped to its image circle, in Rec.709."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timezone
from pathlib import Path

import numpy as np

from skyprep.camera.file import Camera
from skyprep.capture.bracket import Mosaic, merge_mosaics
from skyprep.capture.crop import crop_to_circle, finish_circle
from skyprep.capture.exposure import is_absolute
from skyprep.capture.filter_checks import check_filter
from skyprep.capture.grouping.captures import Capture
from skyprep.capture.mosaic.clipping import repair_highlights
from skyprep.capture.mosaic.demosaic import demosaic, settle_negatives
from skyprep.capture.mosaic.edge import continue_past_edge
from skyprep.capture.placing import capture_site, capture_time, placing
from skyprep.errors import SkyError
from skyprep.formats.exif import Exif, read_exif
from skyprep.formats.raw.decode import read_raw
from skyprep.formats.raw.frame import samples_per_pixel
from skyprep.geometry.lens import FisheyeLens
from skyprep.identity.origin import frame_origin
from skyprep.metadata import Metadata, Scale, Site
from skyprep.provenance import Merged
from skyprep.radiance_map import Sky
from skyprep.sky.masks.image_circle import Circle
from skyprep.support.arrays import Image


def merge_bracket(
    files: Sequence[Path | str],
    *,
    camera: Camera | None = None,
    site: Site | None = None,
    utc_offset: timezone | None = None,
    shutter: Sequence[float] | None = None,
    neighbour: Sequence[Capture] = (),
) -> Sky:
    """Merge one bracket's RAW files, given in the order taken.

    The sky has a level, equidistant 180° lens on the image circle, or no projection where there
    is no circle. `site`, `utc_offset` and `shutter` (seconds per file) replace what the files say.
    A dark sky is checked against `neighbour`, the nearest bracket, for an undeclared filter.
    """
    paths, camera = [Path(file) for file in files], camera or Camera()
    exifs = _headers(paths, shutter)
    mosaic = merge_mosaics(paths, exifs, camera)
    # The shortest frame is the one that places the sun.
    time = capture_time(exifs[mosaic.shortest], camera, utc_offset)
    where, captures = capture_site(exifs, camera, site), list(map(Capture, paths, exifs))
    # Where times are given, the neighbour's tags are not to be believed.
    check_filter(captures, mosaic.level, camera, () if shutter else neighbour, time, where)
    pixels, circle, origin, clipped, continued = _develop(mosaic, camera)

    scale: Scale = "calibrated" if camera.scale else "exif" if is_absolute(exifs) else "relative"
    clip_level = (mosaic.ceiling / mosaic.camera_from_rgb.sum(axis=1)).min() * (camera.scale or 1)
    record = Merged(
        files=[path.name for path in paths],
        reference=paths[mosaic.reference].name,
        camera=exifs[0].camera,
        shutter=[exif.shutter for exif in exifs],
        f_number=[exif.f_number for exif in exifs],
        iso=[exif.iso for exif in exifs],
        exposure_corrections=mosaic.corrections.round(5).tolist(),
        clip_counts=mosaic.clip_counts.tolist(),
        shading_gains=len(mosaic.shading.gains),
        hot_pixels=mosaic.hot_pixels,
        shift=round(mosaic.shift, 2),
        radiometry=camera.radiometry() | ({} if circle else {"vignetting": []}),
        placing=placing(camera, site, utc_offset, exifs[mosaic.shortest]),
        continued_past_edge=continued,
    )
    metadata = Metadata(
        captured_at=time,
        site=where,
        scale=scale,
        sun_clipped=clipped,
        clip_level=float(clip_level) if clipped else None,
        sensor_origin=origin,
        origin=tuple(map(frame_origin, paths, (exif.captured_at for exif in exifs))),
    ).with_record(record)
    if circle is None:
        return Sky(pixels, None, metadata)
    height, width = pixels.shape[:2]
    lens = FisheyeLens(width=width, height=height, centre=circle[:2], radius=circle[2])
    return Sky(pixels, lens, metadata)


def _headers(paths: Sequence[Path], shutter: Sequence[float] | None) -> list[Exif]:
    if not paths:
        raise SkyError("a bracket needs at least one file.")
    exifs = [read_exif(path) for path in paths]
    if shutter is None:
        for path, exif in zip(paths, exifs, strict=True):
            if exif.shutter is None:
                read_raw(path)  # Damage is the likelier cause.
                raise SkyError(
                    f"{path}: no shutter time in its metadata. "
                    "Give the bracket's times with --shutter."
                )
        return exifs
    check_shutter_times(shutter)
    if len(shutter) != len(paths):
        raise SkyError(
            f"{paths[0]}: its bracket has {len(paths)} frames, and --shutter {len(shutter)} times. "
            "Give one time per frame, or move incomplete brackets away."
        )
    return [replace(exif, shutter=time) for exif, time in zip(exifs, shutter, strict=True)]


def check_shutter_times(shutter: Sequence[float]) -> None:
    if not (len(shutter) and all(1e-7 <= time <= 1e5 for time in shutter)):
        raise SkyError("shutter times must lie between 1e-7 and 1e5. Give them in seconds.")


def _develop(
    mosaic: Mosaic, camera: Camera
) -> tuple[Image, Circle | None, tuple[int, int], bool, bool]:
    """Return RGB, its circle, its origin, whether it clipped and whether its edge was continued."""
    samples = samples_per_pixel(mosaic.pattern)
    picture = mosaic.radiance.reshape(len(mosaic.radiance), -1, samples)
    picture, (left, top), circle, reach = crop_to_circle(picture, camera)
    picture = np.ascontiguousarray(picture)
    radiance = picture.reshape(len(picture), -1)
    pattern = np.roll(mosaic.pattern, (-top, -left * samples), axis=(0, 1))

    white = mosaic.camera_from_rgb.sum(axis=1)
    clipped = repair_highlights(radiance, pattern, mosaic.ceiling, white) > 0
    mosaic.shading.undo(picture, pattern, (left, top))
    continued = bool(circle and continue_past_edge(picture, pattern, circle))
    matrix = np.linalg.inv(mosaic.camera_from_rgb) * (camera.scale or 1)
    pixels = demosaic(radiance, pattern, matrix)
    if circle:
        finish_circle(pixels, circle, reach, camera)
    settle_negatives(pixels, float(mosaic.noise * np.abs(matrix).max()))
    return pixels, circle, (left, top), clipped, continued
