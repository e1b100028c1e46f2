"""Deciding what a run trains on and with which settings, and holding a resumed run to that."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from skymodel.training.data import SkySet, stored_per_dome_pixel
from skymodel.training.encoding import Encoding
from skymodel.training.manifest import Manifest, TrainingSky
from skymodel.training.registry import recipe_for
from skymodel.training.settings import FREE_ON_RESUME, Settings
from skyprep.errors import SkyError
from skyprep.metadata import Scale
from skyprep.pyramid.reader import Pyramid

_FEWEST_GROUPS_TO_SPLIT = 5
_NOT_INHERITED = {"seed", "where", "holdout", "held_out_groups", "batch", "precision"}


def plan_run(
    pyramid: Pyramid, chosen: Mapping[str, Any], device: torch.device, parent: Manifest | None
) -> Manifest:
    """Complete the user's `chosen` settings from the preset, the data and a run to fine-tune."""
    recipe = recipe_for(chosen["model"])
    defaults = {**recipe.preset, **(recipe.on_cpu if device.type == "cpu" else {})}
    if (stored := pyramid.projection_name) != "latlong":
        defaults.setdefault("projection", stored)
    if parent:
        defaults |= _inherited(parent.settings, chosen["model"])
    settings = recipe.settings.checked({**defaults, **chosen})
    if "resolution" not in chosen and not parent:
        natives = [pyramid.catalogue[index].native_width for index in _select(pyramid, settings, 0)]
        usual = int(np.quantile(natives, 0.1, method="lower")) // stored_per_dome_pixel(pyramid)
        resolution = max(min(settings.resolution, usual), 4)
        settings = settings.model_copy(update={"resolution": resolution})

    seen = set(parent.seen_groups if parent else ())
    held_out = _hold_out(pyramid, settings, seen)
    skies = training_set(pyramid, settings, held_out)
    if settings.encoding is None:
        settings = settings.model_copy(update={"encoding": _fit_encoding(skies)})
    return Manifest(
        settings=settings,
        scale=_weakest_scale(skies),
        seen_groups=tuple(sorted(seen | {entry.group for entry in skies.entries})),
        held_out_groups=held_out,
        skies=_describe(skies),
    )


def resume_run(run: Path, pyramid: Pyramid, chosen: Mapping[str, Any]) -> Manifest:
    """Return the saved plan, provided that the settings and the data are still the same."""
    manifest = Manifest.read(run)
    saved = manifest.settings
    way_out = f"Name another folder with --run, adding --init {run} to build on this one."
    if chosen["model"] != saved.model:
        raise SkyError(f"{run}: holds a {saved.model} run. Name another folder with --run.")
    settings = saved.checked(saved.model_dump() | dict(chosen))
    for name in sorted(chosen.keys() - FREE_ON_RESUME):
        if getattr(settings, name) != getattr(saved, name):
            raise SkyError(f"{run}: was started with {name} = {getattr(saved, name)!r}. {way_out}")
    if _describe(training_set(pyramid, settings, manifest.held_out_groups)) != manifest.skies:
        raise SkyError(f"{run}: was trained on other skies than the pyramid now holds. {way_out}")
    return manifest.model_copy(update={"settings": settings})


def training_set(pyramid: Pyramid, settings: Settings, held_out: tuple[str, ...]) -> SkySet:
    indices = _select(pyramid, settings, settings.resolution)
    indices = [index for index in indices if pyramid.catalogue[index].group not in held_out]
    if not indices:
        raise SkyError(f"{pyramid.path}: every sky is held out. Name fewer held_out_groups.")
    return SkySet(pyramid, indices, settings)


def _inherited(parent: Settings, model: str) -> dict[str, Any]:
    """Return the parent's settings, less those that tell its preset from this one."""
    ours, theirs = recipe_for(model), recipe_for(parent.model)
    differing = {key for key, _ in ours.preset.items() ^ theirs.preset.items()}
    if ours.settings is not theirs.settings or "conditioned" in differing:
        raise SkyError(f"a {parent.model} run cannot start a {model}. Omit --model.")
    return parent.model_dump(exclude=_NOT_INHERITED | differing)


def _select(pyramid: Pyramid, settings: Settings, resolution: int) -> list[int]:
    matching = pyramid.select(settings.where)
    if not len(pyramid):
        raise SkyError(f"{pyramid.path}: holds no skies. Add some with `skyprep build-pyramid`.")
    if not matching:
        raise SkyError(f"{pyramid.path}: no sky matches {settings.where!r}. Change --where.")
    widths = {
        index: pyramid.catalogue[index].native_width // stored_per_dome_pixel(pyramid)
        for index in matching
    }
    indices = [index for index, width in widths.items() if width >= resolution]
    if not indices:
        raise SkyError(
            f"{pyramid.path}: its skies make domes of at most {max(widths.values())} px, "
            f"not {resolution} px. Add larger skies, or start afresh at a lower resolution "
            "in --config."
        )
    if settings.where or not recipe_for(settings.model).clear_skies_only:
        return indices
    clear = [index for index in indices if pyramid.catalogue[index].weather == "clear"]
    # L1 learns the median, which is still clear sky while clouds cover less than half.
    clear = clear or [index for index in indices if pyramid.catalogue[index].cloud_cover < 0.5]
    if not clear:
        raise SkyError(
            f"{pyramid.path}: no clear skies for {settings.model}. Choose others with --where."
        )
    return clear


def _hold_out(pyramid: Pyramid, settings: Settings, seen: set[str]) -> tuple[str, ...]:
    if settings.held_out_groups is not None:
        allowed = {entry.group for entry in pyramid.catalogue} - seen
        if wrong := sorted(set(settings.held_out_groups) - allowed):
            raise SkyError(
                f"{pyramid.path}: has no unseen group {wrong[0]!r}. Correct held_out_groups."
            )
        return settings.held_out_groups
    indices = _select(pyramid, settings, settings.resolution)
    groups = {pyramid.catalogue[index].group for index in indices}
    if len(groups) < _FEWEST_GROUPS_TO_SPLIT or not settings.holdout:
        return ()
    count = min(max(round(settings.holdout * len(groups)), 1), len(groups) - 1)
    # Ordered by hash and not by seed, so that runs on the same skies can be compared.
    order = sorted(groups - seen, key=lambda group: hashlib.sha256(group.encode()).digest())
    return tuple(sorted(order[:count]))


def _fit_encoding(skies: SkySet) -> Encoding:
    survey = skies.survey
    encoding = Encoding.fit(survey.radiance.masked_select(survey.mask > 0))
    # The survey is small, and a highlight may be as much brighter as a pixel is smaller.
    sharper = (skies.settings.resolution / survey.mask.shape[-1]) ** 2
    gain = sharper if skies.settings.sun_in_image else min(sharper, 4)
    return encoding.model_copy(update={"ceiling": encoding.ceiling * gain})


def _weakest_scale(skies: SkySet) -> Scale:
    scales = {entry.scale for entry in skies.entries}
    if scales - {"calibrated", "exif"}:
        return "anchored"
    return "exif" if "exif" in scales else "calibrated"


def _describe(skies: SkySet) -> tuple[TrainingSky, ...]:
    return tuple(
        TrainingSky(name=entry.name, sun=entry.sun_direction, cloud_cover=entry.cloud_cover)
        for entry in skies.entries
    )
