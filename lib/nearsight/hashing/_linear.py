"""A copy of a fitted linear transformer, such as PCA, as one plain matrix."""

from collections.abc import Callable
from typing import Self

import numpy as np

from nearsight._core.threads import spans
from nearsight.hashing._base import Hasher


class LinearCopy(Hasher):
    """The signs of X W + b. The last row of `projection_` is b."""

    def __init__(self, n_bits: int) -> None:
        self.n_bits = n_bits

    @classmethod
    def of(cls, transform: Callable[[np.ndarray], np.ndarray], sample: np.ndarray) -> Self | None:
        """Read b = f(0) and W = f(I) − b. Return None if they do not reproduce f on the sample."""
        n_features = sample.shape[1]
        offset = transform(np.zeros((1, n_features)))
        blocks = [
            transform(np.eye(rows.stop - rows.start, n_features, rows.start)) - offset
            for rows in spans(n_features, 512)
        ]
        weights, expected = np.concatenate(blocks), transform(sample.astype(np.float64))
        errors = np.linalg.norm(sample @ weights + offset - expected, axis=0)
        spreads = np.linalg.norm(expected - expected.mean(axis=0), axis=0)
        rounding = 1e-5 * np.linalg.norm(expected, axis=0) + 1e-6 * spreads.max()
        if not (errors <= 1e-3 * spreads + rounding).all():
            return None
        padding = -weights.shape[1] % 8  # The last byte is filled with zeros, as by packbits.
        copy = cls(weights.shape[1] + padding)
        copy.projection_ = np.pad(np.r_[weights, offset], [(0, 0), (0, padding)]).astype(np.float32)
        copy.mean_, copy.n_features_in_ = np.zeros(n_features + 1, np.float32), n_features
        return copy

    def fit(self, X: object, y: object = None) -> Self:
        """A copy has nothing to learn, but scikit-learn requires this method."""
        return self

    def _embed(self, features: np.ndarray) -> np.ndarray:
        return np.c_[features, np.ones(len(features), np.float32)]
