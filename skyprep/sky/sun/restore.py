"""Giving a clipped sun its energy back.

What haze takes from the sun, it mostly adds to the sky. So the sky's brightness and colour, which
were measured, tell the aerosol depth, and a clear-sky model then tells the sun's irradiance.
"""

from dataclasses import replace

import numpy as np

from skyprep.colour import luminance
from skyprep.geometry.directions import Direction, angle_between
from skyprep.metadata import Sun
from skyprep.provenance import SunRestored
from skyprep.radiance_map import Sky
from skyprep.sky.clear_sky import TYPICAL_AEROSOL, daylight
from skyprep.sky.disc import sun_disc
from skyprep.sky.ephemeris import AGREEMENT_DEG, sun_position
from skyprep.sky.reduced import geometry_of, reduced, usable
from skyprep.sky.sun.separation import separate_sun
from skyprep.sky.sun.veil import may_be_veiled
from skyprep.sky.window import whole_cone
from skyprep.support.arrays import Floats

_AEROSOLS = np.geomspace(0.01, 1.0, 41)
# Standard deviations of logarithms: the sky's brightness per air mass, its red over blue, and haze.
_BRIGHTNESS_SPREAD, _COLOUR_SPREAD, _AEROSOL_SPREAD = 0.08, 0.2, 1.6
_WORST_MISFIT = 25.0  # five standard deviations
# Past this depth of haze along the beam the sky hardly brightens further, and the fit misses by
# over 15% in simulated skies, as it does under a lower sun.
_THICKEST_HAZE, _LOWEST_SUN_DEG = 1.7, 8.0
_CLOUD_EXCESS, _TREE_EXCESS = 0.15, -0.7  # ln luminance over the clear sky's, past which they begin
_ROWS = 192
_RING_DEG = (3.0, 6.0)
_LEAST_CONTRAST = 2.0
# How far the bright spot's elevation may lie from the ephemeris's, where north is unknown.
_LEVEL_AGREEMENT_DEG = 12.0
# The most radiance in the ring, per unit of the sun's irradiance, that is not cloud: from lens
# glare, and from pure dust, by Mie theory, for each unit of its optical depth along the beam.
_MOST_GLARE, _MOST_HAZE_PHASE = 0.3, 5.0


class _NotRestored(Exception):
    """Why the sun is left as it was captured."""


def restore_clipped_sun(sky: Sky) -> Sky:
    """Return the sky with the missing energy added as a disc, where its sun is clipped and clear.

    Its `SunRestored` record says what was added, or why nothing was. That verdict stands in
    every later copy, which shows less of any cloud.
    """
    metadata = sky.metadata
    if not metadata.sun_clipped or metadata.sun_restored_by or metadata.went_through(SunRestored):
        return sky
    try:
        measured, missing, aerosol = _missing_light(sky)
    except _NotRestored as reason:
        return replace(sky, metadata=metadata.with_record(SunRestored(skipped=str(reason))))
    red, green, blue = missing.tolist()
    pixels = sky.pixels.copy()
    sun_disc(sky.grid, Sun(measured.direction, (red, green, blue))).draw(pixels)
    record = SunRestored(added_irradiance=[red, green, blue], aerosol_depth=aerosol)
    factor = 1 + float(luminance(missing) / luminance(np.array(measured.irradiance)))
    metadata = replace(metadata, sun_restored_by=factor).with_record(record)
    return replace(sky, pixels=pixels, metadata=metadata)


def _missing_light(sky: Sky) -> tuple[Sun, Floats, float]:
    """Return the sun as captured, the RGB irradiance that it lacks, and the aerosol depth."""
    metadata = sky.metadata
    time, site = metadata.captured_at, metadata.site
    if metadata.scale not in ("calibrated", "exif"):
        # Fits to the shape and colour of real clear skies miss their suns by up to three times.
        raise _NotRestored("the scale is unknown, and only a measured sky tells its sun's strength")
    if not (time and time.tzinfo and site):
        raise _NotRestored("the time, its zone or the site is unknown")
    if findings := metadata.findings:
        if findings.defect:
            raise _NotRestored(f"the sky has a defect ({findings.defect})")
        if findings.sun_state == "obstructed":
            raise _NotRestored("an obstacle is in front of the sun")
    small = reduced(sky, _ROWS)
    separation = separate_sun(sky)
    measured = separation.sun if separation else _faint_plateau(sky, small)
    expected = sun_position(time, site)
    if metadata.north_known:
        agrees = expected.angle_to(measured.direction) < AGREEMENT_DEG
    else:
        agrees = abs(expected.elevation - measured.direction.elevation) < _LEVEL_AGREEMENT_DEG
    if not agrees:
        raise _NotRestored("the clipped spot is not where the sun was at that time")

    if expected.elevation < _LOWEST_SUN_DEG:
        raise _NotRestored("it is too low for the sky to tell its strength")

    diffuse, ring = _measure_sky(small, measured.direction)
    day = time.timetuple().tm_yday
    model = daylight(expected.elevation, _AEROSOLS, altitude=site.altitude, day_of_year=day)
    air_mass = 1 / expected.vector[2]
    aerosol = _likeliest_aerosol(diffuse, model.sky, air_mass)
    if aerosol * air_mass > _THICKEST_HAZE:
        raise _NotRestored("the haze is too thick to measure")
    beam = np.array([np.interp(aerosol, _AEROSOLS, channel) for channel in model.sun.T])

    # About half of what haze scatters stays near the beam, and is scattered again.
    aureole = _MOST_GLARE + _MOST_HAZE_PHASE * 2 * np.expm1(aerosol * air_mass / 2)
    if ring > luminance(beam * aureole + diffuse / np.pi):
        raise _NotRestored("the disc is behind cloud")
    if may_be_veiled(sky, measured.direction, aerosol * air_mass):
        raise _NotRestored("cloud may touch the disc")
    if luminance(beam) <= luminance(np.array(measured.irradiance)):
        raise _NotRestored("the sun already has a clear sky's energy")
    return measured, np.maximum(beam - measured.irradiance, 0), aerosol


