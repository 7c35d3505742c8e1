"""Read JSON as a table: JSON Lines, an array of rows, COCO's form, and the forms of pandas."""

import json
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError
from nearsight.datasets._rows import (
    NumberedRows,
    Row,
    Table,
    check_line_count,
    check_size,
    column_name,
)
from nearsight.datasets.text_files import read_text, stream_lines
from nearsight.media.files import MEDIA_SUFFIXES

# These hold most of the bytes of Karpathy's and COCO's files, and are never needed.
_UNUSED_KEYS = ("tokens", "segmentation", "keypoints", "bbox")
_ROW_KEYS = ("images", "annotations", "data")


def open_json_lines(file: Path) -> Table:
    check_line_count(file)
    decoder = json.JSONDecoder(parse_constant=_empty_cell)

    def rows() -> NumberedRows:
        for line_number, line in enumerate(stream_lines(file), start=1):
            if not (line := line.strip()):
                continue
            problem = f"{file}, line {line_number}: not one JSON object on one line"
            try:
                row = decoder.decode(line)
            except (ValueError, RecursionError) as error:
                raise NearsightError(f"{problem} ({getattr(error, 'msg', error)}).") from error
            if not isinstance(row, dict):
                raise NearsightError(f"{problem}.")
            yield line_number, _with_column_names(row)

    return _table(rows, "line")


def open_json(file: Path) -> Table:
    n_objects = count(1)

    def without_unused_keys(entry: Row) -> Row:
        # A picture and its caption may be two objects, and still make one row.
        check_size(file, n_rows=next(n_objects) // 2)
        for key in _UNUSED_KEYS:
            entry.pop(key, None)
        return entry

    text = read_text(file)
    try:
        content = json.loads(text, object_hook=without_unused_keys, parse_constant=_empty_cell)
    except NearsightError:
        raise
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data" or not text.strip():
            return open_json_lines(file)  # Many programs give JSON Lines the suffix .json.
        raise NearsightError(f"{file} is damaged or incomplete: {error}.") from error
    del text
    entries = _entries(file, content)
    check_size(file, n_rows=len(entries))

    def rows() -> NumberedRows:
        for number, entry in enumerate(entries, start=1):
            if not isinstance(entry, dict):
                raise NearsightError(f"{file}, entry {number}: not a JSON object.")
            yield number, _with_column_names(entry)

    return _table(rows, "entry")


def _empty_cell(constant: str) -> None:
    """NaN counts as an empty cell."""


def _with_column_names(entry: Row) -> Row:
    return {column_name(str(name)): value for name, value in entry.items()}


def _table(rows: Callable[[], NumberedRows], unit: str) -> Table:
    """Rows may differ in their keys, so all of them are read to find the columns."""
    columns = dict.fromkeys(name for _, row in rows() for name in row)
    return Table(list(columns), lambda needed: rows(), unit)


def _entries(file: Path, content: Any) -> list[Any]:
    """Return the rows of a whole JSON document."""
    if not isinstance(content, dict):
        return content if isinstance(content, list) else [content]
    if any(isinstance(_with_column_names(content).get(key), str | int) for key in ("file", "id")):
        return [content]  # This is JSON Lines with one line.
    row_lists = [content[key] for key in _ROW_KEYS if content.get(key) and _are_rows(content[key])]
    if row_lists and row_lists[0] is content.get("images") and "annotations" in content:
        return _coco_entries(file, content)
    if row_lists:
        return row_lists[0]
    if content and all(Path(key).suffix.lower() in MEDIA_SUFFIXES for key in content):
        return [
            {"file": name} | (value if isinstance(value, dict) else {"caption": value})
            for name, value in content.items()
        ]
    if {"columns", "data"} <= content.keys():  # pandas' orient="split".
        try:
            names = content["columns"]
            return [dict(zip(names, cells, strict=True)) for cells in content["data"]]
        except (TypeError, ValueError) as error:
            raise NearsightError(f"{file}: its 'data' does not match its 'columns'.") from error
    columns = list(content.values())
    if _all_are(dict, columns):  # The default of pandas: {column: {row number: value}}.
        numbers = dict.fromkeys(number for column in columns for number in column)
        check_size(file, n_rows=len(numbers), n_values=len(numbers) * len(columns))
        return [{name: cells.get(n) for name, cells in content.items()} for n in numbers]
    if _all_are(list, columns) and len(lengths := set(map(len, columns))) == 1:
        check_size(file, n_rows=max(lengths))
        return [dict(zip(content, cells, strict=True)) for cells in zip(*columns, strict=True)]
    return [content]


def _all_are(kind: type, values: Iterable[object]) -> bool:
    return all(isinstance(value, kind) for value in values)


def _are_rows(value: object) -> bool:
    return isinstance(value, list) and _all_are(dict, value)


def _coco_entries(file: Path, content: Row) -> list[Row]:
    """Give each of the `images` the captions and categories of its `annotations`."""
    try:
        images = {str(image["id"]): image for image in content["images"]}
        if len(images) < len(content["images"]):
            raise NearsightError(f"{file} has two images with the same id.")
        names = {category["id"]: category["name"] for category in content.get("categories") or []}
        for annotation in content["annotations"] or []:
            if (image := images.get(image_id := str(annotation["image_id"]))) is None:
                raise NearsightError(
                    f"{file} has an annotation of the image {image_id}, which is not in 'images'."
                )
            if names and "category_id" in annotation:
                image.setdefault("labels", []).append(names[annotation["category_id"]])
            # Any text becomes a column, so that the usual rules choose the one with the captions.
            for key, value in annotation.items():
                if isinstance(value, str | list) and key not in ("id", "image_id"):
                    cell = image.setdefault(key, [])
                    if isinstance(cell, list):
                        cell += value if isinstance(value, list) else [value]
    except (KeyError, TypeError, AttributeError) as error:
        raise NearsightError(
            f"{file} differs from COCO's form, in which each of the 'images' has an 'id', and each "
            f"of the 'annotations' has an 'image_id' ({error!r})."
        ) from error
    return list(images.values())
