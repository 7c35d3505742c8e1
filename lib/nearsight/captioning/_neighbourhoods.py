"""A Hamming shortlist, re-scored by the stored features; and how familiar a picture is."""

from dataclasses import dataclass

import numpy as np

from nearsight.captioning._projection import telling_directions, unit
from nearsight.captioning._retriever import Codes
from nearsight.captioning._tables import Stored, Tables

SAMPLE, YARDSTICKS = 8000, 256  # items to learn from, and to measure familiarity against
SHORTLIST = 4  # times k
LOOKED_AT, CLOSEST = 32, 10  # by code, and of those by features, for familiarity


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
    """For one revision of a corpus."""

    def __init__(self, tables: Tables, codes: Codes, projected: bool = True) -> None:
        self.codes, sample = codes, tables.sample(SAMPLE)
        features = tables.features(sample)
        self._mean = features.sum(axis=0) / (len(sample) + 1)  # so that no item equals it
        self._directions = (
            telling_directions(features - self._mean, tables.lines(sample)) if projected else None
        )
        some = features[:: -(-len(sample) // YARDSTICKS)]
        nearest = self._shortlists(some, LOOKED_AT + 1)[1][:, 1:]  # the first is itself
        self._usual = np.sort(
            [
                self._closeness(own, tables.features(slots.tolist()))
                for own, slots in zip(some, nearest, strict=True)
                if len(slots)
            ]
        )

    def find(self, tables: Tables, queries: np.ndarray, k: int) -> list[Neighbourhood]:
        distances, slots = self._shortlists(queries, max(SHORTLIST * k, LOOKED_AT))
        distinct, rows = np.unique(slots, return_inverse=True)
        features, items, found = tables.features(distinct.tolist()), dict[int, Stored](), []
        vectors = self._vectors(features)
        for query, own, bits in zip(queries, rows.reshape(slots.shape), distances, strict=True):
            vector = self._vectors(query)
            best = np.argsort(-(vectors[own] @ vector), kind="stable")[:k]
            chosen = distinct[own[best]].tolist()
            items |= {slot: tables.stored(slot) for slot in chosen if slot not in items}
            cosines = np.r_[vectors[own[best]], [vector]] @ vectors[own[best]].T
            closeness = self._closeness(query, features[own[:LOOKED_AT]])
            familiarity = np.mean(self._usual <= closeness) if len(self._usual) else 1
            found.append(
                Neighbourhood([items[s] for s in chosen], bits[best], cosines, float(familiarity))
            )
        return found

    def _shortlists(self, features: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        distances, ids = self.codes.index.search(self.codes.hasher.transform(features), size)
        return distances, self.codes.slots[ids]

    def _vectors(self, features: np.ndarray) -> np.ndarray:
        centred = features - self._mean
        return unit(centred if self._directions is None else centred @ self._directions)

    def _closeness(self, query: np.ndarray, others: np.ndarray) -> float:
        """The nearest counts as much as the ten nearest, so a copy of an item is familiar."""
        cosines = np.sort(unit(others - self._mean) @ unit(query - self._mean))[-CLOSEST:]
        return float(cosines[-1] + cosines.mean())
