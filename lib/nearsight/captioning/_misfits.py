"""Captions that do not fit their picture.

A picture's *profile* is the words expected of it: those that the rest of the corpus predicts from
its features, and those of its other captions. A caption's *doubt* is the share of other pictures
whose profile it fits better than its own picture's. A wrong caption is equally likely to have any
doubt, and a true one has almost none. So twice the share of doubts above ½ estimates the share of
wrong captions (Storey 2002). That sets the threshold, so a clean corpus loses very little.

That holds only if true captions have little doubt, and in two cases they do not. With few captions
to learn from, nothing is judged. And a text that many items share, such as the title of an album,
describes no picture but is no mistake either, so it is never judged.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from nearsight._core.arrays import unit_length
from nearsight._core.threads import spans
from nearsight.captioning._projection import Ridge, Vocabulary

N_OTHER_PICTURES = 1000  # that a caption is tried against
PRIOR = 25  # the prediction from the features is worth this many captions
ALPHA = 6000  # the regularisation of that prediction
MIN_DOUBT, MAX_MISFIT_SHARE = 0.02, 0.7
LITTLE_DOUBT = 0.1  # most true captions must have less, or the judge is too weak
MAX_SHARE_OF_ITEMS = 0.05  # that may have the same words, before those count as a title


class CaptionJudge:
    """Learns from a sample of the items, each of which is its features and its lines."""

    def __init__(self, features: np.ndarray, items: Sequence[bytes]) -> None:
        self._vocabulary, self._mean = Vocabulary(items), features.mean(axis=0)
        captions, words, owners = self._vocabulary.vectors(items)
        uses = Counter(key for key, _ in set(zip(_word_sets(captions), owners, strict=True)))
        self._titles = {key for key, n in uses.items() if n > MAX_SHARE_OF_ITEMS * len(items)}
        self._mean_words, self._ridge = words.mean(axis=0), Ridge(features - self._mean, ALPHA)
        self._coefficients = self._ridge.coefficients(words)
        others = slice(None, None, -(-len(items) // N_OTHER_PICTURES))
        predicted = self._predicted(features[others], words[others], np.array(True))
        counts = np.array([lines.count(b"\n") for lines in items[others]])
        # Each lacks one caption, as the profile of a caption's own picture does.
        captions, _, owners = self._vocabulary.vectors(items[others])
        firsts = captions[np.searchsorted(owners, np.arange(len(counts)))]
        self._other_profiles = self._profiles(predicted, words[others], counts, firsts).T.copy()

    def doubts(
        self, features: np.ndarray, items: Sequence[bytes], fitted: np.ndarray
    ) -> np.ndarray:
        """Each caption's doubt, or NaN for a title or unknown words. `fitted` marks the sample."""
        captions, words, owners = self._vocabulary.vectors(items)
        predicted, counts = self._predicted(features, words, fitted), np.bincount(owners)
        doubts = np.empty(len(owners))
        for span in spans(len(owners), 1024):
            block, rows = captions[span], owners[span]
            profiles = self._profiles(predicted[rows], words[rows], counts[rows], block)
            fits = block.multiply(profiles).sum(axis=1)
            doubts[span] = (block @ self._other_profiles > fits[:, None]).mean(axis=1)
        return np.where(
            [bool(key) and key not in self._titles for key in _word_sets(captions)], doubts, np.nan
        )

    def vectors(self, lines: bytes) -> csr_array:
        """A row for each caption. Its product with a profile says how well they fit."""
        return self._vocabulary.vectors([lines])[0]

    def profiles(
        self, features: np.ndarray, items: Sequence[bytes], fitted: np.ndarray
    ) -> np.ndarray:
        """Each item's profile, from all its captions. An item may have none."""
        _, words, owners = self._vocabulary.vectors(items)
        n = np.bincount(owners, minlength=len(items))[:, None].astype(np.float32)
        predicted = self._predicted(features, words, fitted)
        return unit_length(PRIOR * predicted + n * (words.toarray() - self._mean_words))

    def _predicted(self, features: np.ndarray, words: csr_array, fitted: np.ndarray) -> np.ndarray:
        """The centred words that the features predict, by leave-one-out regression."""
        centred = features - self._mean
        leverage = (self._ridge.leverages(centred) * fitted)[:, None].clip(max=0.99)
        targets = words.toarray() - self._mean_words
        return (centred @ self._coefficients - leverage * targets) / (1 - leverage)

    def _profiles(
        self, predicted: np.ndarray, words: csr_array, counts: np.ndarray, left_out: csr_array
    ) -> np.ndarray:
        n = counts[:, None].astype(np.float32)
        others = n * words.toarray() - left_out.toarray() - (n - 1) * self._mean_words
        return unit_length(PRIOR * predicted + others)


def _word_sets(captions: csr_array) -> list[bytes]:
    """Which known words each caption has. So "Holiday 1" and "Holiday 2" are the same."""
    return [
        words.tobytes() for words in np.split(captions.indices.astype("i4"), captions.indptr[1:-1])
    ]


def doubt_threshold(doubts: np.ndarray) -> float | None:
    """The doubt above which most captions are wrong. None if captions say too little to tell."""
    known = np.sort(doubts[~np.isnan(doubts)])
    if not len(known) or (share := 2 * np.mean(known > 0.5)) > MAX_MISFIT_SHARE:
        return None
    true_with_little_doubt = np.mean(known < LITTLE_DOUBT) - share * LITTLE_DOUBT
    if true_with_little_doubt < (1 - share) / 2:
        return None
    bounds = np.linspace(MIN_DOUBT, 1, 99)
    flagged = 1 - np.searchsorted(known, bounds, side="right") / len(known)
    return float(bounds[np.argmax(2 * share * (1 - bounds) - flagged)])  # wrong minus true ones
