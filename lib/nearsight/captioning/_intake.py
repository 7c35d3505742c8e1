"""Taking files into a corpus: each once, and only the new ones encoded."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np

from nearsight._core.errors import NearsightError, UnreadableFile
from nearsight._core.progress import OnSkip, SkipReport, log, progress
from nearsight._core.threads import spans
from nearsight.captioning._tables import Tables
from nearsight.datasets import Item
from nearsight.datasets.sources import Source, items_of
from nearsight.encoders import Encoder
from nearsight.encoders.stored import encode_quietly, identify

FILES_PER_COMMIT = 256

Access = Callable[[], AbstractContextManager[Tables]]


@dataclass
class Added:
    """What building a corpus, or adding to one, did with the files.

    Attributes
    ----------
    new : int
        How many became new items.
    updated : int
        How many were stored already, and gained captions or labels.
    unchanged : int
        How many were stored already, and gained nothing.
    skipped : list of str
        For each other file, its name and what is wrong with it.
    """

    new: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: list[str] = field(default_factory=list)


class Intake:
    """Takes a source's files into a corpus, a batch at a time. No lock is held while encoding."""

    def __init__(
        self, source: Source, split: str, encoder: Encoder, frame: str, on_skip: OnSkip
    ) -> None:
        dataset, self._items = items_of(source, split, "captions")
        if not any(item.captions for item in self._items):
            raise NearsightError(
                f"{dataset.name} has no captions. A table needs a 'caption' column, or "
                "--caption-column to name another."
            )
        self._known_damaged = dataset.known_damaged
        self._encoder, self.frame, self._report = encoder, frame, SkipReport(on_skip)
        self._added = Added(skipped=self._report.messages)

    def __len__(self) -> int:
        return len(self._items)

    def run(self, reading: Access, writing: Access) -> Added:
        with progress(len(self._items), "Adding", "files") as bar:
            for span in spans(len(self._items), FILES_PER_COMMIT):
                pending, done = list(self._identify(self._items[span])), bar.n
                while pending:  # more than once only if a known file is removed meanwhile
                    with reading() as tables:
                        known = {c for _, c in pending if tables.slot_of("content", c) is not None}
                    new = [(item, c) for item, c in pending if c not in known]
                    features = self._encode(new, bar.update)
                    readable = [(item, c) for item, c in pending if c in features or c in known]
                    with writing() as tables:
                        pending = self._commit(tables, readable, features)
                bar.update(done + span.stop - span.start - bar.n)
        return self._added

    def _identify(self, items: list[Item]) -> Iterator[tuple[Item, str]]:
        contents = identify(self._encoder, [item.file for item in items])
        for item, content in zip(items, contents, strict=True):
            if not item.captions:
                self._skip(item, str(UnreadableFile(item.file, "it has no caption")))
            elif isinstance(content, UnreadableFile):
                self._skip(item, str(content))
            else:
                yield item, content

    def _encode(
        self, new: list[tuple[Item, str]], advance: Callable[[int], object]
    ) -> dict[str, np.ndarray]:
        items, contents = [item for item, _ in new], [content for _, content in new]
        encoded = encode_quietly(self._encoder, [item.file for item in items], self.frame, advance)
        for position, message in encoded.skipped.items():
            self._skip(items[position], message)
        return {
            contents[position]: row
            for position, row in zip(encoded.kept, encoded.features, strict=True)
        }

    def _commit(
        self, tables: Tables, batch: list[tuple[Item, str]], features: dict[str, np.ndarray]
    ) -> list[tuple[Item, str]]:
        """Store a batch, as the corpus is now. Returns what is neither stored nor encoded."""
        new: dict[str, Item] = {}
        others, taken = [], set()
        for item, content in batch:
            if (
                content in new
                or content not in features
                or tables.slot_of("content", content) is not None
            ):
                others.append((item, content))
                continue
            if item.id in taken or tables.slot_of("id", item.id) is not None:
                name = f"{item.id}~{content[:8]}"
                log.warning(
                    f"Another file, or an earlier version of this one, has the id {item.id}, so "
                    f"{item.file} is stored as {name}. 'corpus remove' drops either."
                )
                item = replace(item, id=name)
            new[content] = item
            taken.add(item.id)
        tables.insert(list(new.values()), list(new), np.array([features[c] for c in new]))
        self._added.new += len(new)

        remaining = []
        for item, content in others:
            if (slot := tables.slot_of("content", content)) is None:
                remaining.append((item, content))
                continue
            if (name := tables.entry(slot).id) != item.id:
                log.warning(f"{item.file} is stored already, as {name}.")
            if tables.merge(slot, item):
                self._added.updated += 1
            else:
                self._added.unchanged += 1
        return remaining

    def _skip(self, item: Item, message: str) -> None:
        """A file that is damaged in the published dataset gets a warning, but does not count."""
        (SkipReport() if item.id in self._known_damaged else self._report)(message)
