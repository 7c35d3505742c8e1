"""Read the values in one row of a table."""

import re

from nearsight._core.errors import NearsightError
from nearsight.datasets._rows import Row

_CAPTION_COLUMN = re.compile(r"captions?[ _-]?\d*")


def texts_in(row: Row, *columns: str) -> list[str]:
    """Return the trimmed texts of these cells, without blank ones. A JSON cell may be a list."""
    texts = []
    for column in columns:
        cell = row.get(column)
        for value in cell if isinstance(cell, list) else [cell]:
            if isinstance(value, dict | list | bool):
                raise NearsightError(f"{column!r} must be text or a list of texts")
            if value is not None and (text := str(value).strip()):
                texts.append(text)
    return texts


def text_in(row: Row, column: str) -> str:
    texts = texts_in(row, column)
    if len(texts) > 1:
        raise NearsightError(f"{column!r} must be a single value")
    return "".join(texts)


def names_in(row: Row, *columns: str) -> list[str]:
    """Return the labels or tags in these cells, which are separated by `|`."""
    parts = (part.strip() for text in texts_in(row, *columns) for part in text.split("|"))
    return [part for part in parts if part]


def captions_in(row: Row) -> list[str]:
    return texts_in(row, *filter(_CAPTION_COLUMN.fullmatch, row))
