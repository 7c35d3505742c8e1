"""Read a result file, which has one caption for each id, and the references to score it with."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from nearsight._core.checks import check_caption
from nearsight._core.errors import NearsightError
from nearsight._storage.ids import id_text
from nearsight.datasets._columns import NoFileColumn, TableSource
from nearsight.datasets._folder import is_plain, is_table, read_folder
from nearsight.datasets._formats import open_table
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets._json_tables import open_json
from nearsight.datasets._rows import Table, column_name
from nearsight.datasets._table import read_table
from nearsight.datasets.catalogue import read_published
from nearsight.datasets.text_files import read_text

# The first name that a file has is used. In COCO's records, `id` numbers the captions.
ID_COLUMNS = ("image_id", "video_id", "id", "file", "file_name", "filename", "image")
CAPTION_COLUMNS = ("caption", "prediction", "captions", "sentence", "text")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet")
# A JSON object with one of these keys is a record or holds records. Its keys are not ids.
_TABLE_KEYS = {*ID_COLUMNS, *CAPTION_COLUMNS, "annotations", "images", "data"}


def read_results(file: Path) -> dict[str, str]:
    """Return the captions by id, from COCO's JSON, JSON Lines, a JSON object by id, or a table."""
    if file.suffix.lower() in TABLE_SUFFIXES:
        entries = _table_entries(file, open_table(file, _header_score))
    elif (pairs := _pairs_by_id(file)) is not None:
        entries = ((str(file), key, value) for key, value in pairs)
    else:
        entries = _table_entries(file, open_json(file))
    captions: dict[str, str] = {}
    for place, key, value in entries:
        texts = _texts(place, key, value)
        if key in captions or len(texts) > 1:
            raise NearsightError(
                f"{place}: the id {key} has more than one caption. A result file has one for "
                "each id."
            )
        if not texts:
            raise NearsightError(f"{place}: the id {key} has no caption.")
        captions[key] = " ".join(texts[0].split())
    if not captions:
        raise NearsightError(f"{file} has no captions.")
    return captions


def read_references(source: TableSource) -> Dataset:
    """Read a source for its captions. Its pictures need not exist, or even be named."""
    path = source.path
    if not is_table(source):
        if is_plain(path):
            return read_folder(path, "captions")
        return read_published(path, captions_only=True)
    try:
        return read_table(source, "captions")
    except NoFileColumn:
        if path.suffix.lower() == ".json" and (pairs := _pairs_by_id(path)):
            texts_by_id: dict[str, list[str]] = {}
            for key, value in pairs:
                texts_by_id.setdefault(key, []).extend(_texts(str(path), key, value))
            items = [Item(key, Path(key), tuple(texts)) for key, texts in texts_by_id.items()]
            return Dataset(path.name, {"train": items})
        if "id" not in open_table(path, _header_score).columns:
            raise
    return read_table(TableSource(path, {**source.columns, "file": "id"}), "captions")


class _JsonObject(dict[str, Any]):
    """It also keeps its pairs, because a dict silently drops a key that is repeated."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _pairs_by_id(file: Path) -> list[tuple[str, Any]] | None:
    """Return the ids and values of a JSON object by id, or None if the file is something else."""
    text = read_text(file)
    if text.lstrip().startswith("{"):
        # The reader of tables takes JSON Lines, and reports damage.
        with suppress(ValueError, RecursionError):
            content = json.loads(text, object_pairs_hook=_JsonObject)
            if _TABLE_KEYS.isdisjoint(map(column_name, content)):
                return [(id_text(key), value) for key, value in content.pairs]
    return None


def _find_columns(names: list[str]) -> list[str | None]:
    """Return the columns of the ids and of the captions. "Image ID" counts as `image_id`."""
    by_letters = {re.sub(r"[ _-]", "", name): name for name in names}
    return [
        next(filter(None, (by_letters.get(name.replace("_", "")) for name in usual_names)), None)
        for usual_names in (ID_COLUMNS, CAPTION_COLUMNS)
    ]


def _header_score(names: list[str]) -> int:
    return sum(column is not None for column in _find_columns(names))


def _table_entries(file: Path, table: Table) -> Iterator[tuple[str, str, Any]]:
    """Yield the place, the id and the caption's cell of each row."""
    if not table.columns:
        return
    id_column, caption_column = _find_columns(table.columns)
    if id_column is None or caption_column is None:
        raise NearsightError(
            f"{file} needs an 'image_id' and a 'caption' in each result, but has: "
            f"{', '.join(table.columns[:10])}."
        )
    for number, row in table.rows([id_column, caption_column]):
        place, key = f"{file}, {table.unit} {number}", row.get(id_column)
        if not isinstance(key, str | int | float) or not id_text(key):
            raise NearsightError(f"{place}: {id_column!r} must be a number or a text, not {key!r}.")
        yield place, id_text(key), row.get(caption_column)


def _texts(place: str, key: str, value: Any) -> list[str]:
    """Return the texts in a text, `{"caption": text}`, or a list of either."""
    values = value if isinstance(value, list) else [] if value is None else [value]
    try:
        return [
            check_caption(entry.get("caption", entry) if isinstance(entry, dict) else entry)
            for entry in values
        ]
    except NearsightError as error:
        raise NearsightError(f"{place}, id {key}: {error!s:.200}") from None
