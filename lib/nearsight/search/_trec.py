"""Runs in TREC's format."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote


def _field(text: str) -> str:
    """White space would split a field, so it is written as in an address: %20."""
    return re.sub(r"\s", lambda space: quote(space[0]), text)


def trec_lines(topic: str, ids: Sequence[str], name: str) -> Iterator[str]:
    """The score only counts down, since trec_eval would reorder equal ones."""
    for rank, document in enumerate(ids, start=1):
        yield f"{_field(topic)} Q0 {_field(document)} {rank} {len(ids) + 1 - rank} {name}\n"
