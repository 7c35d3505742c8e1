"""A user's table: a `file` column and, as needed, `caption`, `labels`, `tags`, `id` and `split`.

Rows that name the same file are one item, which is how a picture gets several captions.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path

from nearsight._core.checks import check_caption
from nearsight._core.errors import NearsightError
from nearsight.datasets._cells import captions_in, names_in, text_in
from nearsight.datasets._items import Dataset, Item, split_name
from nearsight.datasets._rows import Row, read_rows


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
        for column, value in (
            ("id", text_in(row, "id")),
            ("split", split_name(text_in(row, "split"))),
        ):
            earlier = getattr(self, column)
            if value and earlier and value != earlier:
                raise NearsightError(
                    f"{self.name} has the {column} {value!r}, and {earlier!r} above"
                )
            setattr(self, column, earlier or value)
        for text in captions_in(row):
            self.captions.append(check_caption(" ".join(text.split())))
        self.labels += names_in(row, "labels", "label")
        self.tags += names_in(row, "tags", "tag")


def read_table(table: Path) -> Dataset:
    drafts: dict[Path, _Draft] = {}
    folder = table.parent.resolve()  # so that ".." leaves the real folder, not a link to it
    for number, row in read_rows(table, "file"):
        try:
            if not (name := text_in(row, "file").replace("\\", "/")):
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
