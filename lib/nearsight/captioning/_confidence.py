"""Confidence: how close a query is to the corpus, as a rank among the corpus's own items."""

import numpy as np

from nearsight._core.threads import one_blas_thread
from nearsight.captioning._items import Items
from nearsight.captioning._rescoring import Rescorer

N_COSINES = 32  # found for each item; near-duplicates are then dropped from these
N_NEAREST = 10
NEAR_DUPLICATE = 0.4  # as a share of the distance to an item's twentieth neighbour


class ConfidenceScale:
    """Holds the closeness of some calibration items to the rest of the corpus."""

    def __init__(self, items: Items, rescorer: Rescorer, n_items: int) -> None:
        self._rescorer, slots = rescorer, rescorer.sample_slots
        features = items.features(slots[:: -(-len(slots) // n_items)].tolist())
        # An item's largest cosine is the one to itself.
        others = (cosines[:-1] for cosines in rescorer.largest_cosines(items, features, N_COSINES))
        self._calibration = np.sort(
            [_closeness(_without_near_duplicates(cosines)) for cosines in others if len(cosines)]
        )

    def of(self, items: Items, queries: np.ndarray) -> list[float]:
        """For each query, the share of calibration items that are no closer than it is."""
        if not len(self._calibration):
            return [1.0] * len(queries)
        with one_blas_thread():
            return [
                float(np.mean(self._calibration <= _closeness(cosines)))
                for cosines in self._rescorer.largest_cosines(items, queries, N_COSINES)
            ]


def _without_near_duplicates(cosines: np.ndarray) -> np.ndarray:
    """Exclude near-duplicates when calibrating confidence: real queries have none."""
    return cosines[1 - cosines >= NEAR_DUPLICATE * (1 - cosines[-20:][0]) - 1e-6]


def _closeness(cosines: np.ndarray) -> float:
    """The nearest item counts as much as the ten nearest, so a copy of an item is very close."""
    return float(cosines[-1] + cosines[-N_NEAREST:].mean())
