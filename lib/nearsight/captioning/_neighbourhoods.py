"""A Hamming shortlist, re-scored by the stored features; and how familiar a picture is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nearsight._core.threads import one_blas_thread
from nearsight.captioning._projection import telling_directions, unit
from nearsight.captioning._retriever import Codes
from nearsight.captioning._tables import Stored, Tables

SAMPLE, YARDSTICKS = 8000, 256  # items to learn from, and to measure familiarity against
SHORTLIST = 4  # times k
LOOKED_AT, CLOSEST = 32, 10  # by code, beside the sample; and of all those by features
TWIN = 0.4  # of the distance to an item's twentieth neighbour


@dataclass(frozen=True)
class Neighbourhood:
    """A query's neighbours, the most similar first. `cosines` has the query as its last row.

    `familiarity` is the share of the corpus's own items that lie further from their neighbours.
    """

    items: list[Stored]
    distances: np.ndarray
    cosines: np.ndarray
    familiarity: float


class Finder:
    """For one revision of a corpus. It keeps the features of a sample, and reads the others."""

    def __init__(self, tables: Tables, codes: Codes, projected: bool = True) -> None:
        self.codes, self._slots = codes, np.array(tables.sample(SAMPLE))
        sample = tables.features(self._slots.tolist())
        self._mean = sample.sum(axis=0) / (len(sample) + 1)  # so that no item equals it
        self._sample, self._directions = unit(sample - self._mean), None
        if projected:
            lines = tables.lines(self._slots.tolist())
            self._directions = telling_directions(sample - self._mean, lines)
        self._projected = self._project(self._sample)
        yardsticks = sample[:: -(-len(sample) // YARDSTICKS)]
        others = (own[:-1] for own in self._nearest(tables, yardsticks))  # the last is itself
        self._usual = np.sort([_closeness(_without_twins(own)) for own in others if len(own)])

    def find(self, tables: Tables, queries: np.ndarray, k: int) -> list[Neighbourhood]:
        with one_blas_thread():
            return self._find(tables, queries, k)

    def _find(self, tables: Tables, queries: np.ndarray, k: int) -> list[Neighbourhood]:
        items, found = dict[int, Stored](), []
        shortlists = self._shortlists(queries, SHORTLIST * k)
        nearest = self._nearest(tables, queries)
        for query, bits, slots, closest in zip(queries, *shortlists, nearest, strict=True):
            vector, vectors = self._project(unit(query - self._mean)), self._vectors(tables, slots)
            best = np.argsort(-(vectors @ vector), kind="stable")[:k]
            chosen = slots[best].tolist()
            items |= {slot: tables.stored(slot) for slot in chosen if slot not in items}
            cosines = np.r_[vectors[best], [vector]] @ vectors[best].T
            familiarity = np.mean(self._usual <= _closeness(closest)) if len(self._usual) else 1
            found.append(
                Neighbourhood([items[s] for s in chosen], bits[best], cosines, float(familiarity))
            )
        return found

    def _shortlists(self, features: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        distances, ids = self.codes.index.search(self.codes.hasher.transform(features), size)
        return distances, self.codes.slots[ids]

    def _project(self, rows: np.ndarray) -> np.ndarray:
        return rows if self._directions is None else unit(rows @ self._directions)

    def _read(self, tables: Tables, slots: np.ndarray) -> np.ndarray:
        """Centred and of unit length."""
        if not len(slots):
            return self._sample[:0]
        return unit(tables.features(slots.tolist()) - self._mean)

    def _vectors(self, tables: Tables, slots: np.ndarray) -> np.ndarray:
        rows = np.searchsorted(self._slots, slots).clip(max=len(self._slots) - 1)
        vectors, others = self._projected[rows], self._slots[rows] != slots
        vectors[others] = self._project(self._read(tables, slots[others]))
        return vectors

    def _nearest(self, tables: Tables, features: np.ndarray) -> Iterator[np.ndarray]:
        """Each row's largest cosines, ascending.

        Codes alone would not do: under SDH a stored item's follow its words, and a query's cannot.
        """
        vectors, shortlists = unit(features - self._mean), self._shortlists(features, LOOKED_AT)[1]
        for vector, cosines, slots in zip(
            vectors, vectors @ self._sample.T, shortlists, strict=True
        ):
            others = self._read(tables, slots[~np.isin(slots, self._slots)])
            yield np.sort(np.r_[cosines, others @ vector])[-LOOKED_AT:]


def _without_twins(cosines: np.ndarray) -> np.ndarray:
    """A new picture has no other shot of its burst in the corpus, so a yardstick must not."""
    return cosines[1 - cosines >= TWIN * (1 - cosines[-20:][0]) - 1e-6]


def _closeness(cosines: np.ndarray) -> float:
    """The nearest counts as much as the ten nearest, so a copy of an item is familiar."""
    return float(cosines[-1] + cosines[-CLOSEST:].mean())
