"""Exact search by cosine distance: the NN baseline of Du et al., after Devlin et al. 2015."""

import numpy as np
from numpy.typing import ArrayLike

from nearsight._core.checks import check_count
from nearsight._core.compiling import cpu_kernel
from nearsight._core.errors import NearsightError
from nearsight._core.threads import spans

QUERIES_PER_BLOCK = 256
ITEMS_PER_BLOCK = 8192


class FloatIndex:
    """Exact nearest-neighbour search among float features, by cosine distance.

    The distance is 1 − cosine, from 0 to 2. A vector of zeros is at distance 1 from everything. The
    methods are those of `HammingIndex`, so this index is the baseline without hashing.

    Items get the ids 0, 1, 2, ... in the order in which they are added, and `len(index)` is their
    number. Search is exact, and ties go to the lower id. Several threads may search at once.

    Parameters
    ----------
    n_features : int
        The length of a feature vector.

    Attributes
    ----------
    n_features : int
        The length of a feature vector.

    References
    ----------
    Du et al. 2017, *Captioning Videos Using Large-Scale Image Corpus*, JCST 32(3). This is their NN
    baseline, after Devlin et al. 2015.

    Examples
    --------
    >>> index = FloatIndex(n_features=2)
    >>> index.add([[0, 1], [2, 0], [-1, 0]])
    >>> distances, ids = index.search([[5, 0]], k=2)
    >>> distances.tolist(), ids.tolist()
    ([[0.0, 1.0]], [[1, 0]])
    """

    def __init__(self, n_features: int) -> None:
        self.n_features = check_count(n_features, "n_features")
        self._blocks: list[np.ndarray] = []

    def __len__(self) -> int:
        """Return the number of items in the index."""
        return sum(len(block) for block in self._blocks)

    def add(self, features: ArrayLike) -> None:
        """Append features. The index keeps its own float32 copy, scaled to unit length.

        Parameters
        ----------
        features : array-like of shape (n_items, n_features)
            The features. If any value is NaN or infinite, an error is raised and nothing is added.
        """
        array = self._checked(features, "features")
        self._blocks += [_unit_rows(array[rows]) for rows in spans(len(array), ITEMS_PER_BLOCK)]

    def search(self, queries: ArrayLike, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the k nearest items of each query.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features)
            The features of the queries. They must be finite, and need not have unit length.
        k : int
            The number of neighbours, at least 1. An index with fewer than k items returns one
            column for each item it has.

        Returns
        -------
        distances : ndarray of shape (n_queries, min(k, len(index))), float32
            The cosine distances, nearest first.
        ids : ndarray of shape (n_queries, min(k, len(index))), int64
            The ids of those neighbours. Among equal distances, the lower id comes first.
        """
        array = self._checked(queries, "queries")
        k = min(check_count(k, "k"), len(self))
        heaps = np.full((len(array), k), np.iinfo(np.int64).max)
        for rows in spans(len(array), QUERIES_PER_BLOCK):
            unit_queries, first_id = _unit_rows(array[rows]).T, 0
            for block in self._blocks:
                _push_candidates(heaps[rows], block @ unit_queries, first_id)
                first_id += len(block)
        keys = np.sort(heaps)
        return (keys >> 32).astype(np.int32).view(np.float32), keys & 0xFFFFFFFF

    def _checked(self, features: ArrayLike, name: str) -> np.ndarray:
        array = np.asarray(features, np.float32)
        if array.shape[1:] != (self.n_features,):
            raise NearsightError(
                f"{name} must have shape (n, {self.n_features}), not {array.shape}."
            )
        return array


def _unit_rows(features: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
    if not np.isfinite(lengths).all():
        raise NearsightError("The features contain NaN or infinity.")
    return features / np.where(lengths > 0, lengths, 1)[:, None]


@cpu_kernel()
def _push_candidates(heaps: np.ndarray, cosines: np.ndarray, first_id: int) -> None:
    """Update each query's max-heap of its k best keys with `cosines` (items, queries).

    A key is distance << 32 | id. Non-negative floats have the same order as their bit patterns, so
    the keys sort by distance first and by id second.
    """
    k, worst_keys = heaps.shape[1], heaps[:, 0].copy()
    for item in range(len(cosines)):
        for query in range(len(heaps)):
            distance = np.float32(max(1 - cosines[item, query], 0))
            key = np.int64(distance.view(np.int32)) << 32 | first_id + item
            if key < worst_keys[query]:
                heap, parent, child = heaps[query], 0, 1
                while child < k:
                    child += child + 1 < k and heap[child + 1] > heap[child]
                    if heap[child] <= key:
                        break
                    heap[parent], parent, child = heap[child], child, 2 * child + 1
                heap[parent] = key
                worst_keys[query] = heap[0]
