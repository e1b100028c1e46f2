"""Cosine-distance masks: the sun's direction, as an image."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from skyprep.arrays import Image
from skyprep.errors import SkyError
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Projection
from skyprep.image import Sky
from skyprep.metadata import Metadata


def cosine_distance_map(projection: Projection, sun: Direction) -> Image:
    """Return the cosine of each pixel's angle to the sun: 1 at the sun, -1 opposite.

    Pixels outside a dome's horizon are 0. This is SkyNet's input (Maquignaz et al., DeepSky).
    """
    cosines = np.empty(projection.shape, np.float32)
    for rows in projection.bands():
        cosines[rows] = projection.directions(rows) @ sun.vector * projection.covered(rows)
    return cosines


def save_cosine_mask(path: Path, projection: Projection, sun: Direction) -> None:
    """Write `cosine_distance_map` to all three channels of an EXR."""
    # Training uses this module without OpenEXR.
    from skyprep.formats.exr import write_exr
    from skyprep.formats.read import read_header

    if path.suffix.lower() != ".exr":
        raise SkyError(f"{path}: a mask holds negative values. Give a name that ends in .exr.")
    if path.exists() and "cosine_mask" not in read_header(path).metadata.provenance:
        raise SkyError(f"{path}: it holds a sky, which the mask would replace. Give a new name.")
    provenance: dict[str, JsonValue] = {"cosine_mask": asdict(sun)}
    cosines = np.broadcast_to(
        cosine_distance_map(projection, sun)[..., None], (*projection.shape, 3)
    )
    write_exr(path, Sky(cosines, projection, Metadata(north_known=True, provenance=provenance)))
