"""Each caption's CIDEr-D against all the others, as weighted references.

    utility(c) = Σᵣ wᵣ · 10 · exp(−(|c| − |r|)² / 72) · ¼ Σₙ Σ_g min(c_g, r_g) r_g / (‖cⁿ‖ ‖rⁿ‖)

Here c_g is the n-gram g's count times its inverse document frequency (IDF). Once a second, third,
… occurrence is a term of its own, the minimum is a sum over the terms in common. The references can
then be summed first, one sum for each length of c, and time is linear in the number of captions.
"""

from collections.abc import Sequence

import numpy as np

from nearsight._core.compiling import cpu_kernel
from nearsight._storage.cache import Arrays
from nearsight.captioning.words import Sentences, extend_hash

ORDERS, SIGMA = 4, 6.0
MAX_WORDS = 64  # words; the rest of a caption is not looked at
BUCKET_BITS = 16
SHIFT = np.uint64(64 - BUCKET_BITS)


class NgramIdf:
    """log((items + 1) / items that have the n-gram). An unseen n-gram counts as seen once."""

    def __init__(self, items: Sequence[bytes], learned: Arrays | None = None) -> None:
        """`learned` is as for `BaseCaptioner._learn`."""
        learned = {} if learned is None else learned
        if "ngrams" not in learned:
            used = np.concatenate([np.unique(_ngrams(*_arrays(lines))[0]) for lines in items])
            learned["ngrams"], learned["ngram counts"] = np.unique(used, return_counts=True)
        self._keys, counts = learned["ngrams"], learned["ngram counts"]
        self._unseen = np.log(len(items) + 1)  # so that a corpus of one item still ranks
        self._values = self._unseen - np.log(counts)
        # The keys are hashes, so their first bits say nearly where each one is.
        self._buckets = self._keys.searchsorted(
            np.arange(1 << BUCKET_BITS, dtype=np.uint64) << SHIFT
        )

    def of(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The IDF of each n-gram, and whether it was seen."""
        places = _places(self._keys, self._buckets, keys)
        idfs, is_seen = np.full(len(keys), self._unseen), places >= 0
        idfs[is_seen] = self._values[places[is_seen]]
        return idfs, is_seen


@cpu_kernel()
def _places(sorted_keys: np.ndarray, buckets: np.ndarray, keys: np.ndarray) -> np.ndarray:
    places = np.empty(len(keys), np.int64)
    for n, key in enumerate(keys):
        place = buckets[key >> SHIFT]
        while place < len(sorted_keys) and sorted_keys[place] < key:
            place += 1
        places[n] = place if place < len(sorted_keys) and sorted_keys[place] == key else -1
    return places


def _arrays(lines: bytes) -> tuple[np.ndarray, np.ndarray]:
    sentences = Sentences.parse(lines)
    return sentences.words, sentences.starts


class Cider:
    """Some captions, as lines of plain words, ready to be scored against each other."""

    def __init__(self, lines: bytes, idf: NgramIdf) -> None:
        words, starts = _arrays(lines)
        keys, orders, counts, occurrences, self._firsts = _ngrams(words, starts)
        self._terms, distinct = _number(keys, occurrences)
        idfs, self._is_seen = idf.of(distinct)
        idfs, self._orders = idfs[self._terms], orders
        self._owners = np.repeat(np.arange(len(starts) - 1), np.diff(self._firsts))
        vectors = self._owners * ORDERS + orders
        norms = np.sqrt(np.bincount(vectors, counts * idfs**2)).clip(1e-12)
        self._values, self._counts, self._n_terms = idfs / norms[vectors], counts, len(distinct)
        lengths, self._classes = np.unique(np.diff(starts).clip(max=MAX_WORDS), return_inverse=True)
        self._penalties = 10 / ORDERS * np.exp(-((lengths[:, None] - lengths) ** 2) / 2 / SIGMA**2)

    def utilities(self, weights: np.ndarray) -> np.ndarray:
        """A caption is not its own reference: it would always match itself best."""
        return self._utilities(weights, 1.0, 0.0)

    def discounted_utilities(self, weights: np.ndarray, discount: float) -> np.ndarray:
        """Each n-gram loses this share of what the one caption that gives it most adds.

        So no caption can vouch for itself, nor for a sentence that is made of its parts.
        """
        return self._utilities(weights, 0.0, discount)

    def is_attested(self, n_stored: int) -> np.ndarray:
        """For each caption: are all its 4-grams in the IDF's items, or in the first `n_stored`?"""
        is_seen = self._is_seen.copy()
        is_seen[self._terms[: self._firsts[n_stored]]] = True
        is_new = ~is_seen[self._terms] & (self._orders == ORDERS - 1)
        return np.bincount(self._owners[is_new], minlength=len(self._classes)) == 0

    def _utilities(self, weights: np.ndarray, self_discount: float, discount: float) -> np.ndarray:
        return _utilities(
            self._terms,
            self._values,
            self._counts,
            self._firsts,
            self._classes,
            self._penalties,
            np.asarray(weights, float),
            self._n_terms,
            self_discount,
            float(discount),
        )

    def scores_of(self, caption: int) -> np.ndarray:
        """One caption's CIDEr-D with each caption as its only reference."""
        ngrams = slice(self._firsts[caption], self._firsts[caption + 1])
        values = np.zeros(self._n_terms)
        values[self._terms[ngrams]] = self._values[ngrams]
        shared = np.flatnonzero((values != 0)[self._terms])
        products = values[self._terms[shared]] * self._values[shared] * self._counts[shared]
        sums = np.bincount(self._owners[shared], products, len(self._classes))
        return np.asarray(sums * self._penalties[self._classes, self._classes[caption]])


@cpu_kernel()
def _ngrams(
    words: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each n-gram's key, order, count and occurrence number; and where each sentence starts."""
    size = ORDERS * len(words)
    keys, firsts = np.empty(size, np.uint64), np.zeros(len(starts), np.int64)
    orders, counts, occurrences = np.zeros((3, size), np.int32)
    n = 0
    for sentence in range(len(starts) - 1):
        sentence_words = words[starts[sentence] : starts[sentence + 1]][:MAX_WORDS]
        for order in range(ORDERS):
            first = n
            for word in range(len(sentence_words) - order):
                key = np.uint64(0)
                for value in sentence_words[word : word + order + 1]:
                    key = extend_hash(key, value)
                for earlier in range(first, n):
                    if keys[earlier] == key:
                        counts[earlier] += 1
                        occurrences[n] += 1
                keys[n], orders[n], counts[n] = key, order, occurrences[n] + 1
                n += 1
        firsts[sentence + 1] = n
    return keys[:n], orders[:n], counts[:n], occurrences[:n], firsts


@cpu_kernel()
def _number(keys: np.ndarray, occurrences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The term of each n-gram's occurrence, and the n-gram of each term."""
    n_slots = 64
    while n_slots < 2 * len(keys):
        n_slots *= 2
    slots = np.full(n_slots, -1, np.int32)  # open-addressed; each holds a term's first n-gram
    terms, distinct, n_terms = np.empty(len(keys), np.int32), np.empty_like(keys), 0
    for n, key in enumerate(keys):
        slot = np.int64(key >> np.uint64(1)) & (n_slots - 1)
        while slots[slot] >= 0 and (
            keys[slots[slot]] != key or occurrences[slots[slot]] != occurrences[n]
        ):
            slot = (slot + 1) & (n_slots - 1)
        if slots[slot] < 0:
            slots[slot], terms[n], distinct[n_terms] = n, n_terms, key
            n_terms += 1
        terms[n] = terms[slots[slot]]
    return terms, distinct[:n_terms]


@cpu_kernel()
def _utilities(
    terms: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    firsts: np.ndarray,
    classes: np.ndarray,
    penalties: np.ndarray,
    weights: np.ndarray,
    n_terms: int,
    self_discount: float,
    discount: float,
) -> np.ndarray:
    sums = np.zeros((n_terms, len(penalties)), np.float32)
    largest, class_of_largest = np.zeros(n_terms), np.zeros(n_terms, np.int32)
    for sentence, length_class in enumerate(classes):
        for n in range(firsts[sentence], firsts[sentence + 1]):
            share, row = weights[sentence] * values[n] * counts[n], sums[terms[n]]
            if share > largest[terms[n]]:
                largest[terms[n]], class_of_largest[terms[n]] = share, length_class
            for length in range(len(row)):
                row[length] += share * penalties[length_class, length]
    utilities = np.zeros(len(classes))
    for sentence, length_class in enumerate(classes):
        for n in range(firsts[sentence], firsts[sentence + 1]):
            itself = (
                weights[sentence] * values[n] * counts[n] * penalties[length_class, length_class]
            )
            most = largest[terms[n]] * penalties[class_of_largest[terms[n]], length_class]
            total = sums[terms[n], length_class] - self_discount * itself - discount * most
            utilities[sentence] += values[n] * total
    return utilities
