"""Read the rows of a CSV, TSV or JSON Lines file, in the many forms that people save them in."""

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
MAX_HEADER_LINE = 50  # A title may come before the header.

Row = dict[str, Any]


def read_rows(file: Path, *key_columns: str) -> Iterator[tuple[int, Row]]:
    """Yield each line number and row, with the column names in lower case.

    The header is the first line that has one of the `key_columns`.
    """
    if file.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        return _json_rows(file)
    return _delimited_rows(file, key_columns)


def _column_name(name: str) -> str:
    return name.strip().lower()


def _json_rows(file: Path) -> Iterator[tuple[int, Row]]:
    for line_number, line in read_lines(file):
        try:
            row = json.loads(line, parse_constant=lambda name: None)  # NaN counts as an empty cell.
        except json.JSONDecodeError as error:
            raise NearsightError(
                f"{file}, line {line_number}: not one JSON object on one line ({error.msg})."
            ) from error
        if not isinstance(row, dict):
            raise NearsightError(f"{file}, line {line_number}: not one JSON object on one line.")
        yield line_number, {_column_name(name): value for name, value in row.items()}


def _delimited_rows(file: Path, key_columns: tuple[str, ...]) -> Iterator[tuple[int, Row]]:
    lines = io.StringIO(read_text(file))
    line_number = 1
    try:
        header_line, separator, columns = _find_header(file, lines, key_columns)
        line_number = header_line + 1
        width = max(position for position, name in enumerate(columns, start=1) if name)
        body_lines = lines.readlines()
        # TSV files often use no quoting, so a quote in them is ordinary text.
        unquoted = separator == "\t" and not _is_quoted(body_lines, separator)
        reader = csv.reader(
            body_lines,
            delimiter=separator,
            quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=True,
        )
        for cells in reader:
            if _has_runaway_quote(cells, separator):
                raise csv.Error("a quoted value runs on into the next row")
            if any(cell.strip() for cell in cells[width:]):
                raise NearsightError(
                    f"{file}, line {line_number}: more cells than the header has. "
                    f"Put a value that contains {separator!r} in double quotes."
                )
            if any(cell.strip() for cell in cells) and list(map(_column_name, cells)) != columns:
                yield line_number, dict(zip(columns, cells, strict=False))
            line_number = header_line + reader.line_num + 1
    except csv.Error as error:
        too_long = f"a value is longer than {csv.field_size_limit():,} characters"
        cause = too_long if "field limit" in str(error) else error
        raise NearsightError(
            f"{file}, line {line_number}: {cause}. Check that every opening quote is closed, and "
            "that quotes inside a quoted value are doubled and nothing follows the closing one."
        ) from error


def _is_quoted(lines: list[str], separator: str) -> bool:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return not any(_has_runaway_quote(cells, separator) for cells in rows)
    except csv.Error:
        return False


def _has_runaway_quote(cells: list[str], separator: str) -> bool:
    """Return whether two stray quotes have joined the rows between them into one value.

    Such a value is recognised by the file names in its later lines.
    """
    lines = (line for cell in cells if "\n" in cell for line in cell.split("\n")[1:])
    parts = (part for line in lines if separator in line for part in line.split(separator))
    return any(Path(part.strip()).suffix.lower() in MEDIA_SUFFIXES for part in parts)


def _find_header(
    file: Path, lines: Iterator[str], key_columns: tuple[str, ...]
) -> tuple[int, str, list[str]]:
    """Consume the lines up to the header, and return its number, separator and columns."""
    for line_number, line in enumerate(islice(lines, MAX_HEADER_LINE), start=1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            columns = [_column_name(cell) for cell in cells]
            if set(key_columns) & set(columns):
                if duplicates := {name for name in columns if name and columns.count(name) > 1}:
                    raise NearsightError(f"{file} has two columns named {min(duplicates)!r}.")
                return line_number, separator, columns
    names = " or ".join(map(repr, key_columns))
    raise NearsightError(f"{file} has no header with a column named {names}.")
