"""How much light each frame really received: the tags, corrected by the pixels."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from skyprep.arrays import Floats
from skyprep.capture.blocks import Blocks

FAINTEST = 0.002
"""The share of the range below which an error in the black level would skew a ratio."""
FEWEST_SAMPLES = 24
INDEPENDENT_SAMPLES = 200
"""Drifting clouds tie neighbouring blocks together, so more than these add no certainty."""

# Shutter dials from 30 s down, in seconds and then in their reciprocals.
_THIRDS = (
    (30, 25, 20, 15, 13, 10, 8, 6, 5, 4, 3.2, 2.5, 2, 1.6, 1.3, 1, 0.8, 0.6, 0.5, 0.4, 0.3),
    (4, 5, 6, 8, 10, 13, 15, 20, 25, 30, 40, 50, 60, 80, 100, 125, 160, 200, 250, 320, 400, 500),
    (640, 800, 1000, 1250, 1600, 2000, 2500, 3200, 4000, 5000, 6400, 8000, 10000, 12800, 16000),
)
_HALVES = (
    (30, 20, 15, 10, 8, 6, 4, 3, 2, 1.5, 1, 0.7, 0.5, 0.3),
    (4, 6, 8, 10, 15, 20, 30, 45, 60, 90, 125, 180, 250, 350, 500),
    (750, 1000, 1500, 2000, 3000, 4000, 6000, 8000),
)


def behind_the_dial(shutters: Floats) -> Floats:
    """Return the powers of two that dial times stand for: 1/60 is 1/64, and 30 s is 32 s.

    Times that are not all from one dial come back unchanged.
    """
    for per_stop, (seconds, *fractions) in ((3, _THIRDS), (2, _HALVES)):
        dial = np.concatenate([seconds, 1 / np.concatenate(fractions)])
        miss = np.abs(np.log(shutters[:, None] / dial))
        if miss.min(axis=1).max() < 0.002:
            return 2 ** (5 - miss.argmin(axis=1) / per_stop)
    return shutters


def measure_exposures(
    blocks: Sequence[Blocks], readings: Sequence[Floats], casts: Floats
) -> Floats:
    """Return each frame's exposure, on the scale of the tags.

    `readings` are the ways to read the tags, the likeliest first; the pixels choose among them.
    `casts` is each frame's RGB filter transmission over its green one.
    """
    order = np.argsort(readings[0], kind="stable")
    steps, errors = np.reshape(
        [_step(blocks[a], blocks[b], casts[b] / casts[a]) for a, b in pairwise(order)], (-1, 2)
    ).T

    def surplus(reading: Floats) -> Floats:
        """The part of each step that the tags do not explain, where the pixels are sure of it."""
        difference = steps - np.diff(np.log(reading[order]))
        return np.where(np.abs(difference) > 3 * errors, difference, 0)

    tagged = readings[0]
    for other in readings[1:]:
        if np.abs(surplus(other)).sum() < np.abs(surplus(tagged)).sum() - 0.005:
            tagged = other
    corrections = np.zeros(len(order))
    corrections[order[1:]] = np.cumsum(surplus(tagged))
    # Most frames are as tagged, so one stray frame does not move the scale.
    return tagged * np.exp(corrections - np.median(corrections))


def _step(short: Blocks, long: Blocks, cast: Floats) -> tuple[float, float]:
    """Return the logarithm of two frames' ratio, and its standard error."""
    usable = np.flatnonzero(short.spotless & long.spotless & (short.signal[..., 1] > FAINTEST / 2))
    usable = usable[:: max(1, len(usable) // 20_000)]
    dim, bright = short.signal.reshape(-1, 3)[usable], long.signal.reshape(-1, 3)[usable] / cast
    seen = (dim > FAINTEST) & (bright > FAINTEST)
    if seen.sum() < FEWEST_SAMPLES:
        return 0.0, np.inf
    # Choosing by the dim frame would favour its upward noise, so choose by the bright one.
    floor = FAINTEST * np.median(bright[seen] / dim[seen])
    seen = (bright > floor) & (dim > 0)
    if seen.sum() < FEWEST_SAMPLES:
        return 0.0, np.inf
    dim, bright = dim[seen], bright[seen]
    ratios, weights = np.log(bright / dim), np.sqrt(bright * dim)
    step = np.quantile(ratios, 0.5, weights=weights, method="inverted_cdf")
    scatter = np.quantile(np.abs(ratios - step), 0.5, weights=weights, method="inverted_cdf")
    samples = min(weights.sum() ** 2 / np.sum(weights**2), INDEPENDENT_SAMPLES)
    return float(step), float(max(1.86 * scatter / np.sqrt(samples), 3e-4))
