"""A user's table: a `file` column and, as needed, `caption`, `labels`, `tags`, `id` and `split`.

Rows that name the same file are one item, which is how a picture gets several captions.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from nearsight._checks import check_caption
from nearsight._errors import NearsightError
from nearsight.datasets._items import Dataset, Item, split_name
from nearsight.datasets._rows import Row, read_rows

_CAPTION = re.compile(r"captions?[ _-]?\d*")


@dataclass
class _Draft:
    """An item whose rows are still being read."""

    name: str
    id: str = ""
    split: str = ""
    captions: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)

    def absorb(self, row: Row) -> None:
        for column, value in (("id", _one(row, "id")), ("split", split_name(_one(row, "split")))):
            earlier = getattr(self, column)
            if value and earlier and value != earlier:
                raise NearsightError(
                    f"{self.name} has the {column} {value!r}, and {earlier!r} above"
                )
            setattr(self, column, earlier or value)
        for text in _texts(row, *filter(_CAPTION.fullmatch, row)):
            self.captions.append(check_caption(" ".join(text.split())))
        self.labels += _names(row, "labels", "label")
        self.tags += _names(row, "tags", "tag")


def read_table(table: Path) -> Dataset:
    drafts: dict[Path, _Draft] = {}
    folder = table.parent.resolve()  # so that ".." leaves the real folder, not a link to it
    for number, row in read_rows(table, "file"):
        try:
            if not (name := _one(row, "file").replace("\\", "/")):
                raise NearsightError("the row names no file")
            file = Path(os.path.normpath(folder / name))
            drafts.setdefault(file, _Draft(os.path.normpath(name))).absorb(row)
        except NearsightError as error:
            raise NearsightError(f"{table}, line {number}: {str(error).rstrip('.')}.") from None
    if not drafts:
        raise NearsightError(f"{table} lists no files.")

    splits: dict[str, list[Item]] = {}
    owners: dict[str, str] = {}
    for file, draft in drafts.items():
        item_id = draft.id or draft.name
        if owners.setdefault(item_id, draft.name) != draft.name:
            raise NearsightError(
                f"{table} gives the id {item_id!r} to both {owners[item_id]} and {draft.name}."
            )
        labels, tags = (tuple(dict.fromkeys(names)) for names in (draft.labels, draft.tags))
        item = Item(item_id, file, tuple(draft.captions), labels, tags)
        splits.setdefault(draft.split or "train", []).append(item)
    return Dataset(f"{table.absolute().parent.name}/{table.name}", splits)


def _texts(row: Row, *columns: str) -> list[str]:
    """What these cells hold, trimmed and without blanks. In JSON a cell may be a list."""
    texts = []
    for column in columns:
        cell = row.get(column)
        for value in cell if isinstance(cell, list) else [cell]:
            if isinstance(value, dict | list | bool):
                raise NearsightError(f"{column!r} must be text or a list of texts")
            if value is not None and (text := str(value).strip()):
                texts.append(text)
    return texts


def _one(row: Row, column: str) -> str:
    texts = _texts(row, column)
    if len(texts) > 1:
        raise NearsightError(f"{column!r} must be a single value")
    return "".join(texts)


def _names(row: Row, *columns: str) -> list[str]:
    parts = (part.strip() for text in _texts(row, *columns) for part in text.split("|"))
    return [part for part in parts if part]
