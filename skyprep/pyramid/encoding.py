"""Turning one sky into its catalogue entry and the compressed chunks of all its levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skyprep.arrays import Image
from skyprep.geometry.projections import Projection, projection_named
from skyprep.geometry.resample import resample, share_covered
from skyprep.pyramid.catalogue import Entry
from skyprep.pyramid.groups import group_of
from skyprep.pyramid.layout import MASKS, SKY, Level, widths_up_to
from skyprep.pyramid.shards import encode_band
from skyprep.sky.analysis import Analysis

# The brightest value goes just under 2¹⁵, which leaves float16's full precision for 29 stops.
_PEAK_EXPONENT = 15
_LOWEST_EXPONENT = -126


@dataclass(frozen=True)
class EncodedSky:
    entry: Entry
    grid: Projection
    chunks: dict[Level, list[bytes]]


def encode_sky(analysis: Analysis, name: str, **origin: Any) -> EncodedSky:
    """Encode every level up to the sky's own width. `origin` goes into its entry."""
    sunless = analysis.sunless
    widths = widths_up_to(sunless.grid.width)
    grids = [projection_named(sunless.grid.name, width) for width in reversed(widths)]
    pixels = resample(sunless.pixels, sunless.grid, grids[0])
    valid = share_covered(sunless.valid, sunless.grid, grids[0])[..., None]
    cloud = resample(analysis.cloud[..., None], analysis.cloud_grid, grids[0])
    exponent = max(int(np.frexp(pixels.max())[1]) - _PEAK_EXPONENT, _LOWEST_EXPONENT)

    chunks: dict[Level, list[bytes]] = {}
    for larger, grid in zip([None, *grids], grids, strict=False):
        if larger:
            pixels, valid, cloud = (resample(part, larger, grid) for part in (pixels, valid, cloud))
        chunks |= _encode_level(grid, pixels, valid, cloud, exponent)
    entry = _entry(analysis, name, native_width=widths[-1], exponent=exponent, **origin)
    return EncodedSky(entry, grids[0], chunks)


def _encode_level(
    grid: Projection, pixels: Image, valid: Image, cloud: Image, exponent: int
) -> dict[Level, list[bytes]]:
    sky, masks = Level(SKY, grid.shape), Level(MASKS, grid.shape)
    chunks: dict[Level, list[bytes]] = {sky: [], masks: []}
    step = sky.chunk_shape[0]
    for top in range(0, grid.shape[0], step):
        rows = slice(top, top + step)
        # abs() clears the sign of -0.0, which the reader's quick cast does not expect.
        chunks[sky] += encode_band(sky, np.abs(pixels[rows]) * np.float32(2.0**-exponent))
        shares = np.concatenate([valid[rows], cloud[rows]], axis=2)
        chunks[masks] += encode_band(masks, np.minimum(shares, 1) * 255 + 0.5)
    return chunks


def _entry(analysis: Analysis, name: str, **storage: Any) -> Entry:
    metadata, labels, sun = analysis.sunless.metadata, analysis.labels, analysis.sun
    time, site = metadata.captured_at, metadata.site
    direction = sun.direction if sun else labels.sun_direction
    return Entry(
        name=name,
        group=group_of(name, time),
        captured_at=time.isoformat() if time else None,
        latitude=site.latitude if site else None,
        longitude=site.longitude if site else None,
        scale=metadata.scale,
        anchor_gain=float(labels.anchor_gain),
        sun_azimuth=float(direction.azimuth),
        sun_elevation=float(direction.elevation),
        sun_irradiance=sun.irradiance if sun else (0.0, 0.0, 0.0),
        sun_source=labels.sun_source,
        sun_visibility=float(labels.sun_visibility),
        sun_clipped=bool(labels.sun_clipped),
        cloud_cover=float(labels.cloud_cover),
        weather=labels.weather,
        obstructed=float(labels.obstructed),
        **storage,
    )
