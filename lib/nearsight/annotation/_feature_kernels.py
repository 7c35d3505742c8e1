"""Two kernels from a network's features: the distances 1 − c and 1 − exp(γ (c − 1)), for cosine c.

Equation 1 multiplies distances by distances. That squares the spectrum of the features, so their
few largest directions would hide the rest. Partial whitening, by the fourth root of the covariance,
undoes this.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from nearsight._core.arrays import unit_length
from nearsight._core.checks import check_positive
from nearsight._core.threads import spans

FLOAT_TYPES = [np.float64, np.float32, np.float16]


class FeatureKernels(TransformerMixin, BaseEstimator):
    """Turn features into two distances to each training row: the kernels of `--method best`.

    The features are centred and partly whitened. For the cosine c between two rows, the distances
    are 1 − c and 1 − exp(`gamma` · (c − 1)).

    Parameters
    ----------
    gamma : float, default=2.5
        How fast the second distance grows.
    whitening : float, default=0.25
        Each principal direction is divided by this power of its variance. 0 is no whitening, and
        0.5 is full whitening.
    variance_floor : float, default=0.1
        This share of the mean variance is first added to the variance of every direction.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The mean of the training rows.
    whitening_ : ndarray of shape (n_features, n_features)
        The matrix that the centred rows are multiplied by.

    Examples
    --------
    >>> kernels = FeatureKernels().fit([[1.0, 0.0], [0.0, 1.0], [-1.0, -1.0]])
    >>> kernels.transform([[1.0, 0.1]]).shape
    (2, 1, 3)
    """

    def __init__(
        self, *, gamma: float = 2.5, whitening: float = 0.25, variance_floor: float = 0.1
    ) -> None:
        self.gamma = gamma
        self.whitening = whitening
        self.variance_floor = variance_floor

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the whitening, and keep the training rows.

        Parameters
        ----------
        X : array-like of shape (n_train, n_features)
            The features of the training photos.
        y : ignored

        Returns
        -------
        self
        """
        check_positive(self.gamma, "gamma")
        for name in ("whitening", "variance_floor"):
            check_positive(getattr(self, name), name, or_zero=True)
        features = validate_data(self, X, dtype=FLOAT_TYPES)
        self.mean_ = features.mean(axis=0, dtype=float)
        centred = features - self.mean_
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        floored = variances.clip(0) + self.variance_floor * variances.mean() + 1e-12
        self.whitening_ = axes * floored**-self.whitening
        self._training, self._gamma = self._whitened(features), self.gamma
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> np.ndarray:
        """Fit, and give the distances among the training rows.

        Parameters
        ----------
        X : array-like of shape (n_train, n_features)
            The features of the training photos.
        y : ignored

        Returns
        -------
        ndarray of shape (2, n_train, n_train), float32
        """
        self.fit(X)
        return self._distances(self._training @ self._training.T)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Give the distances from new rows to the training rows.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The features of the new photos.

        Returns
        -------
        ndarray of shape (2, n, n_train), float32
        """
        check_is_fitted(self)
        features = validate_data(self, X, dtype=FLOAT_TYPES, reset=False)
        # Row by row, so that rounding does not depend on the batch.
        return self._distances(np.array([self._training @ self._whitened(row) for row in features]))

    def _transform_many(self, X: np.ndarray) -> np.ndarray:
        """`transform` for a whole library, which is quicker in blocks."""
        distances = np.empty((2, len(X), len(self._training)), np.float32)
        for span in spans(len(X), 1024):
            distances[:, span] = self._distances(self._whitened(X[span]) @ self._training.T)
        return distances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _whitened(self, features: np.ndarray) -> np.ndarray:
        return unit_length((features - self.mean_) @ self.whitening_).astype(np.float32)

    def _distances(self, cosines: np.ndarray) -> np.ndarray:
        return 1 - np.stack([cosines, np.exp(self._gamma * (cosines - 1))])
