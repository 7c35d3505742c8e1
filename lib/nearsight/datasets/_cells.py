"""Read the values in one row of a table."""

import ast
import json
import re
import sys
import warnings
from contextlib import suppress
from typing import Any

from nearsight._core.errors import NearsightError
from nearsight.datasets._rows import Row

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ELEMENT = rf"(?:np\.\w+\()?({_QUOTED}|-?\d++|nan|None|null)\)?"
# Python and JSON separate the elements by commas, and NumPy by spaces. ast.literal_eval alone
# would join NumPy's elements into one string.
_ELEMENTS = re.compile(rf"\s*+(?:{_ELEMENT}(?:\s*+,\s*+|\s++|\Z))*+")
_SENTENCE_KEYS = ("raw", "caption", "text")


def text_in(row: Row, *columns: str) -> str:
    """Return the single value of a cell, such as a file name or an id."""
    texts = [text for column in columns for text in _texts(row.get(column), column)]
    if len(texts) > 1:
        raise NearsightError(f"{columns[0]!r} must be a single value")
    return "".join(texts)


def texts_in(row: Row, *columns: str, numbers: bool = False) -> list[str]:
    """Return the trimmed texts of these cells, without blank ones. A cell may be a list.

    A written list of numbers, such as `[1]`, is a list only if `numbers` is true.
    """
    return [
        text for column in columns for text in _texts(_unpacked(row.get(column), numbers), column)
    ]


def names_in(row: Row, *columns: str) -> list[str]:
    """Return the labels or tags in these cells, which are separated by `|`."""
    if not columns:
        return []
    texts = texts_in(row, *columns, numbers=True)
    parts = (part.strip() for text in texts for part in text.split("|"))
    return [sys.intern(part) for part in parts if part]  # The same few names fill many rows.


def _texts(cell: Any, column: str) -> list[str]:
    if isinstance(cell, str):
        return [text] if (text := cell.strip()) else []
    texts = []
    for value in cell if isinstance(cell, list) else [cell]:
        if isinstance(value, dict):  # Karpathy's files have an object for each sentence.
            value = next((value[key] for key in _SENTENCE_KEYS if key in value), value)
        if isinstance(value, dict | list | bool | bytes):
            raise NearsightError(f"{column!r} must be text or a list of texts")
        if value is not None and (text := str(value).strip()):
            texts.append(text)
    return texts


def _unpacked(cell: Any, numbers: bool) -> Any:
    """Return the elements of a list that was written as text. Any other cell stays as it is."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("[", "(", "{")):
        return cell
    if text[0] + text[-1] not in ("[]", "()", "{}") or not _ELEMENTS.fullmatch(text[1:-1]):
        return cell
    literals = re.findall(_ELEMENT, text)
    if text[0] == "(" and len(literals) == 1 and not text.endswith(",)"):
        return cell  # It is a quotation in brackets, and no tuple.
    if literals and not numbers and not any(literal[0] in "'\"" for literal in literals):
        return cell
    try:
        return list(map(_value, literals))
    except (SyntaxError, ValueError):
        return cell


def _value(literal: str) -> str | None:
    if literal[0] not in "'\"":
        return literal if literal[-1].isdigit() else None
    if "\\" not in literal:
        return literal[1:-1]
    with suppress(ValueError):
        return str(json.loads(literal))  # JSON's escapes for emoji differ from Python's.
    with warnings.catch_warnings(action="ignore"):  # Python warns of an unknown escape.
        return str(ast.literal_eval(literal))
