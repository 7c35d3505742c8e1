"""Adding a few documents to a large index, without reading or writing the others.

The stored text files stay as they are, and the new documents go into `recent.json`. A reader joins
the two. Once there are many recent documents, or a stored one changes, the index is written anew.
"""

import json
import os
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nearsight.search._files import TEXT_FILES, Entry, recent_entries

KEYS, SUMMARY = "keys.npy", "summary.json"
MIN_DOCUMENTS = 2000  # A smaller index is quick to write anew.
MAX_RECENT, MAX_RECENT_SHARE = 2000, 0.1


@dataclass(frozen=True)
class Base:
    """The part of an index that stays. `names` has, by folder, the id of each file name."""

    folder: Path
    n_documents: int
    n_texts: int
    n_pictures: int
    names: dict[str, dict[str, list[str]]]
    displaced: list[str]  # the ids of documents whose file another picture has replaced

    def link_into(self, folder: Path) -> None:
        for name in (*TEXT_FILES, KEYS, SUMMARY):
            try:
                (folder / name).hardlink_to(self.folder / name)
            except OSError:  # a disk without hard links
                shutil.copyfile(self.folder / name, folder / name)

    def missing(self) -> list[str]:
        """The ids of the documents whose file is gone. One listing of a folder clears most."""
        missing = list(self.displaced)
        for folder, ids in self.names.items():
            listed = os.listdir(folder) if os.access(folder, os.R_OK) else ()  # noqa: PTH208
            for name in sorted(ids.keys() - listed):
                missing += [] if os.access(Path(folder, name), os.F_OK) else ids[name]
        return missing


def write_summary(folder: Path, entries: Sequence[Entry], n_pictures: int) -> None:
    if len(entries) < MIN_DOCUMENTS:
        return
    names: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for document in (entry.document for entry in entries if entry.document.file):
        parent, name = os.path.split(document.file or "")
        names[parent][name].append(document.id)
    summary = {
        "home": str(folder.parent.absolute()),
        "counts": [len(entries), sum(any(e.document.texts.values()) for e in entries), n_pictures],
        "names": names,
        "displaced": [e.document.id for e in entries if e.content and not e.document.file],
    }
    (folder / SUMMARY).write_text(json.dumps(summary))
    np.save(folder / KEYS, np.unique(_keys(entries)))


def open_for_appending(folder: Path, new: Sequence[Entry]) -> tuple[Base, list[Entry]] | None:
    """The part that stays and the recent entries. None if the index must be written anew."""
    if not (folder / SUMMARY).exists():
        return None
    summary: dict[str, Any] = json.loads((folder / SUMMARY).read_bytes())
    n_documents, n_texts, n_pictures = summary["counts"]
    recent = recent_entries(folder)
    if len(recent) + len(new) > min(MAX_RECENT, MAX_RECENT_SHARE * n_documents):
        return None
    stored_keys, keys = np.load(folder / KEYS), _keys(new)
    may_be_known = stored_keys.take(stored_keys.searchsorted(keys), mode="clip") == keys
    # If the index has moved, its pictures may have too, and their paths are then renewed.
    if may_be_known.any() or summary["home"] != str(folder.parent):
        return None
    base = Base(folder, n_documents, n_texts, n_pictures, summary["names"], summary["displaced"])
    return base, recent


def _keys(entries: Iterable[Entry]) -> np.ndarray:
    """Checksums of the ids, files and contents. A chance match only makes adding slower."""

    def texts() -> Iterator[str]:
        for entry in entries:
            yield from filter(
                None, (entry.document.id, str(entry.document.file or ""), entry.content)
            )

    return np.fromiter((zlib.crc32(text.encode(errors="replace")) for text in texts()), np.uint32)
