"""Sentence BLEU-4 between every pair of captions.

    Sim(c, r) = min(1, exp(1 − |r|/|c|)) · (p₁ p₂ p₃ p₄)^¼
    p₁ = matches₁ / |c|,    pₙ = (matchesₙ + 1) / (n-grams of c + 1)  for n > 1

Adding one (Lin and Och 2004) keeps the score above 0 for captions that share a word; without it,
most pairs score 0. Matches are clipped: an n-gram counts as often as the sentence with fewer of it
has it. Once its second, third, … occurrence is a term of its own, that count is simply the number
of terms in common, which an inverted index gives for all pairs at once.
"""

import numba
import numpy as np

from nearsight.captioning._words import Sentences, extend_hash

ORDERS = 4
FIELD = 16  # the four match counts of a pair share one 64-bit integer


class PairwiseBleu:
    """The similarity matrix of some sentences, a block of rows at a time."""

    def __init__(self, sentences: Sentences) -> None:
        self._starts = sentences.starts
        self._terms, self._first_holder, self._holders = _invert(sentences.words, sentences.starts)
        lengths, self._length_class = np.unique(np.diff(sentences.starts), return_inverse=True)
        own = np.maximum(lengths, 1)[:, None].astype(float)
        denominators = own * np.maximum(own - np.arange(ORDERS - 1), 1).prod(axis=1, keepdims=True)
        brevity = np.exp(np.minimum(0, 1 - lengths / own))
        self._scale = (brevity / denominators**0.25).astype(np.float32)

    def rows(self, rows: slice) -> np.ndarray:
        """Sim(c, r) as float32, for the sentences c in `rows` and every r."""
        return _score_rows(
            rows.start,
            rows.stop,
            self._starts,
            self._terms,
            self._first_holder,
            self._holders,
            self._length_class,
            self._scale,
        )


@numba.njit(nogil=True, cache=True)
def _invert(words: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The term of the n-gram at each word (−1 past the end), and the sentences that hold each.

    Term t is held by `holders[first_holder[t] : first_holder[t + 1]]`.
    """
    n_slots = 64
    while n_slots < 6 * len(words):
        n_slots *= 2
    slots = np.full(n_slots, -1, np.int32)  # an open-addressed table of terms
    keys = np.empty(ORDERS * len(words), np.uint64)
    last_holder = np.empty(len(keys), np.int32)
    counts = np.zeros(len(keys) + 1, np.int32)
    terms = np.full((len(words), ORDERS), -1, np.int32)
    n_terms = 0
    for sentence in range(len(starts) - 1):
        for word in range(starts[sentence], starts[sentence + 1]):
            key = np.uint64(0)
            for order in range(min(ORDERS, starts[sentence + 1] - word)):
                key = extend_hash(key, words[word + order])
                # A repeat passes over the terms that this sentence already holds.
                slot = np.int64(key >> np.uint64(1)) & (n_slots - 1)
                term = slots[slot]
                while term >= 0 and (keys[term] != key or last_holder[term] == sentence):
                    slot = (slot + 1) & (n_slots - 1)
                    term = slots[slot]
                if term < 0:
                    term = slots[slot] = n_terms
                    keys[term] = key
                    n_terms += 1
                last_holder[term] = sentence
                terms[word, order] = term
                counts[term] += 1

    first_holder = np.cumsum(counts[: n_terms + 1])
    holders = np.empty(first_holder[-1], np.uint32)
    for sentence in range(len(starts) - 1):
        for term in terms[starts[sentence] : starts[sentence + 1]].ravel():
            if term >= 0:
                first_holder[term] -= 1
                holders[first_holder[term]] = sentence
    return terms, first_holder, holders


@numba.njit(nogil=True, cache=True)
def _score_rows(
    start: int,
    stop: int,
    starts: np.ndarray,
    terms: np.ndarray,
    first_holder: np.ndarray,
    holders: np.ndarray,
    length_class: np.ndarray,
    scale: np.ndarray,
) -> np.ndarray:
    n = len(starts) - 1
    scores = np.empty((stop - start, n), np.float32)
    matches = np.empty(n, np.int64)
    for sentence in range(start, stop):
        matches[:] = 1 << FIELD | 1 << 2 * FIELD | 1 << 3 * FIELD  # the added ones
        for word in range(starts[sentence], starts[sentence + 1]):
            for order in range(ORDERS):
                term = terms[word, order]
                if term >= 0:
                    for holder in holders[first_holder[term] : first_holder[term + 1]]:
                        matches[holder] += 1 << FIELD * order
        row, own_scale = scores[sentence - start], scale[length_class[sentence]]
        for other in range(n):
            product = np.float32(1)
            for order in range(ORDERS):
                product *= np.float32(np.int32(matches[other] >> FIELD * order & 0xFFFF))
            row[other] = np.sqrt(np.sqrt(product))
        for other in range(n):
            row[other] *= own_scale[length_class[other]]
    return scores
