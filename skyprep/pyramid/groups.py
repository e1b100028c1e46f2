"""Which skies are too alike to be split between training and testing."""

import re
from datetime import datetime
from pathlib import PurePosixPath

# Words in stock skies' names that say nothing of the place: fillers, the hour, the weather,
# file types, and packs that prefix their own name.
_NOT_A_PLACE = re.compile(
    "a|an|the|of|on|in|at|is|k|sky|puresky|hdr|hdri|exr|env|envmap|pmndrs|polyhaven"
    "|dawn|sunrise|morning|noon|midday|afternoon|evening|sunset|dusk|twilight|night"
    "|clear|sunny|partly|cloudy|overcast|misty"
)


def group_of(name: str, captured_at: datetime | None) -> str:
    """Return the day of a timed sky, and otherwise the first word of its name that may be a place.

    This errs towards joining: two places in one group cost little, one place in two groups leaks.
    """
    if captured_at:
        return captured_at.date().isoformat()
    words = re.findall(r"[^\W\d_]+", PurePosixPath(name).name.casefold())
    places = [word for word in words if not _NOT_A_PLACE.fullmatch(word)]
    return places[0] if places else "_".join(words) or "unnamed"
