"""Checks and limits that several parts share."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypeVar

from nearsight._core.errors import NearsightError, choose

T = TypeVar("T")

MAX_BITS = 65_536
MAX_CAPTION_LENGTH = 10_000  # characters


def check_count(value: int, name: str, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < minimum:
        raise NearsightError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def check_positive(value: float, name: str, *, or_zero: bool = False) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or not (value or or_zero):
        bound = "0 or more" if or_zero else "more than 0"
        raise NearsightError(f"{name} must be {bound}, not {value!r}.")
    return float(value)


def renamed(name: str, value: T | None, old_name: str, old_value: T, old_default: T) -> T:
    """The value of a setting that has a new name and an old one. The new one defaults to None."""
    if value is None:
        return old_value
    if old_value not in (old_default, value):
        raise NearsightError(f"{old_name} is the old name of {name}. Give only one of them.")
    return value


def is_large_loss(n_lost: int, n_total: int) -> bool:
    """A store that would lose more than a tenth of what it holds needs the user's consent."""
    return 10 * n_lost > n_total


def check_precision(precision: str) -> str:
    choose(dict.fromkeys(("exact", "fast")), precision, "precision")
    return precision


def check_method(method: str) -> str:
    choose(dict.fromkeys(("paper", "best")), method, "method")
    return method


def check_bits(n_bits: int) -> int:
    if not isinstance(n_bits, Integral) or not 8 <= n_bits <= MAX_BITS or n_bits % 8:
        raise NearsightError(
            f"n_bits must be a multiple of 8 from 8 to {MAX_BITS:,}, not {n_bits!r}."
        )
    return int(n_bits)


def as_list(values: Any, name: str, expected: str = "a list") -> list[Any]:
    """Refuse a string, a mapping or a DataFrame, which would give letters, keys or names."""
    is_table = hasattr(values, "columns")
    if is_table or isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise NearsightError(f"{name} must be {expected}, not {type(values).__name__}.")
    return list(values)


def texts_per_item(values: Any, name: str, n_items: int | None = None) -> list[list[str]]:
    """A list of texts for each item, such as its captions or tags. A text counts as a list of one.

    A string or a mapping is refused: iterating over it would give its letters or its keys.
    """
    if hasattr(values, "columns"):  # a DataFrame, which would give the names of its columns
        values = [row.dropna().tolist() for _, row in values.iterrows()]
    items = []
    for row, value in enumerate(as_list(values, name, "a list with a list of texts for each row")):
        is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        items.append(list(value) if is_list else [] if value is None else [value])
        if wrong := [text for text in items[-1] if not isinstance(text, str)]:
            raise NearsightError(f"{name} must be texts, but row {row} has {wrong[0]!r}.")
    if n_items not in (None, len(items)):
        raise NearsightError(f"There are {n_items:,} rows, but {name} for {len(items):,}.")
    return items


def check_caption(caption: str) -> str:
    if not isinstance(caption, str):
        raise NearsightError(f"A caption must be text, not {caption!r}.")
    if len(caption) > MAX_CAPTION_LENGTH:
        raise NearsightError(
            f"A caption has {len(caption):,} characters; the limit is {MAX_CAPTION_LENGTH:,}."
        )
    return caption