def _likeliest_aerosol(measured: Floats, modelled: Floats, air_mass: float) -> float:
    """Weigh the sky's brightness, its colour and how common each of `_AEROSOLS` is.

    Under a low sun, haze hardly brightens the sky and the model is at its weakest, so there the
    colour decides.
    """
    brightness = np.log(luminance(measured) / luminance(modelled))
    red, _, blue = np.log(measured / np.maximum(modelled, 1e-9)).T
    misfit = (
        (brightness / (_BRIGHTNESS_SPREAD * air_mass)) ** 2
        + ((red - blue) / _COLOUR_SPREAD) ** 2
        + (np.log(_AEROSOLS / TYPICAL_AEROSOL) / _AEROSOL_SPREAD) ** 2
    )
    if misfit.min() > _WORST_MISFIT:
        raise _NotRestored("no clear sky has this brightness and colour")
    return float(np.exp(np.average(np.log(_AEROSOLS), weights=np.exp((misfit.min() - misfit) / 2))))


def _faint_plateau(sky: Sky, small: Sky) -> Sun:
    """Measure a sun that is clipped so near its aureole's level that it passes for no disc."""
    geometry = geometry_of(small.grid)
    brightest = np.argmax(luminance(small.pixels) * geometry.above)
    guess = Direction.from_vector(geometry.directions.reshape(-1, 3)[brightest])
    radius = max(_RING_DEG[1], 4 * small.grid.pixel_deg)
    rows, columns, directions, solid_angles = whole_cone(sky.grid, guess, radius)
    colours = sky.pixels[rows, columns]
    around = np.median(colours, axis=0)
    brightness, peak = luminance(colours), luminance(colours).max()
    if not peak > _LEAST_CONTRAST * luminance(around):
        raise _NotRestored("no disc stands out from the sky around it")
    top = brightness > 0.7 * peak
    red, green, blue = np.maximum(solid_angles[top] @ (colours[top] - around), 0).tolist()
    return Sun(Direction.from_vector(solid_angles[top] @ directions[top]), (red, green, blue))


def _measure_sky(small: Sky, sun: Direction) -> tuple[Floats, float]:
    """Return the RGB irradiance of the sky without its clouds, and its aureole's luminance.

    The cloudless sky is a smooth fit that leaves out whatever departs from it. A cloud mask would
    not do: it takes thick haze for cloud.
    """
    geometry, seen = geometry_of(small.grid), usable(small)
    brightness, up = luminance(small.pixels), np.maximum(geometry.directions[..., 2], 0)
    degrees = angle_between(geometry.directions, sun.vector)
    inner = max(_RING_DEG[0], 3 * small.grid.pixel_deg)
    ring = seen & (degrees > inner) & (degrees < inner * _RING_DEG[1] / _RING_DEG[0])
    beside = geometry.above & (degrees < inner)
    if np.sum(beside & seen) < 0.6 * np.sum(beside):
        raise _NotRestored("an obstacle is in front of the sun")
    fitted = seen & (degrees > 2 * inner) & (up > 0.15) & (small.pixels.min(axis=-1) > 0)
    if not ring.any() or fitted.sum() < 0.1 * geometry.above.sum():
        raise _NotRestored("too little of the sky is in view")

    angle = np.radians(np.maximum(degrees, inner))
    terms = np.stack(
        [np.ones_like(up), np.log(up + 0.15), np.log(angle + 0.05), np.cos(angle) ** 2], axis=-1
    )
    design, logs = terms[fitted], np.log(small.pixels[fitted])
    kept = np.ones(len(logs), bool)
    for _ in range(8):
        weights = np.linalg.lstsq(design[kept], logs[kept])[0]
        excess = luminance(logs - design @ weights)
        kept = (excess < _CLOUD_EXCESS) & (excess > _TREE_EXCESS)
        if not kept.any():
            raise _NotRestored("the sky is too uneven to show its haze")
    cloudless = np.exp(terms @ weights)
    diffuse = np.tensordot(up * geometry.solid_angles, cloudless, 2)
    return diffuse, float(np.median(brightness[ring]))
