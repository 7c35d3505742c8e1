"""Locality-sensitive hashing (Du et al., section 3.2).

    C = ((X − μ) W > 0),   W ~ N(0, 1)

Two codes differ in a bit with probability θ/π, where θ is the angle between their features. The
paper does not centre; network features are non-negative, so without μ most bits would be constant.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from nearsight.hashing._base import Hasher, column_means


class LSH(Hasher):
    """Random hyperplanes through the mean of the training features."""

    def __init__(self, n_bits: int = 64, *, random_state: int | None = None) -> None:
        self.n_bits = n_bits
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        features = self._training_features(X)
        rng = check_random_state(self.random_state)
        self.mean_ = column_means(features)
        self.projection_ = rng.randn(features.shape[1], self.n_bits).astype(np.float32)
        return self
