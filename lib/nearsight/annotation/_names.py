"""Concepts from their names alone, by an encoder that reads text."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from nearsight._core.arrays import unit_length
from nearsight._core.checks import as_list, check_positive
from nearsight._core.errors import NearsightError

PROMPTS = ("{}", "a photo with {} in it.")
NEUTRAL_NAMES = ("something", "a thing", "a scene", "a picture")


class NameAnnotator(BaseEstimator):
    """Give photos the concepts that their features match by name. It needs no labelled photo.

    A concept's direction is the mean of the features of the prompts with its name. Some photos
    match every text well, so a share of the direction of some neutral names is subtracted.

    Parameters
    ----------
    text_encoder : Encoder
        An object with `encode_texts`, such as the `Encoder("siglip2")` that gives the features.
    prompts : sequence of str, default=("{}", "a photo with {} in it.")
        Each has `{}` in the place of the name.
    neutral_share : float, default=1.0
        How much of the neutral direction is subtracted.
    threshold : float, default=-0.004
        A photo has a concept if its product with that direction is at least this.
    scale : float, default=50.0
        The score is this many times the product less the threshold, which is about an SVM's scale.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features, n_concepts)
        The score of each concept, as a linear function of the features.
    intercept_ : ndarray of shape (n_concepts,)
        Its constant.

    Examples
    --------
    >>> class Colours:
    ...     def encode_texts(self, texts):
    ...         return [["red" in text, "blue" in text, 0.1] for text in texts]
    >>> NameAnnotator(Colours()).fit(["red", "blue"]).predict([[0.8, -0.6, 0.0]]).tolist()
    [[True, False]]
    """

    def __init__(
        self,
        text_encoder: Any = None,
        *,
        prompts: Sequence[str] = PROMPTS,
        neutral_share: float = 1.0,
        threshold: float = -0.004,
        scale: float = 50.0,
    ) -> None:
        self.text_encoder = text_encoder
        self.prompts = prompts
        self.neutral_share = neutral_share
        self.threshold = threshold
        self.scale = scale

    def fit(self, X: Sequence[str], y: object = None) -> Self:
        """Read the names.

        Parameters
        ----------
        X : sequence of n_concepts str
            The names, in any language that the encoder knows. An underscore counts as a space.
        y : ignored

        Returns
        -------
        self
        """
        check_positive(self.scale, "scale")
        check_positive(self.neutral_share, "neutral_share", or_zero=True)
        names, prompts = as_list(X, "X", "a list of names"), as_list(self.prompts, "prompts")
        if not names or not all(isinstance(name, str) and name.strip() for name in names):
            raise NearsightError("X must be a list of names, with at least one.")
        if not hasattr(self.text_encoder, "encode_texts"):
            raise NearsightError("Names need a text_encoder, such as Encoder('siglip2').")
        texts = [
            prompt.replace("{}", name.replace("_", " "))
            for name in (*names, *NEUTRAL_NAMES)
            for prompt in prompts
        ]
        features = np.asarray(self.text_encoder.encode_texts(texts), float)
        directions = unit_length(features.reshape(-1, len(prompts), features.shape[1]).sum(axis=1))
        neutral = self.neutral_share * directions[len(names) :].mean(axis=0)
        self.coef_ = self.scale * (directions[: len(names)] - neutral).T
        self.intercept_ = np.full(len(names), -self.scale * self.threshold)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Give each concept's score. From 0 on, the photo has the concept.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The features of the photos, of unit length.

        Returns
        -------
        ndarray of shape (n, n_concepts)
        """
        check_is_fitted(self)
        features = check_array(X, dtype=float)
        if features.shape[1] != len(self.coef_):
            raise NearsightError(f"X must have {len(self.coef_)} features, as the names have.")
        # Unlike a matrix product, this rounds each row the same in any batch.
        return np.asarray(np.einsum("nd,dc->nc", features, self.coef_) + self.intercept_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each photo its concepts.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The features of the photos, of unit length.

        Returns
        -------
        ndarray of shape (n, n_concepts), bool
        """
        return self.decision_function(X) >= 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags
