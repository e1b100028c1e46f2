"""Everything that is learnt from one sky: its sun, clouds, obstacles and labels."""

from dataclasses import dataclass, replace

import numpy as np

from skyprep.arrays import Image, Mask
from skyprep.colour import WHITE_LUMINANCE, luminance
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Dome, Projection
from skyprep.image import Sky
from skyprep.metadata import Metadata, Sun
from skyprep.sky.clouds import cloud_cover, cloud_probability
from skyprep.sky.glow import find_glow
from skyprep.sky.illuminance import anchor_gain, illuminance
from skyprep.sky.labels import Labels, SunSource, weather_for
from skyprep.sky.obstacles import find_obstacles
from skyprep.sky.reduced import (
    LABEL_ROWS,
    geometry_of,
    mask_from_panorama,
    panorama_of,
    reduced,
    resized,
    usable,
)
from skyprep.sky.separation import separate_sun

# Further than this from the disc, the ephemeris was given a wrong time, site or north.
_AGREEMENT_DEG = 3.0
# Further than this from the ephemeris's elevation, a glow is a sunlit cloud.
_GLOW_AGREEMENT_DEG = 20.0
# Half of the sky's solid angle lies above this.
_STAND_IN_ELEVATION = 30.0


@dataclass(frozen=True, eq=False)
class Analysis:
    sunless: Sky
    """The sky without sun and glare, on the source's grid and scale. `valid` is always set."""
    sun: Sun | None
    """What was taken out, so that sunless + sun has the source's energy. None without a disc."""
    cloud: Image
    """The probability of cloud, rows × columns, on `cloud_grid`."""
    cloud_grid: Projection
    """The source's grid, or a smaller one where the source has over 1024 rows."""
    labels: Labels
    ephemeris_disagrees: bool = False
    """The disc shows, and not where time, zone, site and north put it."""


def analyse(sky: Sky, *, fixed_obstacles: Mask | None = None, in_place: bool = False) -> Analysis:
    """Separate the sun from a sky, find its obstacles and clouds, and label it.

    `fixed_obstacles` comes from `skyprep.sky.timelapse`. With `in_place`, the sun is removed from
    the sky's own pixels, which saves a copy of a large image.
    """
    separation = separate_sun(sky, in_place=in_place)
    sun = separation.sun if separation else None
    sunless = separation.sunless if separation else sky

    small = reduced(sunless, LABEL_ROWS)
    panorama, seen = panorama_of(small)
    obstacles = find_obstacles(panorama, seen)
    if fixed_obstacles is not None:
        obstacles |= resized(fixed_obstacles.astype(np.float32), seen.shape) > 0.25
    blocked = mask_from_panorama(obstacles, small.grid)
    if not isinstance(small.grid, Dome):
        blocked |= geometry_of(small.grid).directions[..., 2] < 0
    small = replace(small, valid=usable(small) & ~blocked)

    direction, source = _locate(sky.metadata, sun) or _estimate(sky.metadata, panorama, seen)
    cloud = cloud_probability(small, direction)
    cover = cloud_cover(cloud, small)

    metadata = sky.metadata
    flagged = metadata.sun_clipped or bool(separation and separation.flat_topped)
    beam = float(luminance(np.array(sun.irradiance))) * WHITE_LUMINANCE if sun else 0.0
    diffuse, obstructed = _diffuse_lux_and_obstruction(small)
    gain = 1.0
    if metadata.scale == "relative":
        gain = anchor_gain(direction.elevation, cover, diffuse, beam * max(direction.vector[2], 0))
    clear_beam = illuminance(max(direction.elevation, 0)).direct_normal
    labels = Labels(
        sun_direction=direction,
        sun_source=source,
        sun_visibility=min(1.0, float(gain * beam / clear_beam)),
        sun_clipped=flagged and metadata.sun_restored_by is None,
        cloud_cover=cover,
        weather=weather_for(cover),
        obstructed=obstructed,
        anchor_gain=float(gain),
    )
    sunless = replace(sunless, valid=_at_full_size(blocked, sky))
    astray = source == "disc" and _expected_sun(metadata) is not None
    return Analysis(sunless, sun, cloud, small.grid, labels, astray)


def _expected_sun(metadata: Metadata) -> Direction | None:
    """Return the sun's place by the ephemeris, where time, zone, site and north are all known."""
    return _ephemeris(metadata) if metadata.north_known else None


def _estimate(metadata: Metadata, panorama: Image, seen: Mask) -> tuple[Direction, SunSource]:
    """Place a hidden sun by its glow. Time and site tell its elevation even where north is open."""
    (glow, marks_the_sun), true = find_glow(panorama, seen), _ephemeris(metadata)
    elevation = glow.elevation if marks_the_sun else _STAND_IN_ELEVATION
    if true:
        marks_the_sun &= abs(glow.elevation - true.elevation) < _GLOW_AGREEMENT_DEG
        elevation = true.elevation
    return Direction(glow.azimuth, elevation), "glow" if marks_the_sun else "unknown"


def _ephemeris(metadata: Metadata) -> Direction | None:
    time, site = metadata.captured_at, metadata.site
    if not (site and time and time.tzinfo):
        return None
    from skyprep.sky.ephemeris import sun_position

    return sun_position(time, site)


def _locate(metadata: Metadata, disc: Sun | None) -> tuple[Direction, SunSource] | None:
    source: SunSource = "metadata" if metadata.sun else "ephemeris"
    stated = metadata.sun.direction if metadata.sun else _expected_sun(metadata)
    if stated and (disc is None or stated.angle_to(disc.direction) < _AGREEMENT_DEG):
        return stated, source
    return (disc.direction, "disc") if disc else None


def _diffuse_lux_and_obstruction(sky: Sky) -> tuple[float, float]:
    """Return the lux the sky would give if it went on behind its obstacles, and their share."""
    geometry = geometry_of(sky.grid)
    open_angles = geometry.solid_angles * usable(sky)
    weights = open_angles * np.maximum(geometry.directions[..., 2], 0)
    mean = float(np.vdot(luminance(sky.pixels), weights)) / max(float(weights.sum()), 1e-30)
    obstructed = 1 - float(open_angles.sum(dtype=np.float64)) / (2 * np.pi)
    return np.pi * mean * WHITE_LUMINANCE, round(max(obstructed, 0.0), 5)


def _at_full_size(blocked: Mask, sky: Sky) -> Mask:
    """Return the sky's own validity, less what is blocked in its small copy."""
    valid = resized(blocked.view(np.uint8) * np.uint8(255), sky.grid.shape) < 64
    valid &= sky.grid.covered()
    return valid if sky.valid is None else valid & sky.valid
