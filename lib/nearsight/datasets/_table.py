"""Read a user's table.

It has a `file` column, and optionally `caption`, `labels`, `tags`, `id` and `split`.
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
class _PartialItem:
    """An item whose rows are still being read."""

    name: str
    id: str = ""
    split: str = ""
    captions: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)

    def add_row(self, row: Row) -> None:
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
    partial_items: dict[Path, _PartialItem] = {}
    # Resolve links first, so that ".." means the parent of the real folder.
    folder = table.parent.resolve()
    for line_number, row in read_rows(table, "file"):
        try:
            if not (name := text_in(row, "file").replace("\\", "/")):
                raise NearsightError("the row names no file")
            file = Path(os.path.normpath(folder / name))
            partial_items.setdefault(file, _PartialItem(os.path.normpath(name))).add_row(row)
        except NearsightError as error:
            raise NearsightError(
                f"{table}, line {line_number}: {str(error).rstrip('.')}."
            ) from None
    if not partial_items:
        raise NearsightError(f"{table} lists no files.")

    splits: dict[str, list[Item]] = {}
    name_by_id: dict[str, str] = {}
    for file, partial in partial_items.items():
        item_id = partial.id or partial.name
        if name_by_id.setdefault(item_id, partial.name) != partial.name:
            raise NearsightError(
                f"{table} gives the id {item_id!r} to both {name_by_id[item_id]} "
                f"and {partial.name}."
            )
        labels, tags = (tuple(dict.fromkeys(names)) for names in (partial.labels, partial.tags))
        item = Item(item_id, file, tuple(partial.captions), labels, tags)
        splits.setdefault(partial.split or "train", []).append(item)
    return Dataset(f"{table.absolute().parent.name}/{table.name}", splits)
