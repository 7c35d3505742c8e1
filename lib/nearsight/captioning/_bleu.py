"""Sentence BLEU-4 between every pair of captions.

    Sim(c, r) = min(1, exp(1 − |r|/|c|)) · (p₁ p₂ p₃ p₄)^¼
    p₁ = matches₁ / |c|,    pₙ = (matchesₙ + 1) / (n-grams of c + 1)  for n > 1

Adding one (Lin and Och 2004) keeps the score above 0 for captions that share a word; without it,
most pairs score 0. Matches are clipped: an n-gram counts as often as the sentence with fewer of it
has it. Once its second, third, … occurrence is a term of its own, that count is simply the number
of terms in common, which an inverted index gives for all pairs at once.
"""

from collections.abc import Iterable

import numpy as np

from nearsight._core.checks import as_list
from nearsight._core.compiling import cpu_kernel
from nearsight._core.errors import NearsightError
from nearsight.captioning.words import Sentences, as_lines, extend_hash

ORDERS = 4
FIELD = 16  # bits: the four match counts of a pair share one 64-bit integer
MAX_MATRIX_CAPTIONS = 20_000  # 1.6 GB


def bleu_matrix(captions: Iterable[str]) -> np.ndarray:
    """Compute the smoothed sentence BLEU-4 between every pair of captions.

    This is the similarity that `consensus` sums. Letter case and punctuation are ignored. One is
    added to the counts of 2-, 3- and 4-grams, because plain BLEU-4 is 0 for most pairs.

    Parameters
    ----------
    captions : iterable of n str
        Up to 20,000 captions.

    Returns
    -------
    ndarray of shape (n, n), float32
        Entry (i, j) is the score of caption i with caption j as its reference. The matrix is not
        symmetric.

    Examples
    --------
    >>> bleu_matrix(["a dog runs", "A dog sleeps.", "two cats"]).round(2)
    array([[1.  , 0.69, 0.  ],
           [0.69, 1.  , 0.  ],
           [0.  , 0.  , 1.  ]], dtype=float32)
    """
    if isinstance(captions, str):
        raise NearsightError("bleu_matrix takes a list of captions, not one string.")
    sentences = Sentences.parse(as_lines(as_list(captions, "captions")))
    if len(sentences) > MAX_MATRIX_CAPTIONS:
        raise NearsightError(
            f"bleu_matrix takes up to {MAX_MATRIX_CAPTIONS:,} captions, not {len(sentences):,}."
        )
    return PairwiseBleu(sentences).rows(slice(0, len(sentences)))


class PairwiseBleu:
    """The similarity matrix of some sentences, a block of rows at a time."""

    def __init__(self, sentences: Sentences) -> None:
        self._starts = sentences.starts
        self._terms, self._offsets, self._postings = _invert(sentences.words, sentences.starts)
        lengths, self._length_class = np.unique(np.diff(sentences.starts), return_inverse=True)
        n_words = np.maximum(lengths, 1)[:, None].astype(float)
        smoothed_ngrams = np.maximum(n_words - np.arange(ORDERS - 1), 1)
        denominators = n_words * smoothed_ngrams.prod(axis=1, keepdims=True)
        brevity = np.exp(np.minimum(0, 1 - lengths / n_words))
        self._scale = (brevity / denominators**0.25).astype(np.float32)

    def rows(self, rows: slice) -> np.ndarray:
        """Sim(c, r) as float32, for the sentences c in `rows` and every r."""
        return _score_rows(
            rows.start,
            rows.stop,
            self._starts,
            self._terms,
            self._offsets,
            self._postings,
            self._length_class,
            self._scale,
        )


@cpu_kernel()
def _invert(words: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An inverted index: the term of the n-gram at each word (−1 past the end), and the postings.

    The sentences that have term t are `postings[offsets[t] : offsets[t + 1]]`.
    """
    n_slots = 64
    while n_slots < 6 * len(words):
        n_slots *= 2
    slots = np.full(n_slots, -1, np.int32)  # an open-addressed table of terms
    keys = np.empty(ORDERS * len(words), np.uint64)
    last_sentence = np.empty(len(keys), np.int32)
    counts = np.zeros(len(keys) + 1, np.int32)
    terms = np.full((len(words), ORDERS), -1, np.int32)
    n_terms = 0
    for sentence in range(len(starts) - 1):
        for word in range(starts[sentence], starts[sentence + 1]):
            key = np.uint64(0)
            for order in range(min(ORDERS, starts[sentence + 1] - word)):
                key = extend_hash(key, words[word + order])
                # A repeated n-gram skips the terms that this sentence has already.
                slot = np.int64(key >> np.uint64(1)) & (n_slots - 1)
                term = slots[slot]
                while term >= 0 and (keys[term] != key or last_sentence[term] == sentence):
                    slot = (slot + 1) & (n_slots - 1)
                    term = slots[slot]
                if term < 0:
                    term = slots[slot] = n_terms
                    keys[term] = key
                    n_terms += 1
                last_sentence[term] = sentence
                terms[word, order] = term
                counts[term] += 1

    offsets = np.cumsum(counts[: n_terms + 1])
    postings = np.empty(offsets[-1], np.uint32)
    for sentence in range(len(starts) - 1):
        for term in terms[starts[sentence] : starts[sentence + 1]].ravel():
            if term >= 0:
                offsets[term] -= 1
                postings[offsets[term]] = sentence
    return terms, offsets, postings


@cpu_kernel()
def _score_rows(
    start: int,
    stop: int,
    starts: np.ndarray,
    terms: np.ndarray,
    offsets: np.ndarray,
    postings: np.ndarray,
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
                    for other in postings[offsets[term] : offsets[term + 1]]:
                        matches[other] += 1 << FIELD * order
        row, row_scale = scores[sentence - start], scale[length_class[sentence]]
        for other in range(n):
            product = np.float32(1)
            for order in range(ORDERS):
                product *= np.float32(np.int32(matches[other] >> FIELD * order & 0xFFFF))
            row[other] = np.sqrt(np.sqrt(product))
        for other in range(n):
            row[other] *= row_scale[length_class[other]]
    return scores
