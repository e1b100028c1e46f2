"""Reading a table as spreadsheets save it: any delimiter, title rows and decimal commas."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from skyprep.errors import SkyError

_NAME_COLUMNS = ("file", "filename", "file_name", "name", "path", "image", "sky")
_BLANK = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([%°]?)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([,'\s]\d{3})+(\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[-−+]?(0,\d+|[\d.\s]*,(\d{1,2}|\d{4,}))\s*[%°]?")


class Line(NamedTuple):
    number: int
    file: str
    cells: dict[str, str]
    """The text of each other cell that is not blank, by column."""
    values: dict[str, str | float]
    """The same cells, as numbers where they hold one."""


def read_lines(path: Path) -> Iterator[Line]:
    """Yield the rows that name a file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SkyError(f'{path}: it is not UTF-8 text. Save it as "CSV UTF-8".') from error
    columns, lines = _table(path, text)
    name_column = next(name for name in _NAME_COLUMNS if name in columns)
    comma = any(_DECIMAL_COMMA.fullmatch(cell.strip()) for _, cells in lines for cell in cells)
    for number, cells in lines:
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise SkyError(
                f"{path}, line {number}: it has more cells than the header."
                " Quote cells that hold commas."
            )
        given = {name: cell.strip() for name, cell in zip(columns, cells, strict=False) if name}
        file = given.pop(name_column, "")
        if file and not file.startswith("#") and list(map(_column_name, cells)) != columns:
            given = {name: cell for name, cell in given.items() if cell.casefold() not in _BLANK}
            values = {name: _value(name, cell, comma) for name, cell in given.items()}
            yield Line(number, file, given, values)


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
