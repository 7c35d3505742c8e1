"""What a corpus holds, within one transaction.

Codes lie in blocks, so that opening reads a thousand rows for a million items, and adding rewrites
one block. Looking an item up, or changing one, costs the same at any size.
"""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from nearsight._core.threads import spans
from nearsight.captioning._index import (
    AUTO,
    MAX_FIT_ITEMS,
    Hasher,
    NeighbourIndex,
    fit_hasher,
)
from nearsight.captioning._items import Entry, Texts, evenly_spread
from nearsight.captioning._stored_hasher import (
    check_size,
    is_foreign,
    library_name,
    settings_of,
    storable_copy,
)
from nearsight.captioning.words import as_lines
from nearsight.datasets import Item
from nearsight.hashing import HammingIndex
from nearsight.hashing.catalogue import HASHERS, STORED_HASHERS, dump_hasher, load_hasher
from nearsight.media.files import is_clip, located

FORMAT_VERSION = 2
BLOCK = 1024  # slots

SCHEMA = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT)",
    "CREATE TABLE hasher (state BLOB)",
    "CREATE TABLE items (slot INTEGER PRIMARY KEY, id TEXT UNIQUE, content TEXT UNIQUE,"
    " words BLOB, details TEXT)",
    "CREATE TABLE features (slot INTEGER PRIMARY KEY, vector BLOB)",
    "CREATE TABLE codes (block INTEGER PRIMARY KEY, slots BLOB, codes BLOB)",
)
SINCE_FORMAT_2 = (
    "CREATE TABLE removed (removal INTEGER, slot INTEGER, details TEXT, vector BLOB,"
    " PRIMARY KEY (removal, slot))"
)
# JSON escapes all that is not ASCII, and only there do the words of format 1 differ.
_NOT_ASCII = r"instr(details, '\u')"


