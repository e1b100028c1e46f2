"""A page of many skies, each as a camera sees it towards the sun and away, and as a dome."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from PIL import Image as pictures
from PIL import ImageDraw, ImageFont

from skymodel.controls import Controls
from skymodel.synthesis.exposure import exposure_for
from skymodel.synthesis.generator import GenerateRecord, Generator
from skymodel.synthesis.render import Render
from skyprep import (
    WHITE_LUMINANCE,
    Direction,
    LatLong,
    Metadata,
    Picture,
    Sky,
    Stereographic,
    add_sun,
    contact_sheet,
    luminance,
    reproject,
    tonemap,
)
from skyprep.support.arrays import Floats, Image
from skyprep.support.lookup import bilinear
from skyprep.support.threads import in_threads

USUAL_SKIES, MOST_SKIES = 12, 120
_COLUMNS, _GAP = 3, 2
_WIDTH, _HEIGHT, _CAPTION = 264, 176, 40
_PIXEL = 36 / 24 / _WIDTH  # on the image plane of a 24 mm lens on a 36 mm frame
_PITCH_DEG = 21  # leaves a strip of ground
_TURNS_DEG = 20, 160  # from the sun's azimuth
_SUN_PIXELS = 1.5
_PANORAMA, _DOME = LatLong(256), Stereographic(128)


def draw_sheet(
    generator: Generator, skies: Sequence[Controls], progress: Callable[[float], object] | None
) -> Picture:
    """Return drafts of these skies, each with its own exposure and a caption."""
    cells = []
    for controls in skies:
        cells.append(_cell(generator.render(controls, draft=True)))
        if progress:
            progress(len(cells) / len(skies))
    return contact_sheet(cells, _COLUMNS, gap=6 * _GAP)


def _cell(render: Render) -> Picture:
    panorama, sun = render.sky(_PANORAMA, sun=False), render.metadata.sun
    dome = reproject(panorama, _DOME)
    gain, azimuth = exposure_for(dome.pixels), sun.direction.azimuth if sun else 0
    headings = [Direction(azimuth + turn, _PITCH_DEG) for turn in _TURNS_DEG]
    views = in_threads(lambda heading: _view(render, panorama, heading), headings)
    # As a photographer would, go halfway from the whole sky's exposure to each view's own.
    parts = [tonemap(view, np.sqrt(gain * exposure_for(view))) for view in views]
    parts.append(tonemap((add_sun(dome, sun) if sun else dome).pixels, gain))

    cell = pictures.new("RGB", (2 * (_WIDTH + _GAP) + _DOME.width, _HEIGHT + _CAPTION))
    for index, part in enumerate(parts):
        corner = index * (_WIDTH + _GAP), (_HEIGHT - len(part)) // 2
        cell.paste(pictures.fromarray(part), corner)
    title, details = _caption(render.metadata)
    pen = ImageDraw.Draw(cell)
    pen.text((4, _HEIGHT + 3), title, "white", ImageFont.load_default(15))
    pen.text((4, _HEIGHT + 22), details, "silver", ImageFont.load_default(13))
    return np.asarray(cell)


def _view(render: Render, panorama: Sky, heading: Direction) -> Image:
    """Return a level camera's picture. Its ground is looked up in the sunless `panorama`."""
    rays = _camera_rays(heading)
    places = np.stack(panorama.grid.to_pixels(rays), -1) - 0.5
    places[:, 1] = np.maximum(places[:, 1], len(panorama.pixels) // 2)
    pixels, above = bilinear(panorama.pixels, places), rays[:, 2] > 0
    pixels[above] = render.sunless.radiance(rays[above], _PIXEL)
    if sun := render.metadata.sun:
        radius = _SUN_PIXELS * _PIXEL
        in_disc = above & (rays @ sun.direction.vector > np.cos(radius))
        pixels[in_disc] += np.divide(sun.irradiance, np.pi * radius**2)
    return pixels.reshape(_HEIGHT, _WIDTH, 3)


def _camera_rays(heading: Direction) -> Floats:
    ahead, right = heading.vector, Direction(heading.azimuth + 90, 0).vector
    y, x = np.indices((_HEIGHT, _WIDTH)).reshape(2, -1, 1) + 0.5
    rays = ahead + _PIXEL * ((x - _WIDTH / 2) * right + (y - _HEIGHT / 2) * np.cross(ahead, right))
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _caption(metadata: Metadata) -> tuple[str, str]:
    record = cast(GenerateRecord, metadata.provenance["generate"])
    title, details = [f"Seed {record['seed']}"], []
    if metadata.captured_at:
        title.append(f"{metadata.captured_at:%H:%M}")
    if record["cloud_cover"] != 0:
        title.append(", ".join(str(kind) for kind, own in record.get("clouds", ()) if own != 0))
    if record["cloud_cover"] is not None:
        details.append(f"cover {record['cloud_cover']:.2f}")
    if (haze := record.get("haze")) is not None:
        details.append(f"haze {haze:.2f}")
    if sun := metadata.sun:
        details.append(f"sun {sun.direction.azimuth:.0f}°, {sun.direction.elevation:.0f}°")
        lux = float(f"{WHITE_LUMINANCE * luminance(np.array(sun.irradiance)):.2g}")
        if metadata.scale != "relative":
            details.append(f"beam {lux:,.0f} lx" if lux >= 1 else "no direct sun")
    return "    ".join(title), "    ".join(details)
