"""Light a Mitsuba 3 scene with a generated sky: `mi.load_dict(scene | emitters("sky.exr"))`.

East is +x, up +y and north −z. If the sky was made with --no-sun, a lamp is added in its place.
"""

import json
from pathlib import Path
from typing import Any

import mitsuba as mi
import numpy as np

from skyprep import LatLong, SkyError, read_sky
from skyprep.support.arrays import Image


def emitters(path: Path | str) -> dict[str, Any]:
    """Return a scene's entries for the sky and any sun lamp."""
    sky, sidecar = read_sky(path), Path(path).with_suffix(".sun.json")
    if not isinstance(sky.projection, LatLong):
        raise SkyError(f"{path}: not a lat-long. Generate one with --proj latlong.")
    lights = {"sky": {"type": "envmap", "bitmap": mi.Bitmap(_from_pole_to_pole(sky.pixels))}}
    sun = json.loads(sidecar.read_bytes())["sun"] if sidecar.exists() else None
    if sun and not sun["in_image"]:
        east, north, up = sun["vector"]
        lights["sun"] = {
            "type": "directional",
            "direction": [-east, -up, north],
            "irradiance": {"type": "rgb", "value": sun["irradiance"]},
        }
    return lights


def _from_pole_to_pole(pixels: Image) -> Image:
    """Return a row for each edge between rows, which keeps every pixel's energy and place.

    Mitsuba puts its first and last rows on the poles, half a pixel from where a lat-long has them.
    That leaves the rows near a pole too little solid angle, and a sun in them too little light.
    """
    # The next row of edges already carries all of the first row's light, so the pole takes no sun.
    near = len(pixels) // 180 + 2
    zenith, nadir = pixels[:near].min(0, keepdims=True), pixels[-near:].min(0, keepdims=True)
    return np.concatenate([zenith, (pixels[:-1] + pixels[1:]) / 2, nadir])
