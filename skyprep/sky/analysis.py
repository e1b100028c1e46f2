"""Everything that is learnt from one sky: its sun, clouds, obstacles and labels."""

from dataclasses import dataclass, replace

import numpy as np

from skyprep.colour import luminance
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Projection
from skyprep.metadata import Findings, Metadata, Sun, SunSource, SunState
from skyprep.radiance_map import Sky
from skyprep.sky import defects
from skyprep.sky.clouds import cloud_cover, cloud_probability
from skyprep.sky.ephemeris import AGREEMENT_DEG, sun_position
from skyprep.sky.examine import examined
from skyprep.sky.labels import CUT_DOWN, Labels, LevelSource, relative_level_source, weather_for
from skyprep.sky.level import anchor_gain, mean_skylight, median_skylight, sun_visibility
from skyprep.sky.reduced import LABEL_ROWS, geometry_of, reduced, resized, usable
from skyprep.sky.sun.glow import sun_from_glow
from skyprep.sky.sun.separation import Separation, separate_spot
from skyprep.sky.sun.spot import brightest_direction, spot_near
from skyprep.sky.sun.view import ABOVE_LAND_DEG, View
from skyprep.support.arrays import Image, Mask

# Further than this from the ephemeris's elevation, a glow is a sunlit cloud.
_GLOW_AGREEMENT_DEG = 20.0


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
    sky = examined(sky)
    if _findings(sky.metadata).defect and defects.out_of_range(sky.pixels):
        # Leave something finite to store and to show.
        bounded = np.nan_to_num(sky.pixels).clip(0, defects.BRIGHTEST)
        sky = replace(sky, pixels=bounded)
    sky, separation = _separated(sky, in_place)
    metadata, findings = sky.metadata, _findings(sky.metadata)
    sun = separation.sun if separation else None
    sunless = separation.sunless if separation else sky

    view = View(reduced(sunless, LABEL_ROWS), fixed_obstacles)
    small = view.sky
    direction, source = _locate(metadata, findings, sun)
    # An unknown sun is a stand-in. The sky is palest around its brightest part.
    aureole = sun_from_glow(*view.panorama) if source == "unknown" else direction
    cloud = cloud_probability(small, aureole)
    cover = cloud_cover(cloud, small)

    state = _sun_state(metadata, findings, direction, small, shows=sun is not None)
    beam = float(luminance(np.array(sun.irradiance))) if sun else 0.0
    obstructed = _obstructed_share(small)
    defect = findings.defect or defects.too_obstructed(obstructed)
    gain, skylight, whole = 1.0, None, state == "measured"
    level_source: LevelSource = "capture"
    if metadata.scale == "relative":
        level_source = relative_level_source(
            direction.elevation,
            cover,
            whole_disc=bool(sun) and whole,
            guessed=not (metadata.sun or _ephemeris(metadata)),
            sure=findings.sure_of_elevation,
        )
    if metadata.scale == "relative" and defect != defects.NO_LIGHT:
        skylight = mean_skylight(small), median_skylight(small)
        gain = anchor_gain(skylight, direction.elevation, cover, beam, whole=whole)
    labels = Labels(
        sun_direction=direction,
        sun_source=source,
        sun_visibility=sun_visibility(beam, direction.elevation, gain),
        sun_clipped=bool(metadata.sun_clipped) and state != "restored",
        cloud_cover=cover,
        weather=weather_for(cover),
        obstructed=obstructed,
        anchor_gain=float(gain),
        sun_state=state,
        level_source=level_source,
        defect=defect,
        skylight=skylight,
    )
    sunless = replace(sunless, valid=_at_full_size(view.blocked, sky))
    astray = source == "disc" and _expected_sun(metadata) is not None
    return Analysis(sunless, sun, cloud, small.grid, labels, astray)


def _findings(metadata: Metadata) -> Findings:
    assert metadata.findings
    return metadata.findings


def _separated(sky: Sky, in_place: bool) -> tuple[Sky, Separation | None]:
    """Take out the sun that was found at the source. A faint spot in cloud stays in the sky."""
    findings = _findings(sky.metadata)
    if findings.sun_source != "disc":
        return sky, None
    spot, lacking = spot_near(sky, findings.sun_direction), findings.sun_state in CUT_DOWN
    energy = findings.energy or 1e-30
    if not (spot and (lacking or spot.is_disc(energy))):
        # The pixels may have been turned or mirrored under their metadata.
        spot = spot_near(sky, brightest_direction(sky))
        if not (spot and spot.is_disc(energy)):
            return sky, None
        findings = replace(findings, sun_direction=spot.centre)
        sky = replace(sky, metadata=replace(sky.metadata, findings=findings))
    # A sun that lacks light has still left the glare of a whole one.
    separation = separate_spot(sky, spot, 1 if lacking else spot.energy / energy, in_place=in_place)
    return sky, replace(separation, sun=replace(separation.sun, direction=findings.sun_direction))


def _sun_state(
    metadata: Metadata, findings: Findings, sun: Direction, small: Sky, *, shows: bool
) -> SunState:
    if metadata.sun_restored_by is not None or findings.sun_state == "restored":
        return "restored"
    state = findings.sun_state
    if metadata.sun_clipped and state != "weak":
        return "clipped"
    if sun.angle_to(findings.sun_direction) > _GLOW_AGREEMENT_DEG or sun.elevation < 0:
        state = "measured"  # What was judged was not the sun.
    hidden = not shows and (findings.sure_of_elevation or metadata.sun or _expected_sun(metadata))
    if sun.elevation > ABOVE_LAND_DEG and (state == "weak" or hidden):
        x, y = (int(each) for each in small.grid.to_pixels(sun.vector))
        height, width = small.grid.shape
        if not usable(small)[np.clip(y, 0, height - 1), np.clip(x, 0, width - 1)]:
            return "obstructed"
    return state


def _expected_sun(metadata: Metadata) -> Direction | None:
    """Return the sun's place by the ephemeris, where time, zone, site and north are all known."""
    return _ephemeris(metadata) if metadata.north_known else None


def _ephemeris(metadata: Metadata) -> Direction | None:
    time, site = metadata.captured_at, metadata.site
    return sun_position(time, site) if site and time and time.tzinfo else None


def _locate(
    metadata: Metadata, findings: Findings, disc: Sun | None
) -> tuple[Direction, SunSource]:
    source: SunSource = "metadata" if metadata.sun else "ephemeris"
    stated = metadata.sun.direction if metadata.sun else _expected_sun(metadata)
    if stated and (disc is None or stated.angle_to(disc.direction) < AGREEMENT_DEG):
        return stated, source
    found, source = findings.sun_direction, findings.sun_source
    # Time and site tell a hidden sun's elevation even where north is open.
    if disc is None and (true := _ephemeris(metadata)):
        miss = abs(found.elevation - true.elevation)
        if source != "disc" or miss > AGREEMENT_DEG:
            agrees = source != "unknown" and miss < _GLOW_AGREEMENT_DEG
            return Direction(found.azimuth, true.elevation), "glow" if agrees else "unknown"
    return found, source


def _obstructed_share(small: Sky) -> float:
    seen = (geometry_of(small.grid).solid_angles * usable(small)).sum(dtype=np.float64)
    return round(max(1 - float(seen) / (2 * np.pi), 0.0), 5)


def _at_full_size(blocked: Mask, sky: Sky) -> Mask:
    """Return the sky's own validity, less what is blocked in its small copy."""
    valid = resized(blocked.view(np.uint8) * np.uint8(255), sky.grid.shape) < 64
    valid &= sky.grid.covered()
    return valid if sky.valid is None else valid & sky.valid
