from datetime import datetime, timedelta

import numpy as np

from skymodel.controls import Controls
from skymodel.synthesis.generator import Generator
from skyprep.colour import luminance
from skyprep.geometry.projections import Equisolid
from skyprep.metadata import Site


def test_a_generated_sky_and_its_sun_fade_without_a_jump():
    generator, start = Generator(), datetime.fromisoformat("2027-06-21T21:13+02:00")
    times = [start + timedelta(seconds=seconds) for seconds in range(0, 200, 10)]
    frames = [
        Controls(at=time, site=Site(50.08, 14.42), cloud_cover=0, haze=0.03) for time in times
    ]
    domes = [generator.render(frame, draft=True).sky(Equisolid(32), sun=False) for frame in frames]

    # The sun sinks 0.02° in ten seconds, and twilight fades by at most 1.6 stops a degree.
    stops = np.diff(np.log2([dome.pixels[dome.grid.covered()] for dome in domes]), axis=0)
    assert np.abs(stops).max() < 0.1
    assert np.all(np.diff([luminance(dome.irradiance()) for dome in domes]) < 0)
    beams = luminance(np.array([dome.metadata.sun.irradiance for dome in domes]))
    assert beams[0] > 0 == beams[-1]
    assert np.diff(beams).max() <= 0 and np.diff(beams).min() > -0.15 * beams[0]
