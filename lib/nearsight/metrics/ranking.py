"""Metrics for ranked lists of neighbours."""

from collections.abc import Collection, Sequence

import numpy as np


def recall(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Return, for each query, the fraction of its true ids that were found.

    `found` has the shape (n_queries, k), and `true` has the shape (n_queries, n_true).
    """
    return np.array(
        [
            np.isin(true_ids, found_ids).mean()
            for found_ids, true_ids in zip(found, true, strict=True)
        ]
    )


def average_precision(relevant: np.ndarray) -> np.ndarray:
    """Return the average precision of each ranked list, or 0 if it has no relevant item.

    `relevant` holds booleans and has the shape (n_queries, k).
    """
    hits = relevant.cumsum(axis=1)
    precisions = hits / np.arange(1, relevant.shape[1] + 1)
    return (precisions * relevant).sum(axis=1) / np.maximum(hits[:, -1], 1)


def trec_average_precision(
    ranking: Sequence[str], relevant: Collection[str], k: int | None = None
) -> float:
    """trec_eval's AP. A relevant document that is not among the first k counts as 0."""
    ranks = [rank for rank, name in enumerate(ranking[:k], start=1) if name in relevant]
    return sum(n_found / rank for n_found, rank in enumerate(ranks, start=1)) / len(relevant)


def precision_at(ranking: Sequence[str], relevant: Collection[str], k: int) -> float:
    """The share of the first k places that hold a relevant document."""
    return sum(name in relevant for name in ranking[:k]) / k
