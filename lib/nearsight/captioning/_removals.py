"""The last removals from a corpus, kept so that they can be undone."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nearsight._core.errors import NearsightError
from nearsight.captioning._tables import Tables
from nearsight.datasets import Item

MAX_REMOVALS = 10


@dataclass(frozen=True)
class Restored:
    """What `Corpus.undo` brought back.

    Attributes
    ----------
    items : int
        The number of items that are back.
    captions : int
        The number of captions that are back with their item.
    """

    items: int
    captions: int


@contextmanager
def undoable(tables: Tables, slots: Iterable[int], refits: bool = False) -> Iterator[None]:
    """Record the items in these slots, and what the code within this makes of them."""
    before = {slot: (tables.item(slot), tables.content(slot)) for slot in slots}
    vectors = {slot: tables.features([slot]).tobytes() for slot in before}
    yield
    if not before:
        return
    removal = tables.execute("SELECT coalesce(max(removal) + 1, 0) FROM removed").fetchone()[0]
    tables.execute("DELETE FROM removed WHERE removal <= ?", removal - MAX_REMOVALS)
    for slot, (item, content) in before.items():
        is_gone = tables.slot_of("content", content) is None
        after = Item(item.id, item.file) if is_gone else tables.item(slot)
        details = {
            "id": item.id,
            "content": content,
            "file": str(item.file),
            "captions": [item.captions, after.captions],
            "labels": [item.labels, after.labels],
            "refits": refits,
        }
        row = removal, slot, json.dumps(details), vectors[slot] if is_gone else None
        tables.execute("INSERT INTO removed VALUES (?, ?, ?, ?)", *row)


def undo(tables: Tables) -> Restored:
    """Reverse the last removal. What has been added since then stays."""
    last = "removal = (SELECT max(removal) FROM removed)"
    query = f"SELECT slot, details, vector FROM removed WHERE {last} ORDER BY slot"
    if not (rows := tables.execute(query).fetchall()):
        raise NearsightError("There is no removal to undo.")
    gone: dict[int, tuple[Item, str, np.ndarray]] = {}
    n_captions = 0
    for old_slot, text, vector in rows:
        details = json.loads(text)
        (captions, captions_after), (labels, labels_after) = details["captions"], details["labels"]
        n_captions += (Counter(captions) - Counter(captions_after)).total()
        if (slot := tables.slot_of("content", details["content"])) is not None:
            current = tables.item(slot)
            captions += _added(current.captions, captions, captions_after)
            labels += _added(current.labels, labels, labels_after)
            tables.set_captions(slot, captions, labels)
        elif vector is not None:
            item = Item(details["id"], Path(details["file"]), tuple(captions), tuple(labels))
            if tables.slot_of("id", item.id) is not None:
                item = replace(item, id=f"{item.id}~{details['content'][:8]}")
            gone[old_slot] = item, details["content"], np.frombuffer(vector, "<f4")
    if gone:
        items, contents, vectors = zip(*gone.values(), strict=True)
        tables.insert(items, contents, np.stack(vectors), list(gone))
    tables.execute(f"DELETE FROM removed WHERE {last}")
    if details["refits"]:
        tables.refit_as_before()
    return Restored(len(gone), n_captions)


def _added(current: Iterable[str], before: list[str], after: list[str]) -> list[str]:
    """The texts that came neither from before a removal nor from the removal itself."""
    return list((Counter(current) - (Counter(before) | Counter(after))).elements())
