"""A BM25 index for each language, side by side in one term-by-document matrix.

    score = Σ idf(t) · tf / (tf + k₁ (1 − b + b · length / mean length))
    idf(t) = ln(1 + (N − df + ½) / (df + ½))

This is Lucene's form. N and the mean length count only the documents that have the language.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from nearsight._core.compiling import cpu_kernel
from nearsight._core.progress import ignore, progress
from nearsight.datasets.documents import LANGUAGES
from nearsight.search._base import Texts
from nearsight.search._compounds import with_parts
from nearsight.search._words import Analyser


@dataclass(frozen=True)
class TextIndex:
    """`terms` are sorted within each language, and numbered on across them."""

    terms: dict[str, list[str]]
    counts: csr_array  # (documents, terms)
    postings: csr_array  # (terms, documents): BM25's summands
    has: np.ndarray  # (languages, documents)

    @classmethod
    def of(
        cls,
        documents: Sequence[Texts],
        analyser: Analyser,
        k1: float,
        b: float,
        split_compounds: bool,
    ) -> Self:
        with progress(len(LANGUAGES) * len(documents), "Indexing", "texts") as bar:
            counted = [
                _count(documents, language, analyser, split_compounds, bar.update, {})
                for language in LANGUAGES
            ]
        return cls._of_counts(counted, k1, b)

    def extended(self, documents: Sequence[Texts], analyser: Analyser, k1: float, b: float) -> Self:
        """With more documents. The German compounds of the old ones stay split as they are."""
        counted, first = [], 0
        for language, old_terms in self.terms.items():
            old = self.counts[:, first : (first := first + len(old_terms))]
            totals = dict(zip(old_terms, old.sum(axis=0).tolist(), strict=True))
            new_terms, new = _count(documents, language, analyser, True, ignore, totals)
            terms = sorted([*old_terms, *set(new_terms).difference(totals)])
            blocks = [_with_terms(old, old_terms, terms), _with_terms(new, new_terms, terms)]
            counted.append((terms, vstack(blocks, format="csr")))
        return self._of_counts(counted, k1, b)

    @classmethod
    def _of_counts(cls, counted: list[tuple[list[str], csr_array]], k1: float, b: float) -> Self:
        terms, blocks = zip(*counted, strict=True)
        postings = hstack([_summands(block, k1, b) for block in blocks], format="csr").T.tocsr()
        has = np.array([np.diff(block.indptr) > 0 for block in blocks])
        return cls(
            dict(zip(LANGUAGES, terms, strict=True)), hstack(blocks, format="csr"), postings, has
        )

    @cached_property
    def numbers(self) -> dict[str, dict[str, int]]:
        numbers = count()
        return {
            language: dict(zip(terms, numbers, strict=False))
            for language, terms in self.terms.items()
        }

    @cached_property
    def sizes(self) -> dict[str, int]:
        return dict(zip(LANGUAGES, self.has.sum(axis=1).tolist(), strict=True))

    def df(self, term: str, language: str) -> int:
        number, starts = self.numbers[language].get(term), self.postings.indptr
        return 0 if number is None else int(starts[number + 1] - starts[number])

    def idf(self, term: str, language: str) -> float:
        return float(_idf(self.df(term, language), self.sizes[language]))

    def add(self, term: str, language: str, weight: float, scores: np.ndarray) -> None:
        """Add the term's weighted summand to the score of each document that has it."""
        if (number := self.numbers[language].get(term)) is not None:
            _add(*self.posting(number), np.float32(weight), scores)

    def posting(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The documents that have a term, and its summand for each."""
        span = slice(*self.postings.indptr[number : number + 2])
        return self.postings.indices[span], self.postings.data[span]

    def distributions(self, documents: np.ndarray) -> csr_array:
        """Term distributions: a row for each of these documents and, within it, each language."""
        rows, ends = self.counts[documents], np.cumsum(list(map(len, self.terms.values())))
        owners = np.repeat(len(ends) * np.arange(len(documents)), np.diff(rows.indptr))
        owners += np.searchsorted(ends, rows.indices, side="right")
        starts = np.searchsorted(owners, np.arange(len(ends) * len(documents) + 1))
        shares = rows.data / np.bincount(owners, rows.data)[owners]
        return csr_array((shares, rows.indices, starts), (len(starts) - 1, rows.shape[1]))


def _with_terms(counts: csr_array, terms: list[str], all_terms: list[str]) -> csr_array:
    """The same counts, with a column for each of `all_terms`."""
    numbers = dict(zip(all_terms, count(), strict=False))
    columns = np.array([numbers[term] for term in terms], np.int32)[counts.indices]
    return csr_array((counts.data, columns, counts.indptr), (counts.shape[0], len(all_terms)))


def _count(
    documents: Sequence[Texts],
    language: str,
    analyser: Analyser,
    split_compounds: bool,
    advance: Callable[[int], object],
    earlier_totals: Mapping[str, float],
) -> tuple[list[str], csr_array]:
    """One language's terms, and their counts (documents, terms). Each word is stemmed once."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    columns, counts, starts = array("i"), array("f"), array("i", [0])
    for document in documents:
        word_counts = Counter(analyser.content(document.get(language, ""), language))
        columns.extend(map(numbers.__getitem__, word_counts))
        counts.extend(word_counts.values())
        starts.append(len(columns))
        advance(1)
    by_word = csr_array(
        (np.array(counts, np.float32), columns, starts), (len(documents), len(numbers))
    )
    stems = [[stem] for stem in analyser.stems(list(numbers), language)]
    if language == "de" and split_compounds:
        totals = defaultdict(float, earlier_totals)
        for (stem,), total in zip(stems, by_word.sum(axis=0).tolist(), strict=True):
            totals[stem] += total
        stems = [with_parts(word, totals.__getitem__, analyser) for word in numbers]
    flat = [stem for word_stems in stems for stem in word_stems]
    terms = {term: number for number, term in enumerate(sorted(set(flat)))}
    positions = (
        np.array([terms[stem] for stem in flat], np.int32),
        np.cumsum([0, *map(len, stems)], dtype=np.int32),
    )
    matrix = by_word @ csr_array(
        (np.ones(len(flat), np.float32), *positions), (len(stems), len(terms))
    )
    matrix.sum_duplicates()
    return list(terms), matrix


def _idf(df: Any, n: Any) -> Any:
    return np.log1p((n - df + 0.5) / (df + 0.5))


def _summands(counts: csr_array, k1: float, b: float) -> csr_array:
    lengths, summands = counts.sum(axis=1), counts.copy()
    if n := np.count_nonzero(lengths):
        norms = np.repeat(
            k1 * (1 - b + b * lengths * n / lengths.sum(dtype=float)), np.diff(counts.indptr)
        )
        idf = _idf(np.bincount(counts.indices, minlength=counts.shape[1]), n)
        summands.data[:] = idf[counts.indices] * counts.data / (counts.data + norms)
    return summands


@cpu_kernel()
def _add(documents: np.ndarray, summands: np.ndarray, weight: float, scores: np.ndarray) -> None:
    for i in range(len(documents)):
        scores[np.uint32(documents[i])] += weight * summands[i]
