"""How bright a generated sky is shown."""

import numpy as np

from skyprep import WHITE_LUMINANCE, auto_exposure
from skyprep.support.arrays import Image

# Sunlit cloud should look white, and dusk not like a pale noon. Chosen by eye, on the presets.
_LEVELS_CD_M2, _STOPS = (0.01, 10, 1000), (-1.75, -0.25, 0.5)
_METERED_GREY = 0.46  # what `auto_exposure` brings a sky to


def exposure_for(dome: Image) -> float:
    """Return the gain that shows a sunless dome well."""
    gain = auto_exposure(dome)
    level = np.log(WHITE_LUMINANCE * _METERED_GREY / gain)
    return gain * 2 ** float(np.interp(level, np.log(_LEVELS_CD_M2), _STOPS))
