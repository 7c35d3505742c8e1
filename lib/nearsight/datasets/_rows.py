"""What the readers of all table formats share: the form of their result, and the size limits."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError

# A table is held in memory. docs/data.md gives the memory that these limits lead to.
MAX_TABLE_BYTES = 250 * 10**6
MAX_ROWS = 1_000_000
MAX_VALUES = 5_000_000  # Captions, labels and tags. One cell may hold many of them.
MAX_HEADER_LINE = 50  # A title may come before the header.

Row = dict[str, Any]
NumberedRows = Iterator[tuple[int, Row]]
# It says whether a row of column names is the header: 0 is no, 1 is perhaps, and 2 is yes.
HeaderTest = Callable[[list[str]], int]


@dataclass(frozen=True)
class Table:
    """The column names of a table, in lower case, and a way to read its rows."""

    columns: list[str]
    # It takes the columns that are needed. A format may leave out the others.
    rows: Callable[[Collection[str]], NumberedRows]
    unit: str = "line"  # What the number of a row counts, for messages.


def column_name(name: str) -> str:
    return name.strip().lower()


def best_header(file: Path, candidates: Iterable[list[str]], is_header: HeaderTest) -> int:
    """Return the position of the header among the candidates.

    If there is none, it is the widest candidate, so that a message can list the table's columns.
    """
    ranks = [
        (score := is_header(names), 0 if score else sum(map(bool, names)), -position, names)
        for position, names in enumerate(candidates)
    ]
    score, _, negative_position, names = max(ranks, default=(0, 0, 0, []))
    if score and (duplicates := {name for name in names if name and names.count(name) > 1}):
        raise NearsightError(f"{file} has two columns named {min(duplicates)!r}.")
    return -negative_position


def check_size(file: Path, n_bytes: int = 0, n_rows: int = 0, n_values: int = 0) -> None:
    if n_bytes > MAX_TABLE_BYTES:
        limit = f"{MAX_TABLE_BYTES / 1e6:g} MB without compression"
    elif n_rows > MAX_ROWS:
        limit = f"{MAX_ROWS:,} rows"
    elif n_values > MAX_VALUES:
        limit = f"{MAX_VALUES:,} captions, labels and tags"
    else:
        return
    raise NearsightError(
        f"{file} is too large to read; the limit is {limit}. Split it, and add the parts one at "
        "a time."
    )


def check_line_count(file: Path) -> None:
    """Refuse a text file with too many rows before any of them is parsed."""
    with file.open("rb") as stream:
        n_lines = sum(block.count(b"\n") for block in iter(partial(stream.read, 2**20), b""))
    check_size(file, n_rows=n_lines - MAX_HEADER_LINE)
