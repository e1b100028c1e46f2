"""The studio's folder, the names of the files in it, and the command that makes the same sky."""

import hashlib
import os
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from skymodel.cloud_mask import CloudMask
from skymodel.studio.messages import MASK, Order
from skymodel.synthesis.sidecar import sidecar_path
from skyprep import PROJECTIONS, Dome, Picture, SkyError, save_png


@dataclass(frozen=True)
class Workspace:
    """What was named at start-up. Paths are absolute, so that a command works from any folder."""

    folder: Path
    run: Path | None = None
    device: str | None = None

    def new_path(self, order: Order) -> Path:
        """Return a place for the export that no earlier file has."""
        paths = self._numbered(self._stem(order), ".exr")
        return next(path for path in paths if not (path.exists() or sidecar_path(path).exists()))

    def save_mask(self, order: Order) -> Path | None:
        """Write the painted mask, if there is one, under a name that follows from its pixels."""
        mask = order.composition.controls().cloud_mask
        if mask is None:
            return None
        # `generate` reads a square mask in the projection of the dome that it writes.
        grid = PROJECTIONS[order.projection](MASK.width)
        values = mask.on(grid) if isinstance(grid, Dome) and grid != MASK else mask.values
        picture = np.rint(values * 255).astype(np.uint8)
        # A mask that the user has since retouched is theirs, and keeps its name.
        paths = self._numbered(f"clouds-{_digest(picture.tobytes())}", ".png")
        path = next(path for path in paths if not path.exists() or _holds(path, picture))
        if not path.exists():
            save_png(path, picture)
        return path

    def command(self, order: Order, mask: Path | None) -> str:
        """Return the `skymodel generate` line for an order, quoted for this system's shell."""
        asked, controls = order.composition, order.composition.controls()
        sun, moment = asked.sun, asked.moment
        site = moment and [moment.site.latitude, moment.site.longitude, moment.site.altitude]
        options = {
            "--run": self.run,
            "--preset": asked.preset,
            "--sun": sun and f"{sun.azimuth},{sun.elevation}",
            "--at": moment and moment.at.isoformat(),
            "--site": site and ",".join(map(str, site if site[2] else site[:2])),
            "--cloud-cover": controls.cloud_cover,
            "--cloud-mask": mask,
            "--clouds": controls.clouds,
            "--haze": asked.haze,
            "--seed": asked.seed,
            "--size": order.size,
            "--proj": None if order.projection == "latlong" else order.projection,
            "--ground": None if asked.ground == "plain" else asked.ground,
            "--device": self.device,
        }
        words = ["skymodel", "generate", f"{self._stem(order)}.exr"]
        for name, value in options.items():
            if value is not None:
                words += [name, str(value)]
        if asked.open_sun is not None:
            words.append("--open-sun" if asked.open_sun else "--no-open-sun")
        if not order.sun_disc:
            words.append("--no-sun")
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

    def _numbered(self, stem: str, suffix: str) -> Iterator[Path]:
        yield self.folder / f"{stem}{suffix}"
        yield from (self.folder / f"{stem}-{number}{suffix}" for number in count(2))

    def _stem(self, order: Order) -> str:
        return f"sky-{_digest(order.model_dump_json().encode() + os.fsencode(self.run or ''))}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


def _holds(path: Path, picture: Picture) -> bool:
    try:
        return np.array_equal(np.rint(CloudMask.read(path).values * 255), picture)
    except SkyError:
        return False
