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
    """Locality-sensitive hashing with random hyperplanes.

    Each bit says on which side of a random hyperplane a sample lies. The hyperplanes pass through
    the mean of the training features. Two codes differ in a bit with probability θ/π, where θ is
    the angle between the centred features. LSH learns only that mean, so it works with any amount
    of data, and with more bits than features.

    This is a scikit-learn transformer. `transform` returns uint8 codes of shape
    `(n_samples, n_bits / 8)`, packed as by `numpy.packbits`. Search them with `HammingIndex`.

    Parameters
    ----------
    n_bits : int, default=64
        The length of a code. It must be a multiple of 8, from 8 to 65,536.
    random_state : int or None, default=None
        The seed for drawing the hyperplanes.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The mean of the training features.
    projection_ : ndarray of shape (n_features, n_bits)
        The normal vectors of the hyperplanes, drawn from a standard normal distribution.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Du et al. 2017, *Captioning Videos Using Large-Scale Image Corpus*, JCST 32(3), section 3.2.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 10))
    >>> codes = LSH(n_bits=32, random_state=0).fit(X).transform(X)
    >>> codes.shape, codes.dtype
    ((100, 4), dtype('uint8'))
    """

    def __init__(self, n_bits: int = 64, *, random_state: int | None = None) -> None:
        self.n_bits = n_bits
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Compute the mean of the features, and draw the hyperplanes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training features. They must be finite, and are converted to float32.
        y : object, default=None
            Ignored. It is accepted so that scikit-learn pipelines work.

        Returns
        -------
        self
            The fitted estimator.
        """
        features = self._training_features(X)
        rng = check_random_state(self.random_state)
        self.mean_ = column_means(features)
        self.projection_ = np.empty((features.shape[1], self.n_bits), np.float32)
        for row in self.projection_:  # so that no float64 copy of the matrix is needed
            row[:] = rng.randn(self.n_bits)
        return self
