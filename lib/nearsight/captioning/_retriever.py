"""From features to captions: search, look-up and consensus (Du et al., section 3.3)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsight._core.errors import NearsightError
from nearsight._core.threads import spans, thread_map
from nearsight.captioning._consensus import support, winners
from nearsight.captioning._defaults import default_k, default_m
from nearsight.captioning._store import Store
from nearsight.captioning._tables import Stored, Tables
from nearsight.captioning._words import Sentences
from nearsight.hashing import ITQ, LSH, SDH, HammingIndex

RUNNERS_UP = 3
QUERIES_A_READ = 64  # a writer's commit waits for one such read at most


@dataclass(frozen=True)
class Neighbour:
    """An item of the corpus, its Hamming distance from the query and, under `best`, its say."""

    id: str
    file: str
    distance: int
    weight: float | None = None


@dataclass(frozen=True)
class Choice:
    caption: str
    source: str
    agreement: float
    neighbours: list[Neighbour]
    runners_up: list[str]
    confidence: float | None = None


@dataclass(frozen=True)
class Codes:
    revision: str
    hasher: LSH | ITQ | SDH
    index: HammingIndex
    slots: np.ndarray

    @classmethod
    def in_memory(cls, tables: Tables, hasher: LSH | ITQ | SDH) -> Self:
        """By another hasher than the stored one."""
        slots, index = tables.slots(), HammingIndex(hasher.n_bits)
        for span in spans(len(slots), 4096):
            index.add(hasher.transform(tables.features(slots[span].tolist())))
        return cls(tables.facts["revision"], hasher, index, slots)


class Retriever:
    """Holds a corpus's codes in memory, and reloads them whenever the corpus has changed."""

    def __init__(self, store: Store) -> None:
        self._store, self.n_runners_up = store, RUNNERS_UP
        self._loaded: Codes | None = None
        with store.reading() as tables:
            self.facts = tables.facts
            self._current(tables)

    def _current(self, tables: Tables) -> Codes:
        if tables.facts.get("fingerprint") != self.facts.get("fingerprint"):
            raise NearsightError(f"{self._store.folder} was rebuilt with another encoder.")
        loaded = self._loaded
        if loaded is None or loaded.revision != tables.facts["revision"]:
            loaded = self._loaded = None  # free the old codes before reading the new
            loaded = self._loaded = Codes(
                tables.facts["revision"], tables.hasher(), *tables.index()
            )
        return loaded

    def _filled(self, tables: Tables) -> Codes:
        if not tables.facts["items"]:
            raise NearsightError(f"{self._store.folder} is empty. Add some items first.")
        return self._current(tables)

    def choose(self, features: np.ndarray, k: int | None, m: int | None) -> list[Choice]:
        """A caption for each row. None stands for the k or m that suits the corpus."""
        batches = (features[rows] for rows in spans(len(features), QUERIES_A_READ))
        return [choice for batch in batches for choice in self._choose(batch, k, m)]

    def _choose(self, features: np.ndarray, k: int | None, m: int | None) -> list[Choice]:
        with self._store.reading() as tables:
            loaded, size = self._filled(tables), (tables.facts["items"], tables.facts["captions"])
            k = k or default_k(*size)
            distances, ids = loaded.index.search(loaded.hasher.transform(features), k)
            slots = loaded.slots[ids].tolist()
            items = {slot: tables.stored(slot) for slot in set().union(*slots)}
        fellows = m or default_m(k, *size)
        return thread_map(
            lambda row: decide(
                [items[slot] for slot in slots[row]], distances[row], fellows, self.n_runners_up
            ),
            range(len(features)),
        )


def decide(items: list[Stored], distances: np.ndarray, m: int, n_runners_up: int) -> Choice:
    candidates = [(item.id, caption) for item in items for caption in item.captions]
    lines = b"".join(item.lines for item in items)
    sums = support(Sentences.parse(lines), [len(candidates)], [m])[0, 0]
    best = int(winners(sums))

    words = lines.split(b"\n")
    leaders = {words[best]: best}  # by their words, so that a runner-up says something else
    for place in np.argsort(-sums, kind="stable").tolist():
        leaders.setdefault(words[place], place)
        if len(leaders) > n_runners_up:
            break
    return Choice(
        caption=candidates[best][1],
        source=candidates[best][0],
        agreement=float(sums[best]) / max(1, min(m, len(candidates) - 1)),
        neighbours=[
            Neighbour(item.id, item.file, distance)
            for item, distance in zip(items, distances.tolist(), strict=True)
        ],
        runners_up=[candidates[at][1] for at in leaders.values() if at != best],
    )
