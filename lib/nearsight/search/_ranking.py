"""A query's text scores: BM25 in each language, synonyms, and file names."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numba import njit

from nearsight.datasets.documents import LANGUAGES
from nearsight.search._bm25 import TextIndex
from nearsight.search._compounds import with_parts
from nearsight.search._names import Names
from nearsight.search._wordnet import WordNet
from nearsight.search._words import Analyser

AGGREGATES = {  # the weights of a document's best language, their sum and their mean
    "sum": (0.0, 1.0, 0.0),
    "maximum": (1.0, 0.0, 0.0),
    "mean": (0.0, 0.0, 1.0),
    "blend": (0.5, 0.0, 0.5),
}
BEST_SYNONYMS = 2


@dataclass(frozen=True)
class Settings:
    """The defaults are `--method paper`. A weight of 0, or no reading, leaves a stage out."""

    aggregate: str = "blend"
    normalise: bool = False
    names: float = 0.2
    synonyms: float = 0.3
    feedback: str = "printed"
    visual: str = "printed"


@dataclass(frozen=True)
class Ranking:
    """Documents, best first; their scores; and what each stage gave them."""

    documents: np.ndarray
    scores: np.ndarray
    parts: dict[str, np.ndarray]

    def take(self, order: np.ndarray | slice) -> "Ranking":
        parts = {name: own[order] for name, own in self.parts.items()}
        return Ranking(self.documents[order], self.scores[order], parts)


@dataclass(frozen=True)
class TextRanker:
    index: TextIndex
    names: Names
    analyser: Analyser
    wordnet: WordNet | None

    def rank(self, query: Mapping[str, list[str]], settings: Settings, depth: int) -> Ranking:
        """`query` has each language's content words. Of equal scores, the first indexed wins."""
        rows = np.array([LANGUAGES.index(language) for language in query])
        scores = np.zeros((len(query), self.index.has.shape[1]), np.float32)
        with_synonyms, added = 0, np.zeros(0, np.float32)
        for row, (language, words) in enumerate(query.items()):
            stems = self._terms(words, language)
            ideal = sum(self.index.idf(stem, language) for stem in stems)
            scale = 1 / ideal if settings.normalise else 1
            for stem, count in Counter(stems).items():
                self.index.add(stem, language, scale * count, scores[row])
            if language == "en" and settings.synonyms and self.wordnet:
                with_synonyms, added = row, scores[row].copy()
                self._expand(dict(zip(words, stems, strict=True)), scale * settings.synonyms, added)

        def aggregate(documents: np.ndarray | None, expanded: bool) -> np.ndarray:
            own = [
                added if expanded and len(added) and r == with_synonyms else s
                for r, s in enumerate(scores)
            ]
            has = self.index.has
            if documents is not None:
                own, has = (
                    [each[documents] for each in own],
                    np.ascontiguousarray(has[:, documents]),
                )
            return _aggregate(tuple(own), has, rows, *AGGREGATES[settings.aggregate])

        text = aggregate(None, True)
        unit = settings.names * text.max(initial=0)  # a name that holds the whole query adds this
        documents = _contenders(text, depth, unit)
        names = np.zeros(len(documents), np.float32)
        if unit:
            for wording in {tuple(own) for own in query.values()}:
                np.maximum(names, unit * self.names.shares(wording, documents), out=names)
        total = text[documents] + names
        best = _contenders(total, depth, 0)
        best = best[np.argsort(-total[best], kind="stable")[:depth]]
        bm25 = aggregate(documents[best], False)
        parts = {"BM25": bm25, "synonyms": text[documents[best]] - bm25, "file name": names[best]}
        return Ranking(documents[best], total[best].astype(float), parts)

    def _terms(self, words: list[str], language: str) -> list[str]:
        """A German compound brings its parts, and gives way to them if no document has it."""
        if language != "de":
            return self.analyser.stems(words, language)
        df = partial(self.index.df, language=language)
        found = (with_parts(word, df, self.analyser) for word in words)
        return [term for own in found for term in (own if df(own[0]) else own[1:] or own)]

    def _expand(self, stems: dict[str, str], weight: float, scores: np.ndarray) -> None:
        """Each word's best few synonyms count, and none as rarer than the word itself."""
        index, numbers = self.index, self.index.numbers["en"]
        for word, stem in stems.items():
            synonyms = self.wordnet.synonyms(word) if self.wordnet else []
            group = set(self.analyser.stems(synonyms, "en")) - set(stems.values())
            documents, summands = [], []
            for synonym in sorted(own for own in group if own in numbers):
                holders, own = index.posting(numbers[synonym])
                documents.append(holders)
                summands.append(
                    own * (weight * min(1, index.idf(stem, "en") / index.idf(synonym, "en")))
                )
            if documents:
                _add_best(np.concatenate(documents), np.concatenate(summands), scores)


def _add_best(documents: np.ndarray, summands: np.ndarray, scores: np.ndarray) -> None:
    order = np.argsort(documents, kind="stable")  # a merge, since each posting is sorted
    _add_best_of_runs(documents[order], summands[order], scores)


@njit(nogil=True, cache=True)
def _add_best_of_runs(documents: np.ndarray, summands: np.ndarray, scores: np.ndarray) -> None:
    start = 0
    for end in range(1, len(documents) + 1):
        if end == len(documents) or documents[end] != documents[start]:
            if end - start > BEST_SYNONYMS:
                summands[start:end].sort()
            for i in range(max(start, end - BEST_SYNONYMS), end):
                scores[documents[start]] += summands[i]
            start = end


@njit(nogil=True, cache=True, error_model="numpy")
def _aggregate(
    scores: tuple[np.ndarray, ...],
    has: np.ndarray,
    rows: np.ndarray,
    of_best: float,
    of_sum: float,
    of_mean: float,
) -> np.ndarray:
    total = np.empty(len(scores[0]), np.float32)
    best, sums, counts = (
        np.empty(1024, np.float32),
        np.empty(1024, np.float32),
        np.empty(1024, np.uint8),
    )
    for start in range(0, len(total), 1024):
        out = total[start : start + 1024]
        best[:], sums[:], counts[:] = 0, 0, 0
        for row in range(len(scores)):
            own, present = scores[row][start:], has[rows[row], start:]
            for i in range(len(out)):
                best[i] = max(best[i], own[i])
                sums[i] += own[i]
                counts[i] += present[i]
        for i in range(len(out)):
            share = np.float32(of_sum) + np.float32(of_mean) / np.float32(max(counts[i], 1))
            out[i] = np.float32(of_best) * best[i] + share * sums[i]
    return total


def _contenders(scores: np.ndarray, depth: int, margin: float) -> np.ndarray:
    """The positions of the positive scores that are within `margin` of the best `depth`."""
    matched = np.flatnonzero(scores > 0)
    if len(matched) <= depth:
        return matched
    own = scores[matched]
    return matched[own >= np.partition(own, -depth)[-depth] - margin]
