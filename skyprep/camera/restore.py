"""Giving a clipped sun its energy back.

What haze takes from the sun, it mostly adds to the sky. So the sky's brightness, which was
measured, tells the aerosol depth, and a clear-sky model then tells the sun's irradiance.
"""

from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from skyprep.arrays import Floats
from skyprep.colour import luminance
from skyprep.geometry.directions import Direction, angle_between
from skyprep.image import Sky
from skyprep.metadata import Sun
from skyprep.sky.clear_sky import daylight
from skyprep.sky.disc import sun_disc
from skyprep.sky.ephemeris import sun_position
from skyprep.sky.reduced import geometry_of, reduced, usable
from skyprep.sky.separation import separate_sun

_AEROSOLS = np.geomspace(0.01, 1.0, 41)
_ROWS = 192
_RING_DEG = (3.0, 6.0)
# How far the bright spot may lie from the ephemeris: with north known, and in elevation alone.
_AGREEMENT_DEG, _LEVEL_AGREEMENT_DEG = 3.0, 12.0
# The most radiance in the ring, per unit of the sun's irradiance, that is not cloud: from lens
# glare, and from haze for each unit of its optical depth along the beam.
_MOST_GLARE, _MOST_HAZE_PHASE = 0.3, 3.0


class _NotRestored(Exception):
    """Why the sun is left as it was captured."""


def restore_clipped_sun(sky: Sky) -> Sky:
    """Return the sky with the missing energy added as a disc, where its sun is clipped and clear.

    The provenance's "restore_sun" says what was added, or why nothing was.
    """
    metadata = sky.metadata
    if not metadata.sun_clipped or metadata.sun_restored_by is not None:
        return sky
    try:
        measured, missing, aerosol = _missing_light(sky)
    except _NotRestored as reason:
        provenance = metadata.provenance | {"restore_sun": {"skipped": str(reason)}}
        return replace(sky, metadata=replace(metadata, provenance=provenance))
    red, green, blue = missing.tolist()
    pixels = sky.pixels.copy()
    sun_disc(sky.grid, Sun(measured.direction, (red, green, blue))).draw(pixels)
    record: JsonValue = {"added_irradiance": [red, green, blue], "aerosol_depth": aerosol}
    metadata = replace(
        metadata,
        sun_restored_by=1 + float(luminance(missing) / luminance(np.array(measured.irradiance))),
        provenance=metadata.provenance | {"restore_sun": record},
    )
    return replace(sky, pixels=pixels, metadata=metadata)


def _missing_light(sky: Sky) -> tuple[Sun, Floats, float]:
    """Return the sun as captured, the RGB irradiance that it lacks, and the aerosol depth."""
    metadata = sky.metadata
    time, site = metadata.captured_at, metadata.site
    if not (time and time.tzinfo and site):
        raise _NotRestored("the time, its zone or the site is unknown")
    if metadata.scale == "relative":
        raise _NotRestored("the scale is unknown")
    separation = separate_sun(sky)
    if separation is None:
        raise _NotRestored("no disc stands out from the sky around it")
    measured, expected = separation.sun, sun_position(time, site)
    if metadata.north_known:
        agrees = expected.angle_to(measured.direction) < _AGREEMENT_DEG
    else:
        agrees = abs(expected.elevation - measured.direction.elevation) < _LEVEL_AGREEMENT_DEG
    if not (agrees and expected.elevation > 0):
        raise _NotRestored("the clipped spot is not where the sun was at that time")
    if sky.valid is not None and not sky.valid[separation.rows, separation.columns].mean() > 0.6:
        raise _NotRestored("an obstacle is in front of the sun")

    diffuse, ring = _measure_sky(sky, measured.direction)
    day = time.timetuple().tm_yday
    model = daylight(expected.elevation, _AEROSOLS, altitude=site.altitude, day_of_year=day)
    skylight = luminance(model.sky)
    rising = slice(int(skylight.argmax()) + 1)  # Past its peak, more haze darkens the sky again.
    aerosol = float(np.interp(diffuse, skylight[rising], _AEROSOLS[rising]))
    beam = np.array([np.interp(aerosol, _AEROSOLS, channel) for channel in model.sun.T])

    slant_depth = aerosol / max(expected.vector[2], 0.05)
    if ring > luminance(beam) * (_MOST_GLARE + _MOST_HAZE_PHASE * slant_depth) + diffuse / np.pi:
        raise _NotRestored("the disc is behind cloud")
    if luminance(beam) <= luminance(np.array(measured.irradiance)):
        raise _NotRestored("the sun already has a clear sky's energy")
    return measured, np.maximum(beam - measured.irradiance, 0), aerosol


def _measure_sky(sky: Sky, sun: Direction) -> tuple[float, float]:
    """Return the irradiance that the sky would give without its clouds, and its aureole's radiance.

    Both are luminances. The cloudless sky is a smooth fit that leaves out whatever departs from it.
    A cloud mask would not do: it takes thick haze for cloud.
    """
    small = reduced(sky, _ROWS)
    geometry, seen = geometry_of(small.grid), usable(small)
    brightness, up = luminance(small.pixels), np.maximum(geometry.directions[..., 2], 0)
    degrees = angle_between(geometry.directions, sun.vector)
    inner = max(_RING_DEG[0], 3 * float(np.degrees(small.grid.pixel_angle)))
    ring = seen & (degrees > inner) & (degrees < inner * _RING_DEG[1] / _RING_DEG[0])
    fitted = seen & (degrees > 2 * inner) & (up > 0.15) & (brightness > 0)
    if not ring.any() or fitted.sum() < 0.1 * geometry.above.sum():
        raise _NotRestored("too little of the sky is in view")

    angle = np.radians(np.maximum(degrees, inner))
    terms = np.stack(
        [np.ones_like(up), np.log(up + 0.15), np.log(angle + 0.05), np.cos(angle) ** 2], axis=-1
    )
    design, logs = terms[fitted], np.log(brightness[fitted])
    kept = np.ones(len(logs), bool)
    for _ in range(8):
        weights = np.linalg.lstsq(design[kept], logs[kept])[0]
        excess = logs - design @ weights
        kept = (excess < 0.15) & (excess > -0.7)  # Clouds are brighter; trees are far darker.
        if not kept.any():
            raise _NotRestored("the sky is too uneven to show its haze")
    cloudless = np.exp(terms @ weights)
    return float(np.vdot(cloudless * up, geometry.solid_angles)), float(np.median(brightness[ring]))
