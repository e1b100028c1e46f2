"""The small JSON file beside a generated sky, from which to set up a sun lamp."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from skyprep import SUN_RADIUS_DEG, WHITE_LUMINANCE, Metadata, Sun, luminance
from skyprep.support.atomic import atomic_path

FORMAT, VERSION = "skydome-sun", 1


def sidecar_path(image: Path) -> Path:
    return image.with_suffix(".sun.json")


def write_sidecar(
    image: Path,
    metadata: Metadata,
    exposure: float,
    *,
    disc_drawn: bool,
    frame_crc32c: str | None = None,
) -> None:
    record = {
        "format": FORMAT,
        "version": VERSION,
        "image": image.name,
        "exposure": float(f"{exposure:.4g}"),
        "sun": metadata.sun and _describe(metadata.sun) | {"in_image": disc_drawn},
    }
    _save(image, record | ({"frame_crc32c": frame_crc32c} if frame_crc32c else {}))


def read_sidecar(image: Path) -> dict[str, Any]:
    return json.loads(sidecar_path(image).read_bytes())


def copy_sidecar(source: Path, image: Path) -> None:
    """Give `image` the sidecar of the image `source`."""
    _save(image, read_sidecar(source) | {"image": image.name})


def _save(image: Path, record: dict[str, Any]) -> None:
    with atomic_path(sidecar_path(image)) as partial:
        partial.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def _describe(sun: Sun) -> dict[str, Any]:
    irradiance = np.array(sun.irradiance)
    strength = float(irradiance.max())
    return {
        "azimuth": sun.direction.azimuth,
        "elevation": sun.direction.elevation,
        "vector": sun.direction.vector.tolist(),
        "angular_diameter": 2 * SUN_RADIUS_DEG,
        "irradiance": irradiance.tolist(),
        "colour": (irradiance / strength).tolist() if strength else [1.0, 1.0, 1.0],
        "strength": strength,
        "lux": float(luminance(irradiance)) * WHITE_LUMINANCE,
    }
