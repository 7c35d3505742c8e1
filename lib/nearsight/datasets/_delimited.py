"""Read the rows of a CSV or TSV file, in the many forms that people save them in."""

import csv
import re
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight.datasets._rows import (
    MAX_HEADER_LINE,
    HeaderTest,
    NumberedRows,
    Table,
    best_header,
    check_line_count,
    column_name,
)
from nearsight.datasets.text_files import stream_lines
from nearsight.media.files import MEDIA_SUFFIXES

SEPARATORS = ",\t;|"


def open_delimited(file: Path, is_header: HeaderTest) -> Table:
    check_line_count(file)
    # A line above csv's limit is no header. It is reported when the rows are read.
    first_lines = [
        line[: csv.field_size_limit()] for line in islice(stream_lines(file), MAX_HEADER_LINE)
    ]
    candidates = [
        list(map(column_name, next(csv.reader([line], delimiter=separator, skipinitialspace=True))))
        for line, separator in product(first_lines or [""], SEPARATORS)
    ]
    position = best_header(file, candidates, is_header)
    n_lines_above, separator_number = divmod(position, len(SEPARATORS))
    columns, separator = candidates[position], SEPARATORS[separator_number]
    return Table(columns, lambda needed: _rows(file, n_lines_above + 1, separator, columns))


def _rows(file: Path, header_line: int, separator: str, columns: list[str]) -> NumberedRows:
    def body() -> Iterator[str]:
        return islice(stream_lines(file), header_line, None)

    width = max(position for position, name in enumerate(columns, start=1) if name)
    # Files with tabs or bars often use no quoting, so a quote in them is ordinary text.
    unquoted = separator in "\t|" and not _is_quoted(body(), separator)
    reader = csv.reader(
        body(),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    line_number = header_line + 1
    try:
        for cells in reader:
            if _has_runaway_quote(cells, separator):
                raise csv.Error("a quoted value runs on into the next row")
            if any(cell.strip() for cell in cells[width:]):
                raise NearsightError(
                    f"{file}, line {line_number}: more cells than the header has. "
                    f"Put a value that contains {separator!r} in double quotes."
                )
            if columns[len(cells) - 1 : width] == ["comment_number", "comment"]:
                # One row of Flickr30k's results.csv lacks the separator after its number.
                cells[-1:] = re.split(r"(?<=\d)\s+", cells[-1], maxsplit=1)
            # A table that is copied from a chat or a web page may end in a Markdown fence.
            if (
                "".join(cells).strip() not in ("", "```")
                and list(map(column_name, cells)) != columns
            ):
                yield line_number, dict(zip(columns, cells, strict=False))
            line_number = header_line + reader.line_num + 1
    except csv.Error as error:
        too_long = f"a value is longer than {csv.field_size_limit():,} characters"
        cause = too_long if "field limit" in str(error) else error
        raise NearsightError(
            f"{file}, line {line_number}: {cause}. Check that every opening quote is closed, and "
            "that quotes inside a quoted value are doubled and nothing follows the closing one."
        ) from error


def _is_quoted(lines: Iterator[str], separator: str) -> bool:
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
