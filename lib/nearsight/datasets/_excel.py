"""Read a sheet of an Excel workbook as a table."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError
from nearsight._core.progress import log
from nearsight.datasets._rows import (
    MAX_HEADER_LINE,
    HeaderTest,
    NumberedRows,
    Table,
    best_header,
    check_size,
    column_name,
)


def open_excel(file: Path, is_header: HeaderTest) -> Table:
    """Open the first sheet that has a header."""
    headers: dict[str, tuple[int, list[str]]] = {}
    with _workbook(file) as workbook:
        for sheet in workbook.worksheets:
            first_rows = islice(_cells(sheet), MAX_HEADER_LINE)
            candidates = [list(map(column_name, cells)) for cells in first_rows] or [[]]
            position = best_header(file, candidates, is_header)
            headers[sheet.title] = position + 1, candidates[position]
        title = max(headers, key=lambda title: is_header(headers[title][1]))
    header_row, columns = headers[title]

    def rows() -> NumberedRows:
        if sum(bool(is_header(names)) for _, names in headers.values()) > 1:
            log.warning(f"{file} has several sheets with a table. Only {title!r} is read.")
        with _workbook(file) as workbook:
            for number, cells in islice(enumerate(_cells(workbook[title]), 1), header_row, None):
                if any(map(str.strip, cells)) and list(map(column_name, cells)) != columns:
                    yield number, dict(zip(columns, cells, strict=False))

    return Table(columns, lambda needed: rows(), "row")


@contextmanager
def _workbook(file: Path) -> Iterator[Any]:
    import openpyxl

    try:
        with file.open("rb") as stream:
            parts = zipfile.ZipFile(stream).infolist()
            check_size(file, sum(part.file_size for part in parts if ".xml" in part.filename))
            # openpyxl warns of styles that it does not know. They do not change the values.
            with warnings.catch_warnings(action="ignore"):
                workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            yield workbook
    except (NearsightError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on the errors of zipfile, zlib and its XML parser.
        raise NearsightError(
            f"{file} cannot be read as an Excel workbook ({error}). Save it again as .xlsx, "
            "without a password."
        ) from error


def _cells(sheet: Any) -> Iterator[list[str]]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the table short.
    for values in sheet.iter_rows(values_only=True):
        yield ["" if value is None else unescape(str(value)) for value in values]
