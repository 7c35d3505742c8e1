"""Read a user's table as a dataset.

Rows that name the same file are one item, which is how a picture gets several captions.
"""

from pathlib import Path

from nearsight._core.checks import check_caption
from nearsight._core.errors import NearsightError
from nearsight._core.progress import log
from nearsight.datasets._columns import Need, TableSource
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets._records import Record, read_records


def read_table(source: TableSource, need: Need) -> Dataset:
    table = source.path
    records_by_file = _grouped(read_records(source, need))
    if not records_by_file:
        raise NearsightError(f"{table} lists no files.")
    use_ids = "id" in source.columns or not _has_row_ids(records_by_file)
    if not use_ids:
        log.warning(f"{table} has another id in each row, so the file names are used as ids.")

    splits: dict[str, list[Item]] = {}
    name_by_id: dict[str, str] = {}
    for file in list(records_by_file):
        records = records_by_file.pop(file)  # Free the records as the items take their place.
        name = records[0].name
        item_id = (use_ids and _common_value(records, "id")) or name
        if name_by_id.setdefault(item_id, name) != name:
            raise NearsightError(
                f"{table} gives the id {item_id!r} to both {name_by_id[item_id]} and {name}."
            )
        item = Item(
            item_id,
            file,
            tuple(caption for record in records for caption in _captions(record)),
            tuple(dict.fromkeys(label for record in records for label in record.labels)),
            tuple(dict.fromkeys(tag for record in records for tag in record.tags)),
        )
        splits.setdefault(_common_value(records, "split") or "train", []).append(item)
    return Dataset(f"{table.absolute().parent.name}/{table.name}", splits)


def _grouped(records: list[Record]) -> dict[Path, list[Record]]:
    records_by_file: dict[Path, list[Record]] = {}
    for record in records:
        if record.file is None:
            raise record.error("the row names no file")
        records_by_file.setdefault(record.file, []).append(record)
    return records_by_file


def _has_row_ids(records_by_file: dict[Path, list[Record]]) -> bool:
    """Return whether the ids number the captions, and not the files."""
    ids = [record.id for records in records_by_file.values() for record in records]
    return len(ids) > len(records_by_file) and all(ids) and len(set(ids)) == len(ids)


def _common_value(records: list[Record], role: str) -> str:
    """Return the id or the split of one file. Its rows must agree, or leave the cell empty."""
    earlier = ""
    for record in records:
        value = getattr(record, role)
        if value and earlier and value != earlier:
            raise record.error(f"{record.name} has the {role} {value!r}, and {earlier!r} above")
        earlier = earlier or value
    return earlier


def _captions(record: Record) -> list[str]:
    try:
        return [check_caption(" ".join(text.split())) for text in record.captions]
    except NearsightError as error:
        raise record.error(error) from None
