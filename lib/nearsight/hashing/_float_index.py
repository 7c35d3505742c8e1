"""Exact search by cosine distance: the NN baseline of Du et al., after Devlin et al. 2015."""

import numpy as np
from numpy.typing import ArrayLike

from nearsight._checks import check_count
from nearsight._errors import NearsightError
from nearsight._threads import spans

QUERIES_A_BLOCK = 256
ITEMS_A_BLOCK = 8192


class FloatIndex:
    """`HammingIndex`'s interface over float32 features; the distance is 1 − cosine."""

    def __init__(self, n_features: int) -> None:
        self.n_features = check_count(n_features, "n_features")
        self._blocks: list[np.ndarray] = []

    def __len__(self) -> int:
        return sum(len(block) for block in self._blocks)

    def add(self, features: ArrayLike) -> None:
        """Append features (n, n_features)."""
        array = self._checked(features, "features")
        self._blocks += [_unit_rows(array[rows]) for rows in spans(len(array), ITEMS_A_BLOCK)]

    def search(self, queries: ArrayLike, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances (float32) and ids (int64) of each query's k nearest items, nearest first."""
        array = self._checked(queries, "queries")
        k = min(check_count(k, "k"), len(self))
        keys = np.empty((len(array), k), np.int64)
        for rows in spans(len(array), QUERIES_A_BLOCK):
            keys[rows] = self._nearest(_unit_rows(array[rows]), k)
        return (keys >> 32).astype(np.int32).view(np.float32), keys & 0xFFFFFFFF

    def _nearest(self, queries: np.ndarray, k: int) -> np.ndarray:
        """Sorted keys, distance << 32 | id: non-negative floats order as their bits do."""
        best, first = np.empty((len(queries), 0), np.int64), 0
        for block in self._blocks:
            distances = np.abs(1 - queries @ block.T)
            ids = np.arange(first, first + len(block))
            best = np.hstack([best, distances.view(np.int32).astype(np.int64) << 32 | ids])
            if best.shape[1] > k:
                best = np.partition(best, k - 1)[:, :k]
            first += len(block)
        return np.sort(best)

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
