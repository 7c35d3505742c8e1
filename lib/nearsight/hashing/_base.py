"""The base class of the hashers. Each bit is the sign of a projection: C = (H(X) > 0)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from nearsight._core.checks import check_bits
from nearsight._core.threads import spans

# Rows are processed in blocks, so that temporary arrays do not grow with the corpus.
BLOCK_ROWS = 4096
MAX_BLOCK_BYTES = 2**26  # for very long codes


class Hasher(TransformerMixin, BaseEstimator):
    """A hash function of the form H(X) = (embed(X) − mean_) projection_.

    A subclass sets `mean_` and `projection_` in `fit`, and may override `_embed`.
    """

    n_bits: int
    mean_: np.ndarray
    projection_: np.ndarray

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Turn features into packed binary codes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features. They must be finite. There may be no rows.

        Returns
        -------
        ndarray of shape (n_samples, n_bits / 8), uint8
            The codes, with 8 bits in each byte. `numpy.unpackbits(codes, axis=1)` gives the single
            bits.
        """
        check_is_fitted(self, "projection_")
        features = validate_data(self, X, dtype=np.float32, reset=False, ensure_min_samples=0)
        codes = np.empty((len(features), self.projection_.shape[1] // 8), np.uint8)
        for rows in spans(len(features), min(BLOCK_ROWS, MAX_BLOCK_BYTES // 32 // codes.shape[1])):
            centred = self._embed(features[rows]) - self.mean_
            codes[rows] = np.packbits(centred @ self.projection_ > 0, axis=1)
        return codes

    def _embed(self, features: np.ndarray) -> np.ndarray:
        return features

    def _training_features(self, X: ArrayLike) -> np.ndarray:
        check_bits(self.n_bits)
        return validate_data(self, X, dtype=np.float32)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def column_means(features: np.ndarray) -> np.ndarray:
    """Return the float32 mean of each column. It is summed in float64 to limit rounding error."""
    return features.mean(axis=0, dtype=np.float64).astype(np.float32)


def scatter(features: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return the scatter matrix (X − mean)ᵀ (X − mean) in float64: (n, d) -> (d, d)."""
    total = np.zeros((len(mean), len(mean)))
    for rows in spans(len(features), BLOCK_ROWS):
        centred = np.subtract(features[rows], mean, dtype=np.float64)
        total += centred.T @ centred
    return total


def signs(values: np.ndarray) -> np.ndarray:
    """Return +1 for positive values and −1 for the others, as float32."""
    return np.where(values > 0, np.float32(1), np.float32(-1))
