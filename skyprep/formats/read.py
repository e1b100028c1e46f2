"""Reading a sky from any supported file."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from skyprep.errors import SkyError
from skyprep.formats import exr_layout, fisheye, laval
from skyprep.formats.exr_reading import read_exr_header, read_exr_pixels
from skyprep.formats.header import Header, Stored
from skyprep.formats.holes import black_patches, without
from skyprep.formats.repair import repair
from skyprep.geometry.lens import FisheyeLens
from skyprep.geometry.projections import Dome, LatLong, Projection, projection_named
from skyprep.provenance import Repaired
from skyprep.radiance_map import Sky
from skyprep.support.arrays import Floats, Image

# The resampler's reconstruction looks a few pixels past the horizon.
_ROWS_PAST_HORIZON = 8
_SUN_OVER_MEDIAN = 1000
_SMALL_FILE_BYTES = 1 << 20
_PixelReader = Callable[[Path, range], Stored]


def read_header(path: str | os.PathLike[str], projection: str | None = None) -> Header:
    """Return a file's size, projection and metadata, without reading its pixels.

    `projection` names the mapping of a file that records none, or that of a merged capture's lens.
    Otherwise a 2:1 image is equirectangular (`LatLong`), and any other's projection is None.
    """
    path = Path(path)
    header = _readers(path)[0](path)
    if not header.native:
        header, named = laval.describe(path, header)
        projection = projection or named
    try:
        return replace(header, projection=_projection(header, projection))
    except SkyError as error:
        raise SkyError(f"{path}: {error}") from error


def read_sky(
    path: str | os.PathLike[str], projection: str | None = None, *, ground: bool = True
) -> Sky:
    """Read an EXR or Radiance file. `projection` is as in `read_header`.

    NaN, infinite and negative pixels are repaired, and counted in the provenance under "read".
    Larger patches of them are invalid, and so is sky that is transparent or black.
    Without `ground`, a lat-long's lower half may be left black, which halves time and memory.
    """
    path = Path(path)
    header = read_header(path, projection)
    grid, metadata, (height, width) = header.projection, header.metadata, header.shape
    skip_ground = not ground and isinstance(grid, LatLong)
    rows = min(height, height // 2 + _ROWS_PAST_HORIZON) if skip_ground else height
    read_rows = partial(_readers(path)[1], path)
    stored, valid, matrix, through_half = read_rows(range(rows))
    pixels = _as_image(stored, height, rows)
    del stored
    if rows < height and not header.native and not _shows_a_sun(pixels[:rows]):
        # Only its ground can tell whether the image is upside down.
        pixels[rows:] = read_rows(range(rows, height)).pixels[rows - height :]
        rows = height

    repairs = repair(pixels[:rows], through_half=through_half)
    if repairs.count:
        metadata = metadata.with_record(Repaired(repaired_pixels=repairs.count))
    if repairs.overflowed:
        metadata = replace(metadata, sun_clipped=True)
    valid = without(valid, repairs.lost, header.shape)
    if matrix is not None:
        for row in pixels[:rows]:
            np.maximum(row @ matrix.T, 0, out=row)
    if header.gain != 1:
        pixels[:rows] *= np.float32(header.gain)

    if isinstance(grid, Dome) and not header.native:
        fisheye.fill_rim(pixels, grid)
    if grid is None and projection and isinstance(dome := projection_named(projection, 2), Dome):
        grid = fisheye.lens_in_frame(pixels, dome)
        if grid is None:
            raise SkyError(
                f"{path}: a {width}×{height} image with no image circle cannot be {projection}."
                " Check --from, or crop it to the horizon's square."
            )
    if grid and not header.native:
        valid = without(valid, black_patches(pixels, grid, valid), header.shape)
    return Sky(pixels, grid, metadata, valid)


def repair_notes(sky: Sky) -> tuple[str, ...]:
    """Return what a batch should say about a sky's repaired pixels."""
    count = sky.metadata.record(Repaired).repaired_pixels
    return (f"{count} NaN, infinite or negative pixel(s) repaired.",) if count else ()


def memory_to_read(path: Path) -> int:
    """Return about how many bytes a file's pixels take, and 0 for a small or unreadable file."""
    try:
        if path.stat().st_size < _SMALL_FILE_BYTES:
            return 0
        height, width = read_header(path).shape
    except (SkyError, OSError):
        return 0
    return 12 * height * width


def _readers(path: Path) -> tuple[Callable[[Path], Header], _PixelReader]:
    with path.open("rb") as file:
        start = file.read(4)
    if start == exr_layout.MAGIC:
        return read_exr_header, read_exr_pixels
    if start.startswith(b"#?"):
        from skyprep.formats import radiance  # Numba is slow to import

        return radiance.read_radiance_header, radiance.read_radiance_pixels
    kind = "neither an OpenEXR nor a Radiance HDR image" if start else "empty"
    raise SkyError(f"{path}: the file is {kind}. Give an .exr or .hdr sky.")


def _projection(header: Header, name: str | None) -> Projection | None:
    height, width = header.shape
    recorded = header.projection
    if name is None:
        is_latlong = not header.native and width == 2 * height
        return LatLong(width) if is_latlong else recorded
    if isinstance(recorded, FisheyeLens) and isinstance(dome := projection_named(name, 2), Dome):
        return replace(recorded, curve=fisheye.lens_curve(dome))
    if recorded:
        return recorded
    if name == LatLong.name and width != 2 * height:
        raise SkyError(f"a latlong image is 2:1, but this is {width}×{height}. Check --from.")
    named = projection_named(name, width)
    return named if named.shape == header.shape else None


def _shows_a_sun(pixels: Floats) -> bool:
    median = np.median(pixels[::16, ::16].astype(float))
    return bool(pixels.max() / _SUN_OVER_MEDIAN > median)


def _as_image(stored: Floats, height: int, rows: int) -> Image:
    """Return contiguous float32 of the full height. Untouched rows take no memory."""
    if len(stored) == height and stored.dtype == np.float32 and stored.flags.c_contiguous:
        return stored.view(np.float32)
    pixels = np.zeros((height, *stored.shape[1:]), np.float32)
    pixels[:rows] = stored[:rows]
    return pixels
