"""Relevance feedback (equation 5): the top ten stay, and the rest are ranked by likeness to them.

    printed   scoreᵢ = 1 / (i + 1) · Σⱼ similarity(Dᵢ, Dⱼ)
    text      scoreᵢ = Σⱼ 1 / (j + 1) · similarity(Dᵢ, Dⱼ)

The equation as printed keeps a hit's own rank i as a prior. The paper's text weights the top hits j
instead.
"""

import numpy as np

from nearsight.metrics.divergence import jensen_shannon
from nearsight.search._bm25 import TextIndex
from nearsight.search._ranking import Ranking

TOP = 10
READINGS = ("printed", "text")


def rerank(ranking: Ranking, similarities: np.ndarray, reading: str, stage: str) -> Ranking:
    """`similarities` is (hits after the top, top). Hits beyond those keep their places."""
    stop = TOP + len(similarities)
    if reading == "printed":
        new = similarities.sum(axis=1) / np.arange(TOP + 1, stop + 1)
    else:
        new = (similarities / np.arange(1, TOP + 1)).sum(axis=1)

    # For one descending list, the new scores are fitted between those above and those below.
    ceiling, floor = ranking.scores[TOP - 1], ranking.scores[stop:].max(initial=0)
    scores, part, order = (
        ranking.scores.copy(),
        np.full(len(ranking.scores), np.nan),
        np.arange(len(ranking.scores)),
    )
    scores[TOP:stop] = floor + (ceiling - floor) * new / (new.max() or 1)
    part[TOP:stop], order[TOP:stop] = new, TOP + np.argsort(-new, kind="stable")
    return Ranking(ranking.documents, scores, ranking.parts | {stage: part}).take(order)


def text_similarities(index: TextIndex, documents: np.ndarray) -> np.ndarray:
    """1 − JS from each later hit to each of the top, averaged over the languages that both have.

    A pair without a common language says nothing, so it gets the mean of that hit's other pairs, or
    else of all. Otherwise a hit would lose its place for being in French.
    """
    texts, n = index.distributions(documents), len(index.has)
    pairs = 1 - jensen_shannon(texts[n * TOP :], texts[: n * TOP])
    sums = sum(pairs[language::n, language::n] for language in range(n))
    has = index.has[:, documents]
    shared = (has[:, TOP:, None] & has[:, None, :TOP]).sum(axis=0)
    means, known = sums / shared.clip(1), (shared > 0).sum(axis=1)
    usual = np.where(known, means.sum(axis=1) / known.clip(1), means.sum() / max(known.sum(), 1))
    return np.where(shared, means, usual[:, None])
