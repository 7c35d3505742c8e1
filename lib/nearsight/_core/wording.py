"""Counts and long texts, as a `repr` or a view shows them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError


def counted(count: int, noun: str) -> str:
    """As in "1 item" and "6,000 items"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: object, length: int = 80) -> str:
    """The start of a long text, for a `repr`."""
    text = str(text)
    return text if len(text) <= length else f"{text[: length - 1]}…"


def described(kind: str, folder: Path, info: Callable[[], dict[str, Any]]) -> str:
    """The `repr` of a store. It does not fail if the store has gone since it was opened."""
    try:
        details = ", ".join(
            f"{name}={shortened(value)}"
            for name, value in info().items()
            if value is not None and name not in ("format", "fitted_at")
        )
    except NearsightError:
        details = "cannot be read"
    return f"<{kind} {str(folder)!r}: {details}>"
