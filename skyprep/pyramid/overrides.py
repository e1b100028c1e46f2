"""Labels that the user sets in a CSV file, in place of the computed ones."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Any

from skyprep.errors import SkyError
from skyprep.formats.find import SUFFIXES, sky_name
from skyprep.pyramid.catalogue import WEATHERS, Entry, weather_named
from skyprep.pyramid.filters import COLUMNS
from skyprep.pyramid.spreadsheet import Line, read_lines
from skyprep.sky.illuminance import illuminance
from skyprep.sky.labels import weather_for

_RANGES = {
    "cloud_cover": (0, 1),
    "sun_visibility": (0, 1),
    "sun_azimuth": (0, 360),
    "sun_elevation": (-90, 90),
}
_SUN_DIRECTION = ("sun_azimuth", "sun_elevation")
_SETTABLE = ("weather", "group", *_RANGES)


@dataclass(frozen=True)
class Row:
    file: str
    labels: dict[str, Any]
    extra: dict[str, str | float]

    def applied_to(self, entry: Entry) -> Entry:
        """Return the entry with these labels in place of any that were set before."""
        computed = replace(entry, **entry.automatic)
        labels = dict(self.labels)
        if computed.sun:
            # The disc was cut out where it stood, and must be drawn back there.
            labels = {name: labels[name] for name in labels if name not in _SUN_DIRECTION}
        labels = _consequences(computed, labels) | labels
        automatic = {name: getattr(computed, name) for name in labels}
        return replace(computed, **labels, automatic=automatic, extra=self.extra)


def overrides_of(entry: Entry) -> Row:
    """Return what the user has set on a stored sky."""
    labels = {name: getattr(entry, name) for name in entry.automatic if name in _SETTABLE}
    return Row(entry.name, labels, entry.extra)


def _consequences(computed: Entry, labels: dict[str, Any]) -> dict[str, Any]:
    """Return the labels that were worked out from those that the user now sets."""
    wanted, follow = replace(computed, **labels), dict[str, Any]()
    if "cloud_cover" in labels:
        follow["weather"] = weather_for(wanted.cloud_cover)
    if "sun_elevation" in labels:
        follow["sun_source"] = "labels"
    if follow and computed.scale == "relative" and not computed.sun:
        # With no disc, the anchor is the model's diffuse light over the sky's.
        new, old = (illuminance(e.sun_elevation, e.cloud_cover).diffuse for e in (wanted, computed))
        follow["anchor_gain"] = computed.anchor_gain * new / old
    return follow


def read_overrides(path: Path) -> dict[str, Row]:
    """Return the rows by `key`. Columns that are no label are kept, for filters to use."""
    rows: dict[str, Row] = {}
    for line in read_lines(path):
        try:
            row = _row(line)
            if rows.setdefault(_key(line.file), row) != row:
                raise ValueError(f"{line.file} was given other labels above. Keep one row")
        except ValueError as error:
            raise SkyError(f"{path}, line {line.number}: {error}.") from error
    return rows


def misspelt_columns(rows: Iterable[Row]) -> dict[str, str]:
    """Return each column of the user's own that is nearly a label's name, with that label."""
    own = sorted({name for row in rows for name in row.extra})
    return {name: near for name in own for near in get_close_matches(name, _SETTABLE, 1, 0.8)}


def match(rows: dict[str, Row], entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Return the skies that each row names. Either side may leave out leading folders."""
    by_stem = defaultdict(list)
    for entry in entries:
        name = _folded(entry.name)
        by_stem[PurePosixPath(name).name].append((f"/{name}", entry))
    matches = {}
    for key in rows:
        alike, path = by_stem[PurePosixPath(key).name], f"/{key}"
        exact = [entry for name, entry in alike if name == path]
        near = [entry for name, entry in alike if name.endswith(path) or path.endswith(name)]
        matches[key] = exact or (near if len({entry.name for entry in near}) == 1 else [])
    return matches


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _key(file: str) -> str:
    path = Path(_folded(file).replace("\\", "/"))
    return sky_name(path) if path.suffix in SUFFIXES else path.as_posix()


def _row(line: Line) -> Row:
    _, file, cells, values = line
    labels = {name: _label(name, cells[name], values[name]) for name in _SETTABLE if name in cells}
    return Row(file, labels, {name: values[name] for name in values if name not in COLUMNS})


def _label(column: str, cell: str, value: str | float) -> str | float:
    if column == "group":
        return cell
    if column == "weather":
        if weather := weather_named(cell):
            return weather
        raise ValueError(f"the weather {cell!r} is unknown. Use one of {', '.join(WEATHERS)}")
    low, high = _RANGES[column]
    if isinstance(value, str) or not low <= value <= high:
        raise ValueError(f"{column} is {cell!r}. Give a number from {low} to {high}")
    return value
