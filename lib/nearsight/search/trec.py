"""Runs in TREC's format."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from nearsight._core.errors import NearsightError


def _field(text: str) -> str:
    """White space would split a field, so it is written as in an address: %20."""
    return re.sub(r"\s", lambda space: quote(space[0]), text)


def trec_lines(topic: str, ids: Sequence[str], name: str) -> Iterator[str]:
    """The score only counts down, since trec_eval would reorder equal ones."""
    fields = list(map(_field, ids))
    if twice := [field for field, count in Counter(fields).items() if count > 1]:
        raise NearsightError(f"Two ids are both written {twice[0]} in a run. Change one.")
    for rank, document in enumerate(fields, start=1):
        yield f"{_field(topic)} Q0 {document} {rank} {len(ids) + 1 - rank} {name}\n"