class Tables:
    """It has the methods of `Items`, so an estimator can read it."""

    def __init__(self, connection: sqlite3.Connection, folder: Path, version: int) -> None:
        self._connection, self._folder, self.version = connection, folder, version
        rows = connection.execute("SELECT name, value FROM facts")
        self.metadata: dict[str, Any] = {name: json.loads(value) for name, value in rows}

    @classmethod
    def create(cls, connection: sqlite3.Connection, folder: Path) -> Self:
        for statement in (*SCHEMA, SINCE_FORMAT_2, f"PRAGMA user_version = {FORMAT_VERSION}"):
            connection.execute(statement)
        tables = cls(connection, folder, FORMAT_VERSION)
        tables.metadata |= {"items": 0, "clips": 0, "captions": 0, "hasher": None}
        return tables

    @property
    def size(self) -> tuple[int, int]:
        return self.metadata["items"], self.metadata["captions"]

    def upgrade(self) -> None:
        """Bring format 1 up to date, within the transaction of the first change."""
        if self.version == 1:
            for (slot,) in self.execute(f"SELECT slot FROM items WHERE {_NOT_ASCII}").fetchall():
                self._rewrite(slot, self._details(slot))
            self.execute(SINCE_FORMAT_2)
            self.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            self.version = FORMAT_VERSION

    def execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)

    def save(self) -> None:
        """A new `revision` tells open readers that their codes are out of date."""
        self.metadata["revision"] = os.urandom(8).hex()
        rows = [(name, json.dumps(value)) for name, value in self.metadata.items()]
        self._connection.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows)

    def hasher(self) -> Hasher:
        return load_hasher(self.metadata["hasher"], self._one("SELECT state FROM hasher")[0])

    def index(self) -> NeighbourIndex:
        """The stored hasher, every code, and the slot of each."""
        index = HammingIndex(self.metadata["bits"])
        slots = np.empty(self.metadata["items"], np.uint32)
        index.reserve(len(slots))
        for row in self._connection.execute("SELECT slots, codes FROM codes ORDER BY block"):
            block_slots, codes = self._decode_block(row)
            slots[len(index) : len(index) + len(block_slots)] = block_slots
            index.add(codes)
        return NeighbourIndex(self.hasher(), index, slots)

    def slot_of(self, column: str, value: str) -> int | None:
        """The slot of the item with this value in the column `id` or `content`."""
        row = self._one(f"SELECT slot FROM items WHERE {column} = ?", value)
        return row[0] if row else None

    def entry(self, slot: int) -> Entry:
        name, lines, text = self._one("SELECT id, words, details FROM items WHERE slot = ?", slot)
        details = json.loads(text)
        file = located(details["file"], details["relative"], self._folder)
        lines = self.lines([slot])[0] if self.version == 1 else lines
        return Entry(details["captions"], lines, name, file)

    def content(self, slot: int) -> str:
        return str(self._one("SELECT content FROM items WHERE slot = ?", slot)[0])

    def item(self, slot: int) -> Item:
        entry = self.entry(slot)
        labels = tuple(self._details(slot)["labels"])
        return Item(entry.id, Path(entry.file), tuple(entry.captions), labels)

    def sample(self, size: int) -> list[int]:
        blocks = self._connection.execute("SELECT slots FROM codes ORDER BY block")
        return evenly_spread(np.frombuffer(b"".join(row[0] for row in blocks), "<u4"), size)

    def features(self, slots: Iterable[int]) -> np.ndarray:
        rows = (self._one("SELECT vector FROM features WHERE slot = ?", slot) for slot in slots)
        return np.stack([np.frombuffer(vector, "<f4") for (vector,) in rows])

    def lines(self, slots: Iterable[int]) -> list[bytes]:
        is_outdated = _NOT_ASCII if self.version == 1 else 0
        query = f"SELECT slot, words, {is_outdated} FROM items WHERE slot = ?"
        return [
            as_lines(self._details(slot)["captions"]) if outdated else lines
            for slot, lines, outdated in (self._one(query, slot) for slot in slots)
        ]

    def captions_and_categories(self, slots: Iterable[int]) -> tuple[Texts, Texts]:
        details = [self._details(slot) for slot in slots]
        return [item["captions"] for item in details], [item["labels"] for item in details]

    def insert(
        self,
        items: Sequence[Item],
        contents: Sequence[str],
        features: np.ndarray,
        slots: Sequence[int] = (),
    ) -> None:
        """Store items whose ids and contents are new. They are hashed, if there is a hasher yet.

        They get `slots` if all of those are free, and else go to the end.
        """
        if not slots or any(self._one("SELECT 1 FROM items WHERE slot = ?", s) for s in slots):
            first = self._one("SELECT coalesce(max(slot) + 1, 0) FROM items")[0]
            slots = range(first, first + len(items))
        for slot, item, content in zip(slots, items, contents, strict=True):
            details = {"captions": item.captions, "labels": item.labels} | self._paths(item.file)
            row = (slot, item.id, content, as_lines(item.captions), json.dumps(details))
            self._connection.execute("INSERT INTO items VALUES (?, ?, ?, ?, ?)", row)
            self._count(item.file, len(item.captions), +1)
        vectors = zip(slots, map(bytes, features.astype("<f4", order="C")), strict=True)
        self._connection.executemany("INSERT INTO features VALUES (?, ?)", vectors)
        if items and self.metadata["hasher"]:
            self._add_codes(np.array(slots), self.hasher().transform(features))

    def merge(self, slot: int, item: Item) -> bool:
        """Give a stored item the captions and labels that it lacks. True if there were any."""
        details = self._details(slot)
        captions = list((Counter(item.captions) - Counter(details["captions"])).elements())
        labels = [label for label in item.labels if label not in details["labels"]]
        is_lost = not os.access(self.entry(slot).file, os.F_OK)
        if captions or labels or is_lost:
            details["captions"] += captions
            details["labels"] += labels
            if is_lost:
                self.metadata["clips"] += is_clip(item.file) - is_clip(Path(details["file"]))
                details |= self._paths(item.file)
            self._rewrite(slot, details)
            self.metadata["captions"] += len(captions)
        return bool(captions or labels)

    def set_captions(self, slot: int, captions: list[str], labels: list[str] | None = None) -> None:
        """An item that is left without a caption is deleted."""
        if not captions:
            self.delete(slot)
            return
        details = self._details(slot)
        self.metadata["captions"] += len(captions) - len(details["captions"])
        labels = details["labels"] if labels is None else labels
        self._rewrite(slot, details | {"captions": captions, "labels": labels})

    def delete(self, slot: int) -> None:
        details = self._details(slot)
        self._count(Path(details["file"]), len(details["captions"]), -1)
        for table in ("items", "features"):
            self._connection.execute(f"DELETE FROM {table} WHERE slot = ?", (slot,))
        slots, codes = self._block(slot // BLOCK)
        self._write_block(slot // BLOCK, slots[slots != slot], codes[slots != slot])

    def slots(self) -> np.ndarray:
        rows = self._connection.execute("SELECT slot FROM items")
        return np.sort(np.fromiter((row[0] for row in rows), int))

    def refit_as_before(self, bits: int | None = None) -> None:
        """Fit the hasher that was last asked for. The copy of a foreign hasher stays as it is."""
        if self.metadata.get("foreign_hasher"):
            return
        asked, bits = self.metadata["asked_hasher"], bits or self.metadata["bits"]
        if settings := self.metadata.get("hasher_settings"):
            asked = HASHERS[asked](bits, **settings)
        self.refit(asked, bits)

    def refit(self, asked: Hasher | str | None, bits: int, seed: int = 0) -> None:
        """Fit a hasher, that of a name, or the default one, and hash every item again."""
        if len(slots := self.slots()):
            check_size(asked, len(slots), self.features([int(slots[0])]).shape[1], bits)
        hasher = fit_hasher(self, AUTO if asked is None else asked, bits, MAX_FIT_ITEMS, seed)
        if is_foreign(asked):
            hasher = storable_copy(hasher, self.features(evenly_spread(slots, BLOCK)))
        self.metadata |= {
            "hasher": next(key for key, cls in STORED_HASHERS.items() if type(hasher) is cls),
            "asked_hasher": library_name(asked),
            "hasher_settings": settings_of(asked),
            "foreign_hasher": type(asked).__name__ if is_foreign(asked) else None,
            "bits": int(hasher.n_bits),
            "fitted_at": len(slots),
        }
        self._connection.execute("DELETE FROM hasher")
        self._connection.execute("INSERT INTO hasher VALUES (?)", (dump_hasher(hasher),))
        self._connection.execute("DELETE FROM codes")
        for rows in spans(len(slots), 4 * BLOCK):
            self._add_codes(slots[rows], hasher.transform(self.features(slots[rows].tolist())))

    def _one(self, query: str, *values: object) -> Any:
        return self.execute(query, *values).fetchone()

    def _details(self, slot: int) -> dict[str, Any]:
        return dict(json.loads(self._one("SELECT details FROM items WHERE slot = ?", slot)[0]))

    def _rewrite(self, slot: int, details: dict[str, Any]) -> None:
        row = (as_lines(details["captions"]), json.dumps(details), slot)
        self._connection.execute("UPDATE items SET words = ?, details = ? WHERE slot = ?", row)

    def _paths(self, file: Path) -> dict[str, str]:
        same_drive = file.anchor == self._folder.anchor
        relative = os.path.relpath(file, self._folder) if same_drive else file.name
        return {"file": str(file), "relative": relative.replace(os.sep, "/")}

    def _count(self, file: Path, n_captions: int, sign: int) -> None:
        for name, amount in (("items", 1), ("clips", is_clip(file)), ("captions", n_captions)):
            self.metadata[name] += sign * amount

    def _decode_block(self, row: tuple[bytes, bytes]) -> tuple[np.ndarray, np.ndarray]:
        codes = np.frombuffer(row[1], np.uint8).reshape(-1, self.metadata["bits"] // 8)
        return np.frombuffer(row[0], "<u4"), codes

    def _block(self, block: int) -> tuple[np.ndarray, np.ndarray]:
        row = self._one("SELECT slots, codes FROM codes WHERE block = ?", block)
        return self._decode_block(row or (b"", b""))

    def _write_block(self, block: int, slots: np.ndarray, codes: np.ndarray) -> None:
        row = (block, slots.astype("<u4").tobytes(), codes.tobytes())
        self._connection.execute("INSERT OR REPLACE INTO codes VALUES (?, ?, ?)", row)

    def _add_codes(self, slots: np.ndarray, codes: np.ndarray) -> None:
        for block in np.unique(slots // BLOCK).tolist():
            (old_slots, old_codes), new = self._block(block), slots // BLOCK == block
            order = np.argsort(all_slots := np.r_[old_slots, slots[new]])
            self._write_block(block, all_slots[order], np.r_[old_codes, codes[new]][order])
