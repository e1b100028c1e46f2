"""What an artist asks of a sky."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from skyprep.arrays import Image
from skyprep.errors import SkyError
from skyprep.geometry.directions import Direction
from skyprep.geometry.extend import extend
from skyprep.geometry.projections import Dome, LatLong, Projection, projection_named
from skyprep.metadata import Site
from skyprep.sky.ephemeris import sun_position

MAX_MASK_WIDTH = 8192


@dataclass(frozen=True, eq=False)
class CloudMask:
    """Where clouds belong: rows × columns from 0, clear, to 1, closed."""

    values: Image
    projection: Projection

    @classmethod
    def read(cls, path: Path | str, square: str = "stereographic") -> "CloudMask":
        """Read a picture in which white is cloud, and black or transparent is clear.

        A 2:1 picture is a lat-long. A square one is in the dome projection named by `square`.
        """
        from PIL import Image as pictures

        try:
            with pictures.open(path) as picture:
                width, height = picture.size
                if width not in (height, 2 * height) or not 4 <= width <= MAX_MASK_WIDTH:
                    raise SkyError(
                        f"{path}: is {width}×{height}. A cloud mask is square or 2:1, "
                        f"and 4 to {MAX_MASK_WIDTH} pixels wide."
                    )
                if picture.mode.startswith("I"):  # 16 bits, which `convert` would clip
                    values = np.asarray(picture, np.float32) / 65535
                else:
                    grey_alpha = np.asarray(picture.convert("RGBA").convert("LA"), np.float32)
                    values = grey_alpha.prod(axis=-1) / 255**2
        except (OSError, pictures.DecompressionBombError) as error:
            cause = getattr(error, "strerror", None) or "not a whole PNG, JPEG or TIFF picture"
            raise SkyError(f"{path}: {cause}.") from error
        projection = projection_named(square if width == height else LatLong.name, width)
        return cls(values.astype(np.float32), projection)

    def on(self, dome: Dome) -> Image:
        """Return the mask over the whole square of a dome."""
        from skyprep.geometry.resample import resample  # Numba is slow to import

        values = resample(np.clip(self.values, 0, 1)[..., None], self.projection, dome)
        return np.clip(extend(values[..., 0], dome.covered()), 0, 1)


@dataclass(frozen=True, kw_only=True)
class Controls:
    """The seed picks whatever is left as None."""

    sun: Direction | None = None
    at: datetime | None = None
    site: Site | None = None
    cloud_cover: float | None = None
    cloud_mask: CloudMask | None = None
    seed: int = 0
    blend_seed: int | None = None
    blend: float = 0.0
    truncation: float = 1.0
    drift_km: float = 0.0
    """How far the wind has carried the clouds."""

    def __post_init__(self) -> None:
        if (self.at is None) != (self.site is None):
            raise SkyError("a time needs a site, and a site a time. Give both --at and --site.")
        if self.sun and self.at:
            raise SkyError("give the sun with --sun, or with --at and --site, but not both.")
        if self.cloud_cover is not None and self.cloud_mask:
            raise SkyError("give --cloud-cover or --cloud-mask, but not both.")
        if self.blend and self.blend_seed is None:
            raise SkyError("--blend needs a second seed. Give it with --blend-seed.")

    def sun_direction(self) -> Direction | None:
        return sun_position(self.at, self.site) if self.at and self.site else self.sun
