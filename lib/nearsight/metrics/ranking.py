"""How good a list of neighbours is."""

import numpy as np


def recall(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """For each query, the share of its `true` ids (queries, t) that are in `found` (queries, k)."""
    return np.array([np.isin(wanted, got).mean() for got, wanted in zip(found, true, strict=True)])


def average_precision(relevant: np.ndarray) -> np.ndarray:
    """For each ranked list (queries, k) of booleans, the mean precision at its hits; 0 if none."""
    hits = relevant.cumsum(axis=1)
    precisions = hits / np.arange(1, relevant.shape[1] + 1)
    return (precisions * relevant).sum(axis=1) / np.maximum(hits[:, -1], 1)
