"""Labels that the user sets in a CSV file, in place of the computed ones."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from skyprep.errors import SkyError
from skyprep.formats.find import SUFFIXES, sky_name
from skyprep.pyramid.catalogue import WEATHERS, Entry, weather_named
from skyprep.pyramid.filters import COLUMNS

_NAME_COLUMNS = ("file", "filename", "file_name", "name", "path", "image", "sky")
_RANGES = {
    "cloud_cover": (0, 1),
    "sun_visibility": (0, 1),
    "sun_azimuth": (0, 360),
    "sun_elevation": (-90, 90),
}
_SUN_DIRECTION = ("sun_azimuth", "sun_elevation")
_SETTABLE = ("weather", "group", *_RANGES)
_BLANK = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([%°]?)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([,'\s]\d{3})+(\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[-−+]?(0,\d+|[\d.\s]*,(\d{1,2}|\d{4,}))\s*[%°]?")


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
        automatic = {name: getattr(computed, name) for name in labels}
        return replace(computed, **labels, automatic=automatic, extra=self.extra)


def read_overrides(path: Path) -> dict[str, Row]:
    """Return the rows by `key`. Columns that are no label are kept, for filters to use."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SkyError(f'{path}: it is not UTF-8 text. Save it as "CSV UTF-8".') from error
    columns, lines = _table(path, text)
    name_column = next(name for name in _NAME_COLUMNS if name in columns)
    comma = any(_DECIMAL_COMMA.fullmatch(cell.strip()) for _, cells in lines for cell in cells)
    rows: dict[str, Row] = {}
    for number, cells in lines:
        if [_column_name(cell) for cell in cells] == columns:
            continue
        try:
            if any(cell.strip() for cell in cells[len(columns) :]):
                raise ValueError("it has more cells than the header. Quote cells that hold commas")
            given = {name: cell.strip() for name, cell in zip(columns, cells, strict=False) if name}
            file = given.pop(name_column, "")
            if not file or file.startswith("#"):
                continue
            row = _row(file, given, decimal_comma=comma)
            if rows.setdefault(_key(file), row) != row:
                raise ValueError(f"{file} was given other labels above. Keep one row")
        except ValueError as error:
            raise SkyError(f"{path}, line {number}: {error}.") from error
    return rows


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


def _table(path: Path, text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """Find the header, under any title, with the delimiter that splits it into most columns."""
    tables = []
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                columns = [_column_name(cell) for cell in cells]
                if len(columns) > 1 and set(columns) & set(_NAME_COLUMNS):
                    tables.append((columns, [(reader.line_num, cells) for cells in reader]))
        except csv.Error as error:
            raise SkyError(f"{path}, line {reader.line_num}: {error}. Save it as CSV.") from error
    if not tables:
        raise SkyError(
            f"{path}: no header names a column `file` and a label. Start with `file,weather`."
        )
    return max(tables, key=lambda table: len(table[0]))


def _column_name(cell: str) -> str:
    return re.sub(r"\W+", "_", cell.casefold()).strip("_")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _key(file: str) -> str:
    path = Path(_folded(file).replace("\\", "/"))
    return sky_name(path) if path.suffix in SUFFIXES else path.as_posix()


def _row(file: str, cells: dict[str, str], *, decimal_comma: bool) -> Row:
    given = {name: cell for name, cell in cells.items() if cell.casefold() not in _BLANK}
    values = {name: _value(name, cell, decimal_comma) for name, cell in given.items()}
    labels = {name: _label(name, given[name], values[name]) for name in _SETTABLE if name in given}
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


def _value(column: str, cell: str, decimal_comma: bool) -> str | float:
    """Return a cell's number, or its text if it has none. 50% is 0.5, unless the column is in %."""
    text = cell.replace("−", "-")
    if decimal_comma:
        text = text.translate(str.maketrans(",.", ".,"))
    if _THOUSANDS.fullmatch(text):
        text = re.sub(r"[,'\s]", "", text)
    found = _NUMBER.fullmatch(text.replace(",", "."))
    if not found:
        return cell
    return float(found[1]) / (100 if found[2] == "%" and "percent" not in column else 1)
