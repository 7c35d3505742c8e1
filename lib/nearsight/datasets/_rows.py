"""The rows of a CSV, TSV or JSON Lines file, as people and spreadsheets save them."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError
from nearsight.datasets.text_files import read_lines, read_text
from nearsight.media.files import MEDIA_SUFFIXES

SEPARATORS = ",\t;|"
TITLE_LINES = 50  # how far down the header may stand

Row = dict[str, Any]


def read_rows(file: Path, *keys: str) -> Iterator[tuple[int, Row]]:
    """Line numbers and rows, with column names in lower case. The header is the line with a key."""
    if file.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        return _json_rows(file)
    return _delimited_rows(file, keys)


def _column(name: str) -> str:
    return name.strip().lower()


def _json_rows(file: Path) -> Iterator[tuple[int, Row]]:
    for number, line in read_lines(file):
        try:
            row = json.loads(line, parse_constant=lambda name: None)  # NaN is an empty cell
        except json.JSONDecodeError as error:
            raise NearsightError(
                f"{file}, line {number}: not one JSON object on one line ({error.msg})."
            ) from error
        if not isinstance(row, dict):
            raise NearsightError(f"{file}, line {number}: not one JSON object on one line.")
        yield number, {_column(name): value for name, value in row.items()}


def _delimited_rows(file: Path, keys: tuple[str, ...]) -> Iterator[tuple[int, Row]]:
    lines = io.StringIO(read_text(file))
    number = 1
    try:
        header_line, separator, columns = _find_header(file, lines, keys)
        number = header_line + 1
        width = max(place for place, name in enumerate(columns, start=1) if name)
        rest = lines.readlines()
        unquoted = separator == "\t" and not _is_quoted(rest, separator)  # as TSV often is
        reader = csv.reader(
            rest,
            delimiter=separator,
            quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=True,
        )
        for cells in reader:
            if _swallows_a_row(cells, separator):
                raise csv.Error("a quoted value runs on into the next row")
            if any(cell.strip() for cell in cells[width:]):
                raise NearsightError(
                    f"{file}, line {number}: more cells than the header has. "
                    f"Put a value that contains {separator!r} in double quotes."
                )
            if any(cell.strip() for cell in cells) and list(map(_column, cells)) != columns:
                yield number, dict(zip(columns, cells, strict=False))
            number = header_line + reader.line_num + 1
    except csv.Error as error:
        too_long = f"a value is longer than {csv.field_size_limit():,} characters"
        cause = too_long if "field limit" in str(error) else error
        raise NearsightError(
            f"{file}, line {number}: {cause}. Check that every opening quote is closed, and that "
            "quotes inside a quoted value are doubled and nothing follows the closing one."
        ) from error


def _is_quoted(lines: list[str], separator: str) -> bool:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return not any(_swallows_a_row(cells, separator) for cells in rows)
    except csv.Error:
        return False


def _swallows_a_row(cells: list[str], separator: str) -> bool:
    """Two stray quotes make one value of the rows between them. Those rows name files."""
    lines = (line for cell in cells if "\n" in cell for line in cell.split("\n")[1:])
    parts = (part for line in lines if separator in line for part in line.split(separator))
    return any(Path(part.strip()).suffix.lower() in MEDIA_SUFFIXES for part in parts)


def _find_header(
    file: Path, lines: Iterator[str], keys: tuple[str, ...]
) -> tuple[int, str, list[str]]:
    """Consume lines up to the header; return its number, its separator and its columns."""
    for number, line in enumerate(islice(lines, TITLE_LINES), start=1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            columns = [_column(cell) for cell in cells]
            if set(keys) & set(columns):
                if twice := {name for name in columns if name and columns.count(name) > 1}:
                    raise NearsightError(f"{file} has two columns named {min(twice)!r}.")
                return number, separator, columns
    names = " or ".join(map(repr, keys))
    raise NearsightError(f"{file} has no header with a column named {names}.")
