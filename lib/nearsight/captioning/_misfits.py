"""Captions that do not fit their picture.

A picture's *profile* is the words expected of it: those that the rest of the corpus predicts from
its features, and those of its other captions. A caption's *doubt* is the share of other pictures
whose profile it fits better than its own picture's. A stray caption is as likely to have any doubt,
and a true one has next to none. So twice the share of doubts above ½ estimates the share of strays
(Storey 2002), and that sets the threshold: a clean corpus loses little, and a noisy one much.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from nearsight._core.threads import spans
from nearsight.captioning._projection import Ridge, Vocabulary, unit

RIVALS = 1000  # pictures
PRIOR = 25  # the prediction from the features is worth this many captions
RIDGE = 6000  # times the features' mean variance
LEAST_DOUBT, MOST_STRAYS = 0.02, 0.7


class Judge:
    """Learns from a sample of the items, each of which is its features and its lines."""

    def __init__(self, features: np.ndarray, items: Sequence[bytes]) -> None:
        self._vocabulary, self._mean = Vocabulary(items), features.mean(axis=0)
        words = self._vocabulary.vectors(items)[1]
        self._usual, self._ridge = (
            words.mean(axis=0),
            Ridge(features - self._mean, RIDGE / len(items)),
        )
        self._coefficients = self._ridge.coefficients(words)
        rivals = slice(None, None, -(-len(items) // RIVALS))
        predicted = self._predicted(features[rivals], words[rivals], np.array(True))
        counts = np.array([lines.count(b"\n") for lines in items[rivals]])
        # Each lacks one caption, as the profile of a caption's own picture does.
        captions, _, owners = self._vocabulary.vectors(items[rivals])
        firsts = captions[np.searchsorted(owners, np.arange(len(counts)))]
        self._rivals = self._profiles(predicted, words[rivals], counts, firsts).T.copy()

    def doubts(
        self, features: np.ndarray, items: Sequence[bytes], fitted: np.ndarray
    ) -> np.ndarray:
        """For each caption; NaN if it has no known word. `fitted` marks the items of the sample."""
        captions, words, owners = self._vocabulary.vectors(items)
        predicted, counts = self._predicted(features, words, fitted), np.bincount(owners)
        doubts = np.empty(len(owners))
        for span in spans(len(owners), 1024):
            own, at = captions[span], owners[span]
            profiles = self._profiles(predicted[at], words[at], counts[at], own)
            doubts[span] = (own @ self._rivals > own.multiply(profiles).sum(axis=1)[:, None]).mean(
                1
            )
        return np.where(np.diff(captions.indptr), doubts, np.nan)

    def vectors(self, lines: bytes) -> csr_array:
        """A row for each caption. Its product with a profile says how well they fit."""
        return self._vocabulary.vectors([lines])[0]

    def profiles(
        self, features: np.ndarray, items: Sequence[bytes], fitted: np.ndarray
    ) -> np.ndarray:
        """With all of each item's captions, which may be none."""
        _, words, owners = self._vocabulary.vectors(items)
        n = np.bincount(owners, minlength=len(items))[:, None].astype(np.float32)
        predicted = self._predicted(features, words, fitted)
        return unit(PRIOR * predicted + n * (words.toarray() - self._usual))

    def _predicted(self, features: np.ndarray, words: csr_array, fitted: np.ndarray) -> np.ndarray:
        """Less the usual words, and as if the item had been left out of the regression."""
        centred = features - self._mean
        own = (self._ridge.leverages(centred) * fitted)[:, None].clip(max=0.99)
        return (centred @ self._coefficients - own * (words.toarray() - self._usual)) / (1 - own)

    def _profiles(
        self, predicted: np.ndarray, words: csr_array, counts: np.ndarray, left_out: csr_array
    ) -> np.ndarray:
        n = counts[:, None].astype(np.float32)
        others = n * words.toarray() - left_out.toarray() - (n - 1) * self._usual
        return unit(PRIOR * predicted + others)


def threshold(doubts: np.ndarray) -> float | None:
    """The doubt above which most captions are strays. None if captions say too little to tell."""
    known = np.sort(doubts[~np.isnan(doubts)])
    if not len(known) or (strays := 2 * np.mean(known > 0.5)) > MOST_STRAYS:
        return None
    bounds = np.linspace(LEAST_DOUBT, 1, 99)
    flagged = 1 - np.searchsorted(known, bounds, side="right") / len(known)
    return float(bounds[np.argmax(2 * strays * (1 - bounds) - flagged)])  # strays less true ones
