"""Confidence: how close a query is to the corpus, as a rank among the corpus's own items."""

import numpy as np

from nearsight._core.threads import one_blas_thread
from nearsight._storage.cache import Arrays
from nearsight.captioning._items import Items
from nearsight.captioning._rescoring import Rescorer

N_COSINES = 32  # found for each item; near-duplicates are then dropped from these
N_NEAREST = 10
NEAR_DUPLICATE = 0.4  # as a share of the distance to an item's twentieth neighbour
MIN_ITEMS_FOR_RANKS = 50
UNRELATED_COSINE = 0.4  # few pictures come closer than this to one of three unrelated ones


class ConfidenceScale:
    """Holds the closeness of some calibration items to the rest of the corpus."""

    def __init__(self, items: Items, rescorer: Rescorer, n_items: int, learned: Arrays) -> None:
        if "calibration" not in learned:
            learned["calibration"] = _calibration(items, rescorer, n_items)
        self._rescorer, self._calibration = rescorer, learned["calibration"]

    def of(self, items: Items, queries: np.ndarray) -> list[float]:
        """For each query, the share of calibration items that are no closer than it is."""
        with one_blas_thread():
            return [
                min(self._rank(cosines), _ceiling(float(cosines[-1]), items.size[0]))
                for cosines in self._rescorer.largest_cosines(items, queries, N_COSINES)
            ]

    def _rank(self, cosines: np.ndarray) -> float:
        is_further = self._calibration <= _closeness(cosines)
        return float(is_further.mean()) if len(is_further) else 1.0


def _calibration(items: Items, rescorer: Rescorer, n_items: int) -> np.ndarray:
    slots = rescorer.sample_slots
    features = items.features(slots[:: -(-len(slots) // n_items)].tolist())
    # An item's largest cosine is the one to itself.
    others = (cosines[:-1] for cosines in rescorer.largest_cosines(items, features, N_COSINES))
    return np.sort(
        [_closeness(_without_near_duplicates(cosines)) for cosines in others if len(cosines)]
    )


def _ceiling(nearest_cosine: float, n_items: int) -> float:
    """The most confidence that a small corpus can give.

    Centring a few items on their own mean pushes them apart, so any query would outrank them all.
    There the query must also be close to some item in absolute terms.
    """
    if n_items >= MIN_ITEMS_FOR_RANKS:
        return 1.0
    unrelated = UNRELATED_COSINE * min(1, 3 / n_items)
    return min(1.0, max(0.0, (nearest_cosine - unrelated) / UNRELATED_COSINE))


def _without_near_duplicates(cosines: np.ndarray) -> np.ndarray:
    """Exclude near-duplicates when calibrating confidence: real queries have none."""
    return cosines[1 - cosines >= NEAR_DUPLICATE * (1 - cosines[-20:][0]) - 1e-6]


def _closeness(cosines: np.ndarray) -> float:
    """The nearest item counts as much as the ten nearest, so a copy of an item is very close."""
    return float(cosines[-1] + cosines[-N_NEAREST:].mean())
