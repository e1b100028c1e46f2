"""The work on each source file of a pyramid. It only reads, so it may run anywhere, and twice."""

import hashlib
from pathlib import Path

from skyprep.batch.jobs import Result
from skyprep.errors import SkyError
from skyprep.formats.read import read_header, read_sky, repair_notes
from skyprep.geometry.projections import PROJECTIONS, Projection
from skyprep.pyramid.layout import SMALLEST_WIDTH
from skyprep.pyramid.sequences import PackedMask


def source_grid(path: Path) -> Projection:
    """Return a file's projection, or say why a pyramid cannot take it."""
    grid = read_header(path).projection
    if grid is None or grid.name not in PROJECTIONS:
        raise SkyError(
            f"{path}: it is in none of the standard projections. Run `skyprep reproject` on it"
            " first, with --from if another program made it."
        )
    if grid.width < SMALLEST_WIDTH:
        raise SkyError(f"{path}: it is under {SMALLEST_WIDTH} pixels wide. Give a larger sky.")
    return grid


def prepare(
    path: Path,
    *,
    name: str,
    source: str,
    fingerprint: str,
    projection: str,
    known_digests: frozenset[str],
    obstacles: PackedMask | None,
) -> Result:
    """Analyse and encode one sky, unless the store holds a file with its name and content."""
    from skyprep.pyramid.encoding import encode_sky  # a build with nothing to do needs no Numba
    from skyprep.sky.analysis import analyse

    grid = source_grid(path)
    if grid.name != projection:
        raise SkyError(
            f"{path}: it is {grid.name}, and the pyramid is {projection}."
            f" Run `skyprep reproject --proj {projection}` on it first."
        )
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if digest in known_digests:
        return Result(skipped=True)
    sky = read_sky(path)
    fixed = obstacles.unpacked() if obstacles else None
    notes = repair_notes(sky)
    analysis = analyse(sky, fixed_obstacles=fixed, in_place=True)
    del sky
    encoded = encode_sky(analysis, name, source=source, fingerprint=fingerprint, digest=digest)
    if encoded.grid != grid:
        notes += (f"stored {encoded.grid.width} wide, the power of two below {grid.width}.",)
    if analysis.ephemeris_disagrees:
        notes += (
            "the sun is not where the ephemeris puts it, so hidden suns of this capture may be"
            " misplaced. Check clock, zone, site and north, and build again.",
        )
    return Result(notes, value=encoded)
