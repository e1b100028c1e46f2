"""Which frames of a bracket were shot through the filter, when some of its frames are missing."""

from collections.abc import Sequence
from itertools import accumulate

from skyprep.camera.file import Camera
from skyprep.capture.grouping import SAME_EXPOSURE, Bracket
from skyprep.errors import SkyError


def camera_for_short_bracket(camera: Camera, short: Bracket, whole: Sequence[Bracket]) -> Camera:
    """Return the camera with its filter's frames counted among those that the bracket has.

    The frames' places come from their exposures, against the nearest whole bracket in time.
    """
    if camera.filter is None or camera.filter.frames is None:
        return camera
    nearest = min(whole, key=lambda bracket: abs(bracket[0].start - short[0].start))
    filtered = [place in camera.filter.frames for place in range(1, len(nearest) + 1)]
    earliest, latest = _places(short, nearest), _places(short[::-1], nearest[::-1])
    latest = [len(nearest) - 1 - place for place in reversed(latest)]
    options = [
        set(filtered[first : last + 1]) for first, last in zip(earliest, latest, strict=True)
    ]
    if any(len(option) != 1 for option in options):
        raise SkyError(
            f"{short[0].path}: its bracket lacks frames, and which of the rest had the filter"
            " cannot be told. Merge it alone, with its own filter.frames."
        )
    frames = tuple(number for number, option in enumerate(options, 1) if True in option)
    own = camera.filter.model_copy(update={"frames": frames}) if frames else None
    return camera.model_copy(update={"filter": own})


def _places(short: Bracket, whole: Bracket) -> list[int]:
    """Return the earliest place in `whole` that each frame can have, or one past its end."""

    def after(place: int, stops: float) -> int:
        later = range(place + 1, len(whole))
        return next(
            (at for at in later if abs(whole[at].stops - stops) < SAME_EXPOSURE), len(whole)
        )

    return list(accumulate((capture.stops for capture in short), after, initial=-1))[1:]
