"""The ways to find neighbours that the study compares, and captioning with them. All cached."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearsight._core.progress import progress
from nearsight._core.threads import spans, thread_map
from nearsight._storage.cache import Cache, source_digest
from nearsight._storage.fingerprint import digest
from nearsight.captioning._consensus import support, winners
from nearsight.captioning._words import Sentences
from nearsight.hashing import SDH, FloatIndex, HammingIndex
from nearsight.hashing._kernel import KernelRidge, draw_anchors, rbf
from nearsight.hashing.catalogue import HASHERS
from nearsight.study.splits import Part

DEPTH = 100  # neighbours found at the least, so that experiments share their searches
HASHER_NAMES = ("LSH", "ITQ", "SDH")


@dataclass(frozen=True)
class Method:
    """`NN`, `Supervised NN`, or a hasher with its bits."""

    family: str
    bits: int = 0

    def __str__(self) -> str:
        return f"{self.family}-{self.bits}" if self.bits else self.family


NN, SUPERVISED_NN = Method("NN"), Method("Supervised NN")


def _key(*parts: object) -> str:
    consensus = (f"captioning/_{name}.py" for name in ("bleu", "consensus", "labels", "words"))
    code = source_digest("hashing", *consensus, "study/methods.py")
    return digest(code, *parts)


def nearest(
    method: Method, corpus: Part, queries: Sequence[Part], seed: int, depth: int = DEPTH
) -> list[np.ndarray]:
    """For each part of the queries, the corpus ids of its neighbours: (queries, ≥ depth)."""
    depth, seed = max(depth, DEPTH), 0 if method == NN else seed

    def search() -> np.ndarray:
        stored, asked = represent(method, corpus, np.vstack([q.features for q in queries]), seed)
        index = HammingIndex(method.bits) if method.bits else FloatIndex(stored.shape[1])
        index.add(stored)
        return index.search(asked, depth)[1].astype(np.int32)

    key = _key(str(method), corpus.key, [part.key for part in queries], seed, depth)
    ids = Cache("experiments").array(key, search)
    return np.split(ids, np.cumsum([len(part) for part in queries])[:-1])


def represent(
    method: Method, corpus: Part, queries: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """What the method compares, for the corpus and for the queries. It learns from the corpus."""
    if method == NN:
        return corpus.features, queries
    if method == SUPERVISED_NN:  # SDH's embedding and labels, regressed directly, with no bits
        sdh, random = SDH(), np.random.RandomState(seed)
        anchors, gamma = draw_anchors(corpus.features, sdh.n_anchors, sdh.kernel_width, random)
        regression = KernelRidge(corpus.features, anchors, gamma, sdh.ridge)
        projection = regression.solve(corpus.labels.astype(np.float32))
        embedded = rbf(queries, anchors, gamma) - regression.mean
        return regression.embedded @ projection, embedded @ projection
    hasher = HASHERS[method.family.lower()](method.bits, random_state=seed)
    hasher.fit(corpus.features, corpus.labels)
    return hasher.transform(corpus.features), hasher.transform(queries)


def consensus_captions(
    corpus: Part, neighbours: np.ndarray, ks: Sequence[int], ms: Sequence[int]
) -> dict[tuple[int, int], list[str]]:
    """Every query's caption, for each (k, m)."""
    captions = [caption for own in corpus.references for caption in own]
    counts = np.array([len(own) for own in corpus.references])
    firsts, lines = counts.cumsum() - counts, corpus.lines
    neighbours = neighbours[:, : max(ks)]

    def choose(ids: np.ndarray) -> np.ndarray:
        ends = counts[ids].cumsum()
        candidates = Sentences.parse(b"".join(lines[item] for item in ids))
        best = winners(support(candidates, [ends[min(k, len(ids)) - 1] for k in ks], ms))
        rank = np.searchsorted(ends, best, side="right")
        return firsts[ids[rank]] + best - (ends - counts[ids])[rank]

    def sweep() -> np.ndarray:
        chosen = []
        with progress(len(neighbours), "Consensus", "queries") as bar:
            for span in spans(len(neighbours), 256):
                chosen += thread_map(choose, list(neighbours[span]))
                bar.update(span.stop - span.start)
        return np.stack(chosen, axis=-1).astype(np.int32)

    chosen = Cache("experiments").array(_key(corpus.key, neighbours, list(ks), list(ms)), sweep)
    return {
        (k, m): [captions[position] for position in chosen[i, j]]
        for i, k in enumerate(ks)
        for j, m in enumerate(ms)
    }
