"""Neighbours in two steps: the codes give a shortlist, and the features choose from it."""

from collections.abc import Iterator

import numpy as np

from nearsight._core.arrays import unit_length
from nearsight._core.threads import one_blas_thread
from nearsight._storage.cache import Arrays
from nearsight.captioning._base import Neighbourhood
from nearsight.captioning._index import NeighbourIndex
from nearsight.captioning._items import Entry, Items
from nearsight.captioning._projection import supervised_projection

SAMPLE_SIZE = 8000


class Rescorer:
    """Keeps the features of a sample of the items in memory, and reads the others when needed."""

    def __init__(
        self,
        items: Items,
        index: NeighbourIndex,
        shortlist: int,
        sample_size: int,
        n_directions: int = 0,
        projection_alpha: float = 0.0,
        learned: Arrays | None = None,
    ) -> None:
        """`learned` is as for `BaseCaptioner._learn`."""
        learned = {} if learned is None else learned
        self._index, self._shortlist = index, shortlist
        self.sample_slots = np.array(items.sample(sample_size))
        sample = items.features(self.sample_slots.tolist())
        self._mean = sample.sum(axis=0) / (len(sample) + 1)  # shrunk, so that no item equals it
        self._sample = unit_length(sample - self._mean)
        if n_directions and "projection" not in learned:
            lines = items.lines(self.sample_slots.tolist())
            found = supervised_projection(
                sample - self._mean, lines, n_directions, projection_alpha
            )
            if found is not None:
                learned["projection"] = found
        self.projection = learned.get("projection")
        self._projected_sample = self._project(self._sample)

    def neighbourhoods(self, items: Items, queries: np.ndarray, k: int) -> list[Neighbourhood]:
        entries, found = dict[int, Entry](), []
        with one_blas_thread():
            shortlists = self._index.search(queries, self._shortlist * k)
            for query, distances, slots in zip(queries, *shortlists, strict=True):
                vector = self._project(unit_length(query - self._mean))
                vectors = self._vectors(items, slots)
                best = np.argsort(-(vectors @ vector), kind="stable")[:k]
                chosen = slots[best].tolist()
                entries |= {slot: items.entry(slot) for slot in chosen if slot not in entries}
                cosines = np.r_[vectors[best], [vector]] @ vectors[best].T
                found.append(
                    Neighbourhood(chosen, [entries[s] for s in chosen], distances[best], cosines)
                )
        return found

    def largest_cosines(self, items: Items, queries: np.ndarray, n: int) -> Iterator[np.ndarray]:
        """For each query, its n largest cosines to the items, ascending and without projection.

        It is compared with its n nearest codes and with the whole sample. Codes alone would be
        unfair: under SDH, the code of a training item follows its words, and a query's cannot.
        """
        vectors, shortlists = unit_length(queries - self._mean), self._index.search(queries, n)[1]
        for vector, cosines, slots in zip(
            vectors, vectors @ self._sample.T, shortlists, strict=True
        ):
            others = self._read(items, slots[~np.isin(slots, self.sample_slots)])
            yield np.sort(np.r_[cosines, others @ vector])[-n:]

    def _project(self, vectors: np.ndarray) -> np.ndarray:
        return vectors if self.projection is None else unit_length(vectors @ self.projection)

    def _read(self, items: Items, slots: np.ndarray) -> np.ndarray:
        """The items' features, centred and of unit length."""
        if not len(slots):
            return self._sample[:0]
        return unit_length(items.features(slots.tolist()) - self._mean)

    def _vectors(self, items: Items, slots: np.ndarray) -> np.ndarray:
        rows = np.searchsorted(self.sample_slots, slots).clip(max=len(self.sample_slots) - 1)
        vectors, is_outside = self._projected_sample[rows], self.sample_slots[rows] != slots
        vectors[is_outside] = self._project(self._read(items, slots[is_outside]))
        return vectors
