"""SDH without the bits: a control that separates the effect of labels from that of hashing."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from nearsight._core.checks import check_count, check_positive
from nearsight.hashing._kernel import KernelRidge, draw_anchors, rbf
from nearsight.hashing._sdh import label_matrix


class LabelEmbedding(TransformerMixin, BaseEstimator):
    """Predict labels from the RBF embedding that SDH uses, by ridge regression.

    Exact search among the predictions knows as much about the labels as SDH does, but loses
    nothing to binary codes. The study calls that search "Supervised NN".

    Parameters
    ----------
    n_anchors : int, default=1000
        The number of training rows that the embedding compares a row with.
    kernel_width : float, default=1.0
        The 2σ² of the RBF kernel, as a multiple of the mean squared distance between anchors.
    ridge : float, default=0.03
        The strength of the regularisation.
    random_state : int or None, default=None
        The seed for drawing the anchors.

    Attributes
    ----------
    anchors_ : ndarray of shape (n_anchors, n_features)
        The training rows that were drawn.
    gamma_ : float
        The 1/2σ² of the RBF kernel.
    mean_ : ndarray of shape (n_anchors,)
        The mean of the embedded training rows.
    projection_ : ndarray of shape (n_anchors, n_labels)
        The coefficients of the regression.
    n_features_in_ : int
        The number of features seen in `fit`.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [5, 5], [5, 6]]
    >>> embedding = LabelEmbedding(random_state=0).fit(X, ["cat", "cat", "dog", "dog"])
    >>> embedding.transform([[0, 0.5], [5, 5.5]]).argmax(axis=1)
    array([0, 1])
    """

    def __init__(
        self,
        *,
        n_anchors: int = 1000,
        kernel_width: float = 1.0,
        ridge: float = 0.03,
        random_state: int | None = None,
    ) -> None:
        self.n_anchors = n_anchors
        self.kernel_width = kernel_width
        self.ridge = ridge
        self.random_state = random_state

    def fit(self, X: ArrayLike, Y: ArrayLike | None = None) -> Self:
        """Learn the regression.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.
        Y : array-like of shape (n_samples,) or (n_samples, n_labels), default=None
            A class for each row, or a 0/1 matrix with a column for each label. The matrix may be
            sparse. `Y` is required: None raises an error.

        Returns
        -------
        self
            The fitted estimator.
        """
        features = validate_data(self, X, dtype=np.float32)
        labels = label_matrix(Y, len(features))
        self.anchors_, self.gamma_ = draw_anchors(
            features,
            check_count(self.n_anchors, "n_anchors"),
            check_positive(self.kernel_width, "kernel_width"),
            check_random_state(self.random_state),
        )
        ridge = check_positive(self.ridge, "ridge")
        regression = KernelRidge(features, self.anchors_, self.gamma_, ridge)
        self.mean_, self.projection_ = regression.mean, regression.solve(labels)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Predict the labels, centred on their training mean.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_labels), float32
            A score for each label. If `Y` held classes, the columns are in their sorted order.
        """
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float32, reset=False)
        return (rbf(features, self.anchors_, self.gamma_) - self.mean_) @ self.projection_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
