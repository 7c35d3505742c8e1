"""`--method best`: every picture gets a score, whether it has text or not.

    words       the text score, as a share of the best
    look-alike  a ridge regression of `words` on the features of the pictures that have text:
                what a picture's text would score, judging by the pictures like it
    picture     the product of its features and the query's, if the encoder reads text

The last two are standardised over the collection, and the three are added with fixed weights.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearsight.encoders import Encoder
from nearsight.search._ranking import Ranking

RIDGE = 0.3  # times the features' mean variance
SHARPNESS = 2  # a text with the whole query should count for much more than one with a part


@dataclass(frozen=True)
class Weights:
    """The defaults are `--method best`."""

    words: float = 4.0
    look_alike: float = 1.0
    picture: float = 1.0


class Fusion:
    """`rows` has each document's number among the pictures, or -1."""

    def __init__(
        self, features: np.ndarray, rows: np.ndarray, has_text: np.ndarray, encoder: Encoder
    ) -> None:
        self.encoder, self._shown, self._has_text = encoder, rows >= 0, has_text
        self.features = features

    @cached_property
    def _regression(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the pictures that have text, and the inverse of their regularised scatter."""
        known = self.features[self._has_text[self._shown]]
        mean = known.mean(axis=0)
        known -= mean
        scatter = (known.T @ known).astype(float)
        ridge = RIDGE * np.trace(scatter) / len(scatter) + 1e-6
        return mean, np.linalg.inv(scatter + ridge * np.eye(len(scatter)))

    def rank(self, text: Ranking, query: str, weights: Weights, depth: int) -> Ranking:
        words = np.zeros(len(self._shown))
        words[text.documents] = text.scores / text.scores.max(initial=1e-30)
        parts = {"words": weights.words * words}
        known = words[self._shown & self._has_text]
        if weights.look_alike and known.size and np.ptp(known) > 1e-4:  # else nothing tells apart
            matched = np.flatnonzero(words[self._shown])
            mean, inverse = self._regression
            direction = inverse @ (
                words[self._shown][matched] ** SHARPNESS @ (self.features[matched] - mean)
            )
            parts["look-alike"] = weights.look_alike * self._along(direction, words)
        if weights.picture and self.encoder.reads_text:
            (direction,) = self.encoder.encode_texts([query])
            parts["picture"] = weights.picture * self._along(direction, words)

        scores = np.sum(list(parts.values()), axis=0)
        judged = np.flatnonzero((words > 0) | (self._shown & (len(parts) > 1)))
        best = judged[np.argsort(-scores[judged], kind="stable")[:depth]]
        return Ranking(best, scores[best], {name: own[best] for name, own in parts.items()})

    def _along(self, direction: np.ndarray, words: np.ndarray) -> np.ndarray:
        """Standardised. A document with no picture gets what pictures with such words do."""
        own = self.features @ direction.astype(np.float32)
        own = (own - own.mean()) / max(own.std(), 1e-6 * np.linalg.norm(direction), 1e-30)
        theirs = words[self._shown]
        scores = words * (max(0, own @ theirs / (theirs @ theirs)) if theirs.any() else 1)
        scores[self._shown] = own
        return scores
