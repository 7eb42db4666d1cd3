"""Tables as spreadsheets save them: any common separator, titles above the header, empty rows, any case."""

import ast
import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from showtell.assets.errors import ShowtellError

if TYPE_CHECKING:
    from _csv import Reader

Columns = Mapping[str, Sequence[str]]  # a column's name in the code -> its other headings
HEADER_WITHIN_LINES = 50
# Many programs write tab-separated cells without quoting, so `"Hi" she says` is plain text.
_OPENS_WITH_QUOTATION = re.compile(r'(?<![^\t]) *"[^"\t\n]+"[^"\t\n][^\t\n]*')


class Row(NamedTuple):
    place: str  # "line 12"
    cells: dict[str, str]  # by column name, stripped
    separator: str


def read_rows(path: Path, text: str, required: Columns, optional: Columns | None = None) -> Iterator[Row]:
    lines = io.StringIO(text).readlines()
    start, separator, header = _find_header(path, lines, required)
    columns = _positions(header, {**required, **(optional or {})})
    reader = cell_reader(lines[start + 1 :], separator)
    while True:
        place = f"line {start + 2 + reader.line_num}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise ShowtellError(f"{path}, {place}: a quote is misplaced or not closed ({error})") from error
        if any(cells[len(header) :]):
            raise ShowtellError(
                f"{path}, {place}: {len(cells)} cells under {len(header)} headings. "
                f"Put quotes around a cell that holds {separator!r}"
            )
        if any(cells) and cells != header:  # joined files repeat their header
            cells += [""] * len(header)
            yield Row(place, {name: cells[index] for name, index in columns.items()}, separator)


def cell_reader(lines: list[str], separator: str) -> Reader:
    if separator == "\t":
        lines = [_OPENS_WITH_QUOTATION.sub(_quoted, line) for line in lines]
    # Strict, or a quote left open would swallow the rows below it.
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _quoted(cell: re.Match[str]) -> str:
    return '"' + cell[0].replace('"', '""') + '"'


def whole_number(cells: dict[str, str], column: str) -> int:
    if not re.fullmatch(r"\d+(\.0)?", cells[column]):
        raise ValueError(f"{column} is {cells[column]!r}, not a whole number")
    return int(cells[column].removesuffix(".0"))


def list_cell(cell: str) -> list[Any]:
    """EPIC-KITCHENS writes lists as Python literals."""
    try:
        value = ast.literal_eval(cell or "[]")
    except SyntaxError, ValueError:
        value = None
    if not isinstance(value, list):
        raise ValueError(f"{cell!r} is not a list in square brackets")
    return value


def _find_header(path: Path, lines: list[str], required: Columns) -> tuple[int, str, list[str]]:
    nearest: dict[str, int] = {}
    place = "line 1"
    for index, line in enumerate(lines[:HEADER_WITHIN_LINES]):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
            found = _positions(cells, required)
            if len(found) == len(required):
                return index, separator, [cell.strip() for cell in cells]
            if len(found) > len(nearest):
                nearest, place = found, f"line {index + 1}"
    missing = ", ".join(name for name in required if name not in nearest)
    raise ShowtellError(f"{path}, {place}: expected a header with {', '.join(required)}; missing: {missing}")


def _positions(header: Sequence[str], columns: Columns) -> dict[str, int]:
    headings = [_plain(cell) for cell in header]
    positions = {}
    for name, others in columns.items():
        present = [heading for heading in map(_plain, (name, *others)) if heading in headings]
        if present:
            positions[name] = headings.index(present[0])
    return positions


def _plain(heading: str) -> str:
    """Makes "start" of "Start (s)" and "START_S". Other units stay, so milliseconds are never misread."""
    without_unit = re.sub(r"[\W_]+(s|secs?|seconds|(h+:)?mm:ss)\W*$", "", heading.lower())
    return re.sub(r"[\W_]", "", without_unit)
