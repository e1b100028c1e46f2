"""From exposure settings to absolute radiance."""

from skyprep.colour import WHITE_LUMINANCE

SATURATION_CONSTANT = 78 / 0.65
"""Saturation-based speed: a sensor of ISO S fills at 78 / S lux seconds, and a lens at f/N turns
a luminance L into 0.65 L / N² lux."""


def full_scale_radiance(shutter: float, f_number: float, iso: float) -> float:
    """Return the radiance (1.0 is 10,000 cd/m²) of a D65 white that just fills the sensor.

    Full is the declared white level, in the channel most sensitive to D65 (green, in practice).
    `shutter` is in seconds.
    """
    return SATURATION_CONSTANT * f_number**2 / (shutter * iso) / WHITE_LUMINANCE
