"""What is said about each sky."""

from dataclasses import dataclass
from typing import Literal

from skyprep.geometry.directions import Direction
from skyprep.metadata import SunSource, SunState

Weather = Literal["clear", "partly", "overcast"]
GUESSED = ("glow", "unknown")
CUT_DOWN = ("clipped", "weak")  # the states that `sun_clipped` stands for
LOST = (*CUT_DOWN, "obstructed")
LevelSource = Literal["capture", "sun_and_sky", "sky", "assumed"]

# Half of the sky's solid angle lies above this elevation.
STAND_IN_SUN = Direction(180.0, 30.0)
SET_SUN_ELEVATION = -2.0
FEWEST_FRAMES = 5  # of a time-lapse, to tell its fixed obstacles
# The okta is the observer's eighth of the sky: at most one is clear, at least seven overcast.
CLEAR_BELOW, OVERCAST_FROM = 1.5 / 8, 6.5 / 8


@dataclass(frozen=True, kw_only=True)
class Labels:
    sun_direction: Direction
    """Always given. It is rough where the source is "glow", and a stand-in where "unknown"."""
    sun_source: SunSource
    sun_visibility: float
    """The sun's irradiance as a share of a clear sky's at that elevation: 0 hidden, 1 in full."""
    sun_clipped: bool
    """Whether the sun's disc is there but is clipped or weak, and was not restored."""
    cloud_cover: float
    """The share of the unobstructed sky's solid angle that is cloud."""
    weather: Weather
    obstructed: float
    """The share of the upper hemisphere's solid angle that is not valid."""
    anchor_gain: float
    """The factor that takes the sky and its sun to the project's unit: 1 unless it is relative."""
    sun_state: SunState = "measured"
    """How the sun's energy is known. A sun that cloud hides is measured, as zero."""
    level_source: LevelSource = "capture"
    """What the sky's absolute level rests on."""
    defect: str | None = None
    """Why this is no usable sky, in a few words such as "upside down"."""
    skylight: tuple[float, float] | None = None
    """What a relative sky's `anchor_gain` was worked out from. See `skyprep.sky.level`."""


def weather_for(cloud_cover: float) -> Weather:
    """Name the weather after the cloud cover, rounded to oktas."""
    if cloud_cover < CLEAR_BELOW:
        return "clear"
    return "partly" if cloud_cover < OVERCAST_FROM else "overcast"


def relative_level_source(
    elevation: float, cloud_cover: float, *, whole_disc: bool, guessed: bool, sure: bool
) -> LevelSource:
    """Return what an anchored level rests on. `sure` is whether a `guessed` elevation is sharp."""
    if whole_disc:
        return "sun_and_sky"
    # Under closed cloud, the minutes after sunset and those before it look the same.
    dusk_in_cloud = elevation < 0 and cloud_cover >= OVERCAST_FROM
    return "assumed" if guessed and (dusk_in_cloud or not sure) else "sky"
