"""run.json: a run's settings, and what it learns from."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny

from skymodel.training.registry import recipe_for
from skymodel.training.settings import Settings
from skyprep.atomic import atomic_path
from skyprep.errors import SkyError, check_version
from skyprep.geometry.directions import Direction
from skyprep.metadata import Scale

MANIFEST = "run.json"
FORMAT, VERSION = "skydome-run", 1


class TrainingSky(BaseModel):
    """A sky that a model learned from, as the pyramid's catalogue had it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    sun: Direction
    cloud_cover: float


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: str = FORMAT
    version: int = VERSION
    settings: SerializeAsAny[Settings]
    scale: Scale
    """The weakest claim among the training skies."""
    fine_tuned_from: str | None = None
    """The name of that run's folder."""
    seen_groups: tuple[str, ...]
    """Those trained on, by this run or by the runs it was fine-tuned from."""
    held_out_groups: tuple[str, ...]
    skies: tuple[TrainingSky, ...] = Field(min_length=1)

    @classmethod
    def read(cls, run: Path) -> Self:
        path = run / MANIFEST
        if not path.is_file():
            raise SkyError(f"{run}: not a run, as it has no {MANIFEST}. Make one with `train`.")
        try:
            fields: dict[str, Any] = json.loads(path.read_bytes())
            check_version(path, fields["version"], VERSION)
            kind = recipe_for(fields["settings"]["model"], path).settings
            settings = kind.checked(fields["settings"], path)
            if settings.encoding is None:
                raise KeyError("encoding")
            return cls.model_validate(fields | {"settings": settings})
        except SkyError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise SkyError(f"{path}: damaged, or not ours. Name another run.") from error

    def write(self, run: Path) -> None:
        with atomic_path(run / MANIFEST) as partial:
            partial.write_text(self.model_dump_json(indent=1), encoding="utf-8")
