"""Turn the rows of a table into records. Items and search documents are both made from these."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight._core.progress import log
from nearsight.datasets._cells import names_in, text_in, texts_in
from nearsight.datasets._columns import (
    LANGUAGES,
    Columns,
    Need,
    TableSource,
    choose_columns,
    header_score,
    is_karpathy,
    unusual_columns,
)
from nearsight.datasets._file_names import find_files
from nearsight.datasets._formats import open_table
from nearsight.datasets._imagefolder import metadata_tables, split_of_folder
from nearsight.datasets._items import split_name
from nearsight.datasets._rows import Row, Table, check_size


@dataclass(slots=True)
class Record:
    """The values of one row."""

    place: str  # The table and its unit, such as "captions.csv, line".
    number: int
    name: str  # The file as the table names it.
    id: str
    split: str
    captions: tuple[str, ...]
    labels: tuple[str, ...]
    tags: tuple[str, ...]
    texts: tuple[tuple[str, str], ...]  # Pairs of a language and a text to search.
    file: Path | None = None

    def error(self, problem: object) -> NearsightError:
        return row_error(self.place, self.number, problem)


def row_error(place: str, number: int, problem: object) -> NearsightError:
    return NearsightError(f"{place} {number}: {str(problem).rstrip('.')}.")


def read_records(source: TableSource, need: Need) -> list[Record]:
    """Read a table or an imagefolder, find its files, and report any choice that was made."""
    is_folder = source.path.is_dir()
    files = metadata_tables(source) if is_folder else [source.path]
    records: list[Record] = []
    choices: list[str] = []
    n_bytes = n_values = 0
    for file in files:
        table = open_table(file, lambda names: header_score(names, source.columns, need))
        if not table.columns and file.suffix.lower() in (".json", ".jsonl", ".ndjson"):
            continue  # JSON without rows has no header to check.
        columns = choose_columns(file, table.columns, source.columns, need)
        if len(files) > 1 and "id" not in source.columns:
            columns["id"] = []  # Each split may number its rows from zero.
        first = len(records)
        for record in _records(file, table, columns, need):
            records.append(record)
            # A compressed format stores a repeated value once, so only reading shows its size.
            texts = [*record.captions, *record.labels, *record.tags]
            texts += [text for _, text in record.texts]
            n_values += len(texts)
            n_bytes += len(record.name) + len(record.id) + sum(map(len, texts))
            check_size(source.path, n_bytes, len(records), n_values)
        del table  # A JSON document is large, and is no longer needed.
        choices += unusual_columns(columns) + _add_files(file, records[first:])
        if need == "documents" and "file" not in (*columns["file"], *source.columns):
            choices += _drop_absent_files(records[first:])
        if is_folder:
            _add_subfolder(file.parent.relative_to(source.path), records[first:])
    if choices:
        log.warning(f"{source}: taking {'; '.join(dict.fromkeys(choices))}.")
    return records


def _records(file: Path, table: Table, columns: Columns, need: Need) -> Iterator[Record]:
    place = f"{file}, {table.unit}"
    languages = [name for name in LANGUAGES if name in table.columns and need == "documents"]
    caption_columns = set(columns["caption"]) - set(languages)
    label_columns = [] if need == "documents" else columns["labels"]
    karpathy = is_karpathy(table.columns)
    needed = {*languages, *(name for names in columns.values() for name in names)}
    for number, row in table.rows(needed | {"filepath"} if karpathy else needed):
        try:
            name = _file_name(row, columns["file"])
            split = split_name(text_in(row, *columns["split"]))
            if karpathy and name:
                split = "train" if split == "restval" else split
                folder = _file_name(row, ["filepath"]).removesuffix(name)
                name = f"{folder}/{name}" if folder and columns["file"] == ["filename"] else name
            yield Record(
                place,
                number,
                name and os.path.normpath(name),
                text_in(row, *columns["id"]),
                sys.intern(split),
                tuple(texts_in(row, *filter(caption_columns.__contains__, row))),
                tuple(names_in(row, *label_columns)),
                tuple(names_in(row, *columns["tags"])),
                tuple((key, text) for key in languages for text in texts_in(row, key)),
            )
        except NearsightError as error:
            raise row_error(place, number, error) from None


def _file_name(row: Row, columns: list[str]) -> str:
    for column in columns:
        cell = row.get(column)
        # Hugging Face writes a picture as its bytes and its path.
        if isinstance(cell, bytes) or (isinstance(cell, dict) and cell.get("bytes")):
            raise NearsightError(
                f"{column!r} holds the picture itself. Save the pictures as files, and write "
                "their names in the table"
            )
        if isinstance(cell, dict) and "path" in cell:
            row = {column: cell["path"]}
    return text_in(row, *columns).replace("\\", "/")


def _add_files(table: Path, records: list[Record]) -> list[str]:
    """Set the file of each record. If the files are in other folders, return a note of it."""
    names = dict.fromkeys(record.name for record in records if record.name)
    files, folders = find_files(table, names)
    for record in records:
        record.file = files.get(record.name)
    more = f" and {len(folders) - 3:,} more folders" if len(folders) > 3 else ""
    return [f"the files in {', '.join(folders[:3])}{more}"] if folders else []


def _drop_absent_files(records: list[Record]) -> list[str]:
    """In a table with ids, a column such as `image` may hold web addresses. It is then unused."""
    files = [record.file for record in records if record.file]
    if not files or not all(record.id for record in records) or any(map(os.path.exists, files)):
        return []
    for record in records:
        record.name, record.file = "", None
    return ["only the text, because none of these files exists"]


def _add_subfolder(subfolder: Path, records: list[Record]) -> None:
    """Name the files from the top of an imagefolder, and take their splits from their folders."""
    for record in records:
        if record.name:
            path = subfolder / record.name
            record.name = path.as_posix()
            splits = filter(None, map(split_of_folder, path.parts[:-1]))
            record.split = record.split or next(splits, "")
