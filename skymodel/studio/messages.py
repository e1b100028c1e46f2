"""What the page may ask for. No field names a file."""

from dataclasses import replace

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from skymodel.cloud_mask import CloudMask
from skymodel.controls import Controls
from skymodel.presets import cover_of
from skymodel.scenes import scene_of
from skymodel.synthesis.ground import Ground
from skyprep import Direction, ProjectionName, Site, Stereographic

MASK = Stereographic(256)
MAX_EXPORT_WIDTH = 16384


class _Message(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        val_json_bytes="base64",
        ser_json_bytes="base64",
    )


class SunPlace(_Message):
    azimuth: float = Field(ge=0, lt=360)
    elevation: float = Field(ge=-90, le=90)


class Moment(_Message):
    at: AwareDatetime
    site: Site


class Composition(_Message):
    """The state of the page's controls."""

    seed: int = Field(default=0, ge=0, lt=2**32)
    sun: SunPlace | None = None
    moment: Moment | None = None
    cloud_cover: float | None = Field(default=None, ge=0, le=1)
    mask: bytes | None = Field(default=None, min_length=MASK.width**2, max_length=MASK.width**2)
    """One byte for each pixel of `MASK`, from 0, clear, to 255, closed.

    With it, `cloud_cover` is that of the sky that was painted on.
    """
    preset: str | None = Field(default=None, max_length=100)
    clouds: str | None = Field(default=None, max_length=100)
    haze: float | None = None
    open_sun: bool | None = None
    ground: Ground = "plain"

    def controls(self) -> Controls:
        controls = Controls(
            seed=self.seed,
            sun=Direction(self.sun.azimuth, self.sun.elevation) if self.sun else None,
            at=self.moment.at if self.moment else None,
            site=self.moment.site if self.moment else None,
            cloud_cover=self.cloud_cover,
            preset=self.preset,
            clouds=self.clouds,
            haze=self.haze,
            open_sun=self.open_sun,
        )
        if not self.mask:
            return controls
        values = np.frombuffer(self.mask, np.uint8).reshape(MASK.shape) / 255
        if self.cloud_cover and (layers := scene_of(controls).weather.clouds):
            # The first stroke must leave the rest of the sky as it was, so keep the seed's layers.
            others = [(kind, round(own, 3)) for kind, own in layers if own]
            painted = [kind for kind, own in layers if own is None]
            clouds = ",".join([*painted, *(f"{kind}:{own}" for kind, own in others)])
            gaps = max(1 - cover_of(tuple(others)), 1e-3)
            values = np.rint(255 * np.maximum(1 - (1 - values) / gaps, 0)) / 255
            controls = replace(controls, clouds=clouds)
        mask = CloudMask(values.astype(np.float32), MASK)
        return replace(controls, cloud_cover=None, cloud_mask=mask)


class Look(_Message):
    """A request for previews."""

    composition: Composition
    draft: bool = True
    stops: float = Field(default=0, ge=-20, le=20)
    gain: float | None = Field(default=None, gt=0, lt=1e12)
    """The exposure that `stops` count from. None meters the sky."""


class Order(_Message):
    """A request for a file."""

    composition: Composition
    size: int = Field(default=2048, ge=4, le=MAX_EXPORT_WIDTH)
    projection: ProjectionName = "latlong"
    sun_disc: bool = True
