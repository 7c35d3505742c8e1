"""`record.json`: what each chapter of a run found, and with which settings, software and data."""

import json
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError
from nearsight._storage.atomic import atomic_write
from nearsight.datasets.text_files import read_text

FORMAT_VERSION = 1

Record = dict[str, Any]


def new_record(profile: str) -> Record:
    return {"format": FORMAT_VERSION, "profile": profile, "chapters": {}}


def read_record(folder: Path) -> Record:
    file = folder / "record.json"
    text = read_text(file)
    try:
        record = json.loads(text)
        version = int(record["format"])
        if version <= FORMAT_VERSION and not {"profile", "chapters"} <= record.keys():
            raise KeyError("chapters")
    except (ValueError, KeyError, TypeError) as error:
        raise NearsightError(f"{file} is not the record of a run, or is damaged.") from error
    if version > FORMAT_VERSION:
        raise NearsightError(f"{file} was written by a newer Nearsight. Upgrade to read it.")
    return record


def write_record(folder: Path, record: Record) -> None:
    record["chapters"] = dict(sorted(record["chapters"].items()))
    with atomic_write(folder / "record.json") as draft:
        draft.write_text(json.dumps(record, indent=1, ensure_ascii=False), encoding="utf-8")
