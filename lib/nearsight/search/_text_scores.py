"""A query's text scores: BM25 in each language, synonyms, and file names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from nearsight._core.compiling import cpu_kernel
from nearsight.datasets.documents import LANGUAGES
from nearsight.search._base import Ranking, Texts
from nearsight.search._bm25 import TextIndex
from nearsight.search._compounds import with_parts
from nearsight.search._names import Names
from nearsight.search._wordnet import WordNet, find_wordnet
from nearsight.search._words import Analyser

AGGREGATES = {  # the weights of a document's best language, their sum and their mean
    "sum": (0.0, 1.0, 0.0),
    "maximum": (1.0, 0.0, 0.0),
    "mean": (0.0, 0.0, 1.0),
    "blend": (0.5, 0.0, 0.5),
}


class TextSettings(NamedTuple):
    aggregate: str
    normalise: bool
    name_weight: float
    synonym_weight: float
    n_synonyms: int


@dataclass(frozen=True)
class TextScorer:
    index: TextIndex
    names: Names
    analyser: Analyser
    wordnet: WordNet | None
    split_compounds: bool = True

    @classmethod
    def build(
        cls,
        texts: Sequence[Texts],
        names: Sequence[str],
        k1: float,
        b: float,
        split_compounds: bool,
    ) -> Self:
        analyser = Analyser.standard()
        index = TextIndex.of(texts, analyser, k1, b, split_compounds)
        return cls(index, Names.of(names), analyser, find_wordnet(), split_compounds)

    def rank(self, query: Mapping[str, list[str]], settings: TextSettings, depth: int) -> Ranking:
        """`query` has each language's content words. Of equal scores, the first indexed wins."""
        plain, expanded = self._language_scores(query, settings)
        languages = np.array([LANGUAGES.index(language) for language in query])
        weights = AGGREGATES[settings.aggregate]
        text = _aggregate(tuple(expanded), self.index.has, languages, *weights)

        full_name_score = settings.name_weight * text.max(initial=0)
        documents = _top_candidates(text, depth, full_name_score)
        names = np.zeros(len(documents), np.float32)
        if full_name_score:
            for words in {tuple(words) for words in query.values()}:
                np.maximum(names, full_name_score * self.names.shares(words, documents), out=names)
        total = text[documents] + names
        best = _top_candidates(total, depth, 0)
        best = best[np.argsort(-total[best], kind="stable")[:depth]]

        hits = documents[best]
        has = np.ascontiguousarray(self.index.has[:, hits])
        bm25 = _aggregate(tuple(scores[hits] for scores in plain), has, languages, *weights)
        parts = {"BM25": bm25, "synonyms": text[hits] - bm25, "file name": names[best]}
        return Ranking(hits, total[best].astype(float), parts)

    def coverage(self, query: Mapping[str, list[str]], documents: np.ndarray) -> float:
        """The largest share of the query that one of these documents has, in one language.

        Words count by their IDF. Unlike BM25, this does not depend on the length of a text.
        """
        best, held = 0.0, self.index.counts[documents]
        for language, words in query.items():
            terms, numbers = set(self._terms(words, language)), self.index.numbers[language]
            idfs = {term: self.index.idf(term, language) for term in terms}
            if known := [term for term in terms if term in numbers]:
                has_term = held[:, [numbers[term] for term in known]].toarray() > 0
                shares = has_term @ [idfs[term] for term in known] / sum(idfs.values())
                best = max(best, float(shares.max(initial=0)))
        return best

    def _language_scores(
        self, query: Mapping[str, list[str]], settings: TextSettings
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For each language of the query, every document's score: without synonyms, and with."""
        plain = list(np.zeros((len(query), self.index.has.shape[1]), np.float32))
        expanded = list(plain)
        for row, (language, words) in enumerate(query.items()):
            stems = self._terms(words, language)
            scale = 1.0
            if settings.normalise:
                scale = 1 / sum(self.index.idf(stem, language) for stem in stems)
            for stem, count in Counter(stems).items():
                self.index.add(stem, language, scale * count, plain[row])
            if language == "en" and settings.synonym_weight and self.wordnet:
                expanded[row], weight = plain[row].copy(), scale * settings.synonym_weight
                stem_of = dict(zip(words, stems, strict=True))
                self._add_synonyms(stem_of, weight, settings.n_synonyms, expanded[row])
        return plain, expanded

    def _terms(self, words: list[str], language: str) -> list[str]:
        """A German compound counts with its parts. If no document has it, only the parts count."""
        if language != "de" or not self.split_compounds:
            return self.analyser.stems(words, language)
        df = partial(self.index.df, language=language)
        found = (with_parts(word, df, self.analyser) for word in words)
        return [term for terms in found for term in (terms if df(terms[0]) else terms[1:] or terms)]

    def _add_synonyms(
        self, stem_of: dict[str, str], weight: float, n_best: int, scores: np.ndarray
    ) -> None:
        """Each word's best few synonyms count, and none with a higher IDF than the word itself."""
        index, numbers = self.index, self.index.numbers["en"]
        for word, stem in stem_of.items():
            synonyms = self.wordnet.synonyms(word) if self.wordnet else []
            group = set(self.analyser.stems(synonyms, "en")) - set(stem_of.values())
            documents, summands = [], []
            for synonym in sorted(term for term in group if term in numbers):
                posting, values = index.posting(numbers[synonym])
                factor = weight * min(1, index.idf(stem, "en") / index.idf(synonym, "en"))
                documents.append(posting)
                summands.append(values * factor)
            if documents:
                merged = np.concatenate(documents)
                order = np.argsort(merged, kind="stable")  # a merge, since each posting is sorted
                _add_best(merged[order], np.concatenate(summands)[order], n_best, scores)


@cpu_kernel()
def _add_best(documents: np.ndarray, summands: np.ndarray, n_best: int, scores: np.ndarray) -> None:
    """Add each document's largest summands to its score. `documents` is sorted."""
    start = 0
    for end in range(1, len(documents) + 1):
        if end == len(documents) or documents[end] != documents[start]:
            if end - start > n_best:
                summands[start:end].sort()
            for i in range(max(start, end - n_best), end):
                scores[documents[start]] += summands[i]
            start = end


@cpu_kernel(error_model="numpy")
def _aggregate(
    scores: tuple[np.ndarray, ...],
    has: np.ndarray,
    languages: np.ndarray,
    best_weight: float,
    sum_weight: float,
    mean_weight: float,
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
            values, present = scores[row][start:], has[languages[row], start:]
            for i in range(len(out)):
                best[i] = max(best[i], values[i])
                sums[i] += values[i]
                counts[i] += present[i]
        for i in range(len(out)):
            share = np.float32(sum_weight) + np.float32(mean_weight) / np.float32(max(counts[i], 1))
            out[i] = np.float32(best_weight) * best[i] + share * sums[i]
    return total


def _top_candidates(scores: np.ndarray, depth: int, margin: float) -> np.ndarray:
    """The positions of the positive scores that are within `margin` of the best `depth`."""
    matched = np.flatnonzero(scores > 0)
    if len(matched) <= depth:
        return matched
    values = scores[matched]
    return matched[values >= np.partition(values, -depth)[-depth] - margin]
