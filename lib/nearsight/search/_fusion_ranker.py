"""The best method: every picture gets a score, whether it has text or not.

    words       the text score, as a share of the best one
    look-alike  a ridge regression of `words` on the features of the pictures that have text:
                what a picture's text would score, judging by the pictures like it
    picture     the product of its features and the query's, standardised over the collection

A text with two words of a long query says little, even if no other has more. So the first two parts
are multiplied by the trust in the texts, which falls steeply unless one has the whole query.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from nearsight._core.checks import check_count, check_positive
from nearsight.search._base import BaseRanker, Query, Ranking, check_example, check_pictures
from nearsight.search._feedback_ranker import FeedbackRanker
from nearsight.search._queries import in_one_language, query_words

NEUTRAL_TEXTS = (
    "a photo",
    "a picture of something",
    "something is somewhere",
    "a thing next to another thing",
)
N_TEXTS_FOR_COVERAGE = 100


class FusionRanker(BaseRanker):
    """Rank documents by their text, their look-alikes' text and their pixels: `--method best`.

    The score is a weighted sum of three parts. "words" is the text score. "look-alike" is that
    score regressed on the pictures' features, so it reaches pictures without text. "picture" is the
    match between the features and the query. The first two are multiplied by the trust in the
    texts, t = `min_trust` + (1 − `min_trust`) · coverage ^ `trust_power`. The coverage is the
    largest share of the query's IDF that one text has. The settings can be changed after `fit`.

    Parameters
    ----------
    text_encoder : Encoder or None, default=None
        An object with `encode_texts`, such as the `Encoder("siglip")` that gave the features. None
        leaves out the part "picture", and the texts then have full trust.
    words_weight : float, default=4.0
        The weight of the text score, which is 1 for the best text.
    look_alike_weight : float, default=16.0
        The weight of the text score that the regression predicts.
    picture_weight : float, default=1.0
        The weight of the standardised match.
    alpha : float, default=0.3
        The regularisation of the regression, in units of the features' mean scatter.
    trust_power : float, default=8.0
        How steeply the trust falls with the coverage. 0 always trusts the texts.
    min_trust : float, default=0.05
        The least trust.
    neutral_share : float, default=0.5
        Some pictures match every text well. So this share of their match with neutral texts, such
        as "a photo", is subtracted.
    min_fit : float, default=0.025
        Nothing fits a query if no text has all of it, and no picture's cosine to it exceeds that to
        the neutral texts by this much.
    depth : int, default=1000
        The number of hits.
    text_ranker : FeedbackRanker or None, default=None
        What gives the text scores. None is a `FeedbackRanker` without feedback.

    Attributes
    ----------
    text_ranker_ : FeedbackRanker
        The fitted text ranker.
    has_picture_ : ndarray of shape (n_documents,), bool
        Which documents have a picture.

    Examples
    --------
    The third picture has no text, but it looks like the first.

    >>> features = [[1.0, 0.0], [0.0, 1.0], [0.9, 0.1]]
    >>> ranker = FusionRanker().fit(["a dog", "a car", None], features=features)
    >>> ranker.rank("dog").documents.tolist()
    [0, 2, 1]
    """

    def __init__(
        self,
        *,
        text_encoder: Any = None,
        words_weight: float = 4.0,
        look_alike_weight: float = 16.0,
        picture_weight: float = 1.0,
        alpha: float = 0.3,
        trust_power: float = 8.0,
        min_trust: float = 0.05,
        neutral_share: float = 0.5,
        min_fit: float = 0.025,
        depth: int = 1000,
        text_ranker: FeedbackRanker | None = None,
    ) -> None:
        self.text_encoder = text_encoder
        self.words_weight = words_weight
        self.look_alike_weight = look_alike_weight
        self.picture_weight = picture_weight
        self.alpha = alpha
        self.trust_power = trust_power
        self.min_trust = min_trust
        self.neutral_share = neutral_share
        self.min_fit = min_fit
        self.depth = depth
        self.text_ranker = text_ranker

    def fit(
        self,
        X: Iterable[Query | None],
        y: object = None,
        *,
        features: ArrayLike,
        has_picture: ArrayLike | None = None,
        names: Iterable[str] | None = None,
    ) -> Self:
        """Index the documents.

        Parameters
        ----------
        X : iterable of n_documents str, mapping or None
            Each document's English text, or its texts by language: "en", "de" and "fr".
        y : ignored
        features : array-like of shape (n_pictures, n_features)
            The pictures' features, such as those of `Encoder.encode`.
        has_picture : array-like of shape (n_documents,), bool, default=None
            Which documents the rows of `features` belong to, in order. None means all.
        names : iterable of n_documents str, default=None
            The file names.

        Returns
        -------
        self
        """
        self._check_settings()
        text_ranker = self._unfitted_text_ranker().fit(X, names=names)
        n_documents = len(text_ranker.has_text_)
        return self._use(
            text_ranker, *check_pictures(features, has_picture, n_documents, [np.float32])
        )

    def rank(self, query: Query, depth: int | None = None) -> Ranking:
        """Rank the documents for one query.

        Parameters
        ----------
        query : str or mapping
            A text, which is tried in every language; or texts by language, as `{"de": "Hund"}`.
            One that is empty or has only stop words raises `NearsightError`.
        depth : int or None, default=None
            The number of hits, in place of the estimator's `depth`.

        Returns
        -------
        Ranking
            A score is the sum of the parts "words", "look-alike" and "picture", where they apply.
        """
        check_is_fitted(self)
        self._check_settings()
        depth = self.depth if depth is None else depth
        text, has_picture = self.text_ranker_.rank(query, depth), self.has_picture_
        words = np.zeros(len(has_picture))
        words[text.documents] = text.scores / text.scores.max(initial=1e-30)
        trust, fits, picture = 1.0, True, {}
        if self.picture_weight and self.text_encoder is not None:
            trust, fits, picture["picture"] = self._by_pixels(query, text, words)
        parts = {"words": trust * self.words_weight * words}
        targets = words[has_picture & self.text_ranker_.has_text_]
        if self.look_alike_weight and targets.size and np.ptp(targets) > 1e-4:  # else all are equal
            if self._regression.alpha != self.alpha:
                self._use(self.text_ranker_, self._features, has_picture)
            direction = self._regression.direction(words[has_picture])
            predicted = self._features @ direction.astype(np.float32)
            look_alike = self._for_all(predicted - predicted.mean(), words)
            parts["look-alike"] = trust * self.look_alike_weight * look_alike
        parts |= picture

        scores = np.sum(list(parts.values()), axis=0)
        scored = np.flatnonzero((words > 0) | (has_picture & (len(parts) > 1)))
        best = scored[np.argsort(-scores[scored], kind="stable")[:depth]]
        parts = {name: values[best] for name, values in parts.items()}
        return Ranking(best, scores[best], parts, fits)

    def _by_pixels(
        self, query: Query, text: Ranking, words: np.ndarray
    ) -> tuple[float, bool, np.ndarray]:
        """The trust in the texts, whether anything fits, and the part "picture"."""
        scorer = self.text_ranker_._text
        coverage = scorer.coverage(
            query_words(query, scorer), text.documents[:N_TEXTS_FOR_COVERAGE]
        )
        trust = self.min_trust + (1 - self.min_trust) * coverage**self.trust_power
        texts = np.asarray(self.text_encoder.encode_texts([in_one_language(query), *NEUTRAL_TEXTS]))
        cosines, neutral = (
            self._features @ vector.astype(np.float32)
            for vector in (texts[0], texts[1:].mean(axis=0))
        )
        fits = coverage > 0.999 or bool((cosines - neutral).max() >= self.min_fit)
        matches = cosines - self.neutral_share * neutral
        standardised = (matches - matches.mean()) / max(matches.std(), 1e-6)
        return trust, fits, self.picture_weight * self._for_all(standardised, words)

    def rank_like(self, features: ArrayLike) -> Ranking:
        """Rank all pictures by the product of their features with an example's.

        Parameters
        ----------
        features : array-like of shape (n_features,)
            The example's features.

        Returns
        -------
        Ranking
            The scores have three decimals, since an index stores features in half precision.
        """
        check_is_fitted(self)
        example = check_example(features, self._features.shape[1], [np.float32])
        return self._by_similarity((self._features @ example).astype(float).round(3))

    def _check_settings(self) -> None:
        check_count(self.depth, "depth")
        weights = ("words_weight", "look_alike_weight", "picture_weight")
        for name in (*weights, "alpha", "trust_power", "min_trust", "neutral_share"):
            check_positive(getattr(self, name), name, or_zero=True)

    def _unfitted_text_ranker(self) -> FeedbackRanker:
        default = FeedbackRanker(feedback=None, visual_feedback=None)
        return default if self.text_ranker is None else clone(self.text_ranker)

    def _use(
        self, text_ranker: FeedbackRanker, features: np.ndarray, has_picture: np.ndarray
    ) -> Self:
        """Take what `fit` made, or what an index stored."""
        self.text_ranker_, self._features, self.has_picture_ = text_ranker, features, has_picture
        self._regression = _Regression(features, text_ranker.has_text_[has_picture], self.alpha)
        return self

    def _for_all(self, values: np.ndarray, words: np.ndarray) -> np.ndarray:
        """From a value for each picture to one for each document.

        A document without a picture gets what pictures with the same text score tend to get.
        """
        known = words[self.has_picture_]
        scores = words * (max(0, values @ known / (known @ known)) if known.any() else 1)
        scores[self.has_picture_] = values
        return scores


class _Regression:
    """Ridge regression on the pictures that have text, for one target after another."""

    def __init__(self, features: np.ndarray, has_text: np.ndarray, alpha: float) -> None:
        self._features, self._has_text, self.alpha = features, has_text, alpha

    def direction(self, targets: np.ndarray) -> np.ndarray:
        """The coefficients. `targets` has a value for each picture, and most are 0."""
        matched, (mean, inverse) = np.flatnonzero(targets), self._mean_and_inverse
        return inverse @ (targets[matched] @ (self._features[matched] - mean))

    @cached_property
    def _mean_and_inverse(self) -> tuple[np.ndarray, np.ndarray]:
        centred = self._features[self._has_text]
        mean = centred.mean(axis=0)
        centred -= mean
        scatter = (centred.T @ centred).astype(float)
        penalty = self.alpha * np.trace(scatter) / len(scatter) + 1e-6
        return mean, np.linalg.inv(scatter + penalty * np.eye(len(scatter)))
