"""Making layers as cloudy as was asked: to a cover, to a painted mask, or clear of the sun."""

from collections.abc import Sequence

import cv2
import numpy as np

from skyprep.geometry.directions import Direction, angle_between, unit_vectors
from skyprep.geometry.fill import extend
from skyprep.geometry.projections import Projection, Stereographic
from skyprep.geometry.resample.conservative import resample
from skyprep.render.layer import Layer
from skyprep.render.trace import depth_through, optical_depth
from skyprep.support.arrays import Floats, Image

_PAINT = Stereographic(256)
_SURVEY_ANGLE = 0.003
_WIDEST_BIAS = 5.0  # in the noise's deviations
_NEARLY_CLOSED = 0.97
_CLOSED = 1.3  # deviations beyond that, at which a layer has no hole left
_CLOSED_EVERYWHERE = 2.4  # the least bias of a full cover, which must reach the horizon too
_PAINTED_REACH = 0.3  # radians from a stroke's edge
_OPENING_DEG = 11.0


def _survey(count: int) -> Floats:
    """Return directions spread evenly over the sky, with neighbours together."""
    steps = np.arange(count) + 0.5
    azimuths, ups = steps * np.pi * (3 - np.sqrt(5)) % (2 * np.pi), steps / count
    order = np.lexsort((azimuths, np.floor(ups * 16)))
    return unit_vectors(azimuths, np.arccos(ups))[order]


_SURVEY = _survey(1200)


def clearness(layers: Sequence[Layer]) -> Image:
    """Return the share of the light from each direction of the survey that passes."""
    return np.exp(-depth_through(layers, _SURVEY, _SURVEY_ANGLE))


def bias_for(layer: Layer, cover: float, others: Sequence[Layer] = ()) -> float:
    """Return the bias at which this layer and the others hide a share of the sky."""
    behind, wanted = clearness(others), min(cover, _NEARLY_CLOSED)
    biases, covers = [-_WIDEST_BIAS, _WIDEST_BIAS], [1 - behind.mean(), 1.0]
    for _ in range(6):
        middle = sum(biases) / 2
        found = 1 - np.mean(behind * clearness([layer.biased(middle * layer.spread)]))
        biases[int(found > wanted)], covers[int(found > wanted)] = middle, found
    bias = float(np.interp(wanted, covers, biases))
    closing = max(_CLOSED, _CLOSED_EVERYWHERE - bias) * (cover - wanted) / (1 - _NEARLY_CLOSED)
    return (bias + closing) * layer.spread


def painted(layer: Layer, values: Image, projection: Projection) -> Layer:
    """Cloud fills the white of a mask, is broken in its grey, and keeps out of its black."""
    mask = resample(np.clip(values, 0, 1)[..., None], projection, _PAINT)[..., 0]
    mask = np.clip(extend(mask, _PAINT.covered()), 0, 1)[::-1, ::-1].T.copy()
    within = (mask > np.minimum(_spread_out(mask, 3) / 2, 0.08) + 0.01).astype(np.uint8)
    inside, outside = (cv2.distanceTransform(each, cv2.DIST_L2, 0) for each in (within, 1 - within))
    pixel = 2 * (1 + np.maximum(_PAINT.directions()[..., 2], 0)) / _PAINT.width
    margin = np.clip((inside - outside) * pixel, -_PAINTED_REACH, _PAINTED_REACH)
    biases = np.linspace(-3, 4, 8) * layer.spread
    covers = [1 - clearness([layer.biased(bias)]).mean() for bias in biases]
    covers = np.maximum.accumulate(covers) + np.arange(len(covers)) * 1e-6
    # Strokes reach a little beyond themselves, for noise to nibble at their edges.
    asked = np.where(within, _spread_out(mask, 5), _spread_out(mask, 15))
    bias = np.interp(np.minimum(asked, _NEARLY_CLOSED), covers, biases)
    bias += layer.spread * np.clip((asked - 0.8) / 0.2, 0, 1) * _CLOSED / 2
    return layer.biased(
        0,
        np.stack([cv2.GaussianBlur(bias, (7, 7), 0), cv2.GaussianBlur(margin, (5, 5), 0)]).astype(
            "f4"
        ),
    )


def _spread_out(mask: Image, pixels: int) -> Image:
    return np.asarray(cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (pixels,) * 2)))


def opened(layer: Layer, sun: Direction) -> Layer:
    """Thin the layer around the sun, by just enough to clear its disc."""
    paint, bias = layer.field.paint, float(layer.field.form["bias"][0])
    if not paint.size:
        paint = np.stack([np.zeros(_PAINT.shape), np.full(_PAINT.shape, 10)])
    centre = Direction(sun.azimuth, max(sun.elevation, 0)).vector
    away = angle_between(_PAINT.directions()[::-1, ::-1].transpose(1, 0, 2), centre)
    dent = np.stack([np.exp(-((away / _OPENING_DEG) ** 2)) * layer.spread, 0 * away])
    around = centre + np.radians(2.0) * np.r_[[[0, 0, 0]], _survey(16), -_survey(15)]

    def dented(deviations: float) -> Layer:
        return layer.biased(bias, (paint - deviations * dent).astype(np.float32))

    low, high = 0.0, 4 * _WIDEST_BIAS
    for _ in range(9):
        middle = (low + high) / 2
        shaded = optical_depth(dented(middle), around).max() > 0.01
        low, high = (middle, high) if shaded else (low, middle)
    return dented(high)
