"""Relevance feedback (equation 5): the top hits stay, and the rest are ranked by them.

    printed   scoreᵢ = 1 / (i + 1) · Σⱼ similarity(Dᵢ, Dⱼ)
    text      scoreᵢ = Σⱼ 1 / (j + 1) · similarity(Dᵢ, Dⱼ)

The equation as printed keeps a hit's own rank i as a prior. The paper's text weights the top hits j
instead.
"""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from nearsight.fisher.compact import STEPS_PER_RMS
from nearsight.fisher.manhattan import manhattan_distances
from nearsight.metrics.divergence import jensen_shannon
from nearsight.search._base import Ranking
from nearsight.search._bm25 import TextIndex

READINGS = ("printed", "text")


class LightVectors(Protocol):
    """A row of bytes for each picture, in memory or on disk."""

    width: int

    def read(self, rows: np.ndarray) -> np.ndarray: ...
    def blocks(self) -> Iterable[np.ndarray]: ...


class ArrayVectors:
    def __init__(self, vectors: np.ndarray) -> None:
        self._vectors, self.width = vectors, vectors.shape[1]

    def read(self, rows: np.ndarray) -> np.ndarray:
        return self._vectors[rows]

    def blocks(self) -> Iterable[np.ndarray]:
        return [self._vectors]


def rerank(ranking: Ranking, similarities: np.ndarray, reading: str, stage: str) -> Ranking:
    """`similarities` is (hits after the top, top hits). Hits beyond those keep their places."""
    n_top = similarities.shape[1]
    stop = n_top + len(similarities)
    if reading == "printed":
        new = similarities.sum(axis=1) / np.arange(n_top + 1, stop + 1)
    else:
        new = (similarities / np.arange(1, n_top + 1)).sum(axis=1)

    # To keep one descending list, the new scores are scaled between those above and those below.
    ceiling, floor = ranking.scores[n_top - 1], ranking.scores[stop:].max(initial=0)
    scores, order = ranking.scores.copy(), np.arange(len(ranking.scores))
    scores[n_top:stop] = floor + (ceiling - floor) * new / (new.max() or 1)
    part = np.full(len(scores), np.nan)
    part[n_top:stop], order[n_top:stop] = new, n_top + np.argsort(-new, kind="stable")
    return Ranking(ranking.documents, scores, ranking.parts | {stage: part})[order]


def text_similarities(index: TextIndex, documents: np.ndarray, n_top: int) -> np.ndarray:
    """1 − JS from each later hit to each top hit, averaged over the languages that both have.

    A pair without a common language says nothing, so it gets the mean of that hit's other pairs, or
    else of all pairs. Otherwise a hit would lose its place for being in French.
    """
    texts, n = index.distributions(documents), len(index.has)
    pairs = 1 - jensen_shannon(texts[n * n_top :], texts[: n * n_top])
    sums = sum(pairs[language::n, language::n] for language in range(n))
    has = index.has[:, documents]
    n_shared = (has[:, n_top:, None] & has[:, None, :n_top]).sum(axis=0)
    means, n_known = sums / n_shared.clip(1), (n_shared > 0).sum(axis=1)
    overall = means.sum() / max(n_known.sum(), 1)
    imputed = np.where(n_known, means.sum(axis=1) / n_known.clip(1), overall)
    return np.where(n_shared, means, imputed[:, None])


def light_similarities(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """1 − the Manhattan distance, as a share of the largest that unit vectors can have."""
    largest = 2 * STEPS_PER_RMS * first.shape[1]
    return 1 - manhattan_distances(first, second, device="cpu") / largest


def picture_similarities(
    vectors: LightVectors, hit_rows: np.ndarray, top_rows: np.ndarray
) -> np.ndarray | None:
    """A row of −1 is a document without a picture, which gets the mean. None if a side has none."""
    hit_is_known, top_is_known = hit_rows >= 0, top_rows >= 0
    if not hit_is_known.any() or not top_is_known.any():
        return None
    known = light_similarities(
        vectors.read(hit_rows[hit_is_known]), vectors.read(top_rows[top_is_known])
    )
    similarities = np.full((len(hit_rows), len(top_rows)), known.mean())
    similarities[np.ix_(hit_is_known, top_is_known)] = known
    return similarities
