"""Failures that the user can mend. Commands print these as one line, without a traceback."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class NearsightError(ValueError):
    """Bad input or a missing prerequisite. The message says what to change.

    It is a `ValueError`, as scikit-learn's errors for a malformed array are.
    """


class UnreadableFile(NearsightError):
    """One file of a batch cannot be used; the others still can."""

    def __init__(self, file: Path, cause: object) -> None:
        self.cause = str(getattr(cause, "strerror", None) or cause)
        super().__init__(f"{file}: {self.cause}")


class NotWritten(NearsightError, OSError):
    """A store could not be changed, for example because the disk is full."""


def choose(table: Mapping[str, T], name: str, kind: str) -> T:
    """Look `name` up, or say which names exist."""
    if name not in table:
        raise NearsightError(f"There is no {kind} {name!r}. Choose from: {', '.join(table)}.")
    return table[name]
