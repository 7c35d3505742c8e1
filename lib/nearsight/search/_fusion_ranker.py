"""The best method: every picture gets a score, whether it has text or not.

    words       the text score, as a share of the best one
    look-alike  a ridge regression of `words` on the features of the pictures that have text:
                what a picture's text would score, judging by the pictures like it
    picture     the product of its features and the query's, if an encoder reads text

The last two are standardised over the collection, and the three are added with fixed weights.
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
from nearsight.search._queries import in_one_language


class FusionRanker(BaseRanker):
    """Rank documents by their text, their look-alikes' text and their pixels: `--method best`.

    The score is a weighted sum of three parts. "words" is the text score. "look-alike" is that
    score regressed on the pictures' features, so it reaches pictures without text. "picture" is the
    match between the features and the query. The weights can be changed after `fit`.

    Parameters
    ----------
    text_encoder : Encoder or None, default=None
        An object with `encode_texts`, such as the `Encoder("siglip")` that gave the features. None
        leaves out the part "picture".
    words_weight : float, default=4.0
        The weight of the text score, which is 1 for the best text.
    look_alike_weight : float, default=1.0
        The weight of the standardised look-alike score.
    picture_weight : float, default=1.0
        The weight of the standardised match.
    alpha : float, default=0.3
        The regularisation of the regression, in units of the features' mean scatter.
    sharpness : float, default=2.0
        The text scores are raised to this power first. So a text with the whole query counts for
        much more than one with a part of it.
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
        look_alike_weight: float = 1.0,
        picture_weight: float = 1.0,
        alpha: float = 0.3,
        sharpness: float = 2.0,
        depth: int = 1000,
        text_ranker: FeedbackRanker | None = None,
    ) -> None:
        self.text_encoder = text_encoder
        self.words_weight = words_weight
        self.look_alike_weight = look_alike_weight
        self.picture_weight = picture_weight
        self.alpha = alpha
        self.sharpness = sharpness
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
        parts = {"words": self.words_weight * words}
        targets = words[has_picture & self.text_ranker_.has_text_]
        if self.look_alike_weight and targets.size and np.ptp(targets) > 1e-4:  # else all are equal
            if self._regression.alpha != self.alpha:
                self._use(self.text_ranker_, self._features, has_picture)
            direction = self._regression.direction(words[has_picture] ** self.sharpness)
            parts["look-alike"] = self.look_alike_weight * self._standardised(direction, words)
        if self.picture_weight and self.text_encoder is not None:
            (direction,) = self.text_encoder.encode_texts([in_one_language(query)])
            parts["picture"] = self.picture_weight * self._standardised(direction, words)

        scores = np.sum(list(parts.values()), axis=0)
        scored = np.flatnonzero((words > 0) | (has_picture & (len(parts) > 1)))
        best = scored[np.argsort(-scores[scored], kind="stable")[:depth]]
        return Ranking(best, scores[best], {name: values[best] for name, values in parts.items()})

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
        check_positive(self.sharpness, "sharpness")
        for name in ("words_weight", "look_alike_weight", "picture_weight", "alpha"):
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

    def _standardised(self, direction: np.ndarray, words: np.ndarray) -> np.ndarray:
        """Each document's standardised score along a direction in feature space.

        A document without a picture gets what pictures with the same text score tend to get.
        """
        values = self._features @ direction.astype(np.float32)
        values = (values - values.mean()) / max(
            values.std(), 1e-6 * np.linalg.norm(direction), 1e-30
        )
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
