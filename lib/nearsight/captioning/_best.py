"""`--method best`: the caption that a person's would most resemble, checked against the picture.

1. Kernel ridge regression on the k neighbours gives each a weight w, such that Σ w · (its captions)
   predicts the query's captions. Unlike a weight by similarity, it counts a crowd of look-alikes
   once, and subtracts what the neighbours have that the query lacks.
2. Each neighbour's caption is scored by its CIDEr against that weighted mixture.
3. If the encoder reads text, the m leaders also get their match with the picture.
"""

from dataclasses import dataclass

import numpy as np

from nearsight._core.threads import one_blas_thread, thread_map
from nearsight.captioning._cider import Cider, Rarity
from nearsight.captioning._neighbourhoods import Finder, Neighbourhood
from nearsight.captioning._retriever import Choice, Neighbour, Retriever
from nearsight.captioning._store import Store
from nearsight.encoders import Encoder

K, M, CLIP_M = 300, 12, 1  # a clip's captions tell of more than its frames show
STEEPNESS, NOISE = 2.0, 0.5  # of the kernel exp(STEEPNESS · (cosine − 1)), and its ridge
OWN, COPY = 2.0, 10.0  # a caption's CIDEr against itself; in full for a copy of the query
COPY_COSINE = 0.999
MATCH = 5.0  # CIDEr for each unit of cosine between picture and text
RARITY_SAMPLE = 2000  # items


@dataclass(frozen=True)
class Leader:
    caption: str
    source: str
    utility: float


def ridge_weights(near: Neighbourhood) -> np.ndarray:
    kernel = np.exp(STEEPNESS * (near.cosines.astype(float) - 1))
    return np.linalg.solve(kernel[:-1] + NOISE * np.eye(len(near.items)), kernel[-1])


def leaders(near: Neighbourhood, weights: np.ndarray, rarity: Rarity, n: int) -> list[Leader]:
    """The best n captions with different words."""
    counts = [len(item.captions) for item in near.items]
    shares, lines = np.repeat(weights / counts, counts), b"".join(i.lines for i in near.items)
    credits = np.repeat(np.where(near.cosines[-1] >= COPY_COSINE, COPY, OWN), counts)
    utilities = Cider(lines, rarity).utilities(shares) + credits * shares
    candidates = [(caption, item.id) for item in near.items for caption in item.captions]
    words, found = lines.split(b"\n"), dict[bytes, Leader]()
    for place in np.argsort(-utilities, kind="stable").tolist():
        caption, source = candidates[place]
        found.setdefault(words[place], Leader(caption, source, float(utilities[place])))
        if len(found) == n:
            break
    return list(found.values())


class BestRetriever(Retriever):
    """Whenever the corpus has changed, it also learns its projection and rarities anew."""

    def __init__(self, store: Store, encoder: Encoder) -> None:
        super().__init__(store)
        self._encoder = encoder
        self._learnt: tuple[Finder, Rarity] | None = None

    def _choose(self, features: np.ndarray, k: int | None, m: int | None) -> list[Choice]:
        with self._store.reading() as tables:
            codes, learnt = self._filled(tables), self._learnt
            if learnt is None or learnt[0].codes is not codes:
                rarity = Rarity(tables.lines(tables.sample(RARITY_SAMPLE)))
                learnt = self._learnt = Finder(tables, codes), rarity
            found = learnt[0].find(tables, features, k or K)
        finalists, rarity = m or M, learnt[1]
        depth = max(finalists, self.n_runners_up + 1)
        with one_blas_thread():
            weights = thread_map(ridge_weights, found)
        ranked = thread_map(
            lambda row: leaders(found[row], weights[row], rarity, depth), range(len(found))
        )
        if self._encoder.reads_text and finalists > 1:
            ranked = self._matched(features, ranked, finalists)
        return list(map(_choice, found, weights, (own[: self.n_runners_up + 1] for own in ranked)))

    def _matched(
        self, features: np.ndarray, ranked: list[list[Leader]], m: int
    ) -> list[list[Leader]]:
        texts = iter(self._encoder.encode_texts(one.caption for own in ranked for one in own[:m]))
        result = []
        for query, own in zip(features, ranked, strict=True):
            scores = [one.utility + MATCH * float(next(texts) @ query) for one in own[:m]]
            result.append([own[n] for n in np.argsort(-np.array(scores), kind="stable")] + own[m:])
        return result


def _choice(near: Neighbourhood, weights: np.ndarray, ranked: list[Leader]) -> Choice:
    winner, distances = ranked[0], near.distances.tolist()
    return Choice(
        caption=winner.caption,
        source=winner.source,
        agreement=winner.utility,
        neighbours=[
            Neighbour(
                near.items[n].id, near.items[n].file, distances[n], round(float(weights[n]), 4)
            )
            for n in np.argsort(distances, kind="stable").tolist()
        ],
        runners_up=[one.caption for one in ranked[1:]],
        confidence=near.familiarity,
    )
