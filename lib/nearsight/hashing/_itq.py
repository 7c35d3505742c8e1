"""PCA, then iterative quantisation (Du et al., section 3.2; Gong and Lazebnik 2011).

    V = (X − μ) T,    minimise ‖B − V R‖²  over B in {−1, 1} and rotations R

T holds the leading principal axes. B = sign(V R) and the Procrustes solution for R alternate; each
is exact given the other, so the loss cannot rise.
"""

from typing import Self

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.extmath import svd_flip

from nearsight._core.checks import check_count
from nearsight._core.errors import NearsightError
from nearsight._core.threads import spans
from nearsight.hashing._base import BLOCK_ROWS, Hasher, column_means, scatter, signs


def principal_axes(features: np.ndarray, mean: np.ndarray, n_axes: int) -> np.ndarray:
    """Return the leading principal axes as columns, in order of decreasing variance.

    There are fewer than `n_axes` columns if the centred features have a lower rank.
    """
    n, d = features.shape
    if n < d:
        centred = np.subtract(features, mean, dtype=np.float64)
        _, singular_values, axes = np.linalg.svd(centred, full_matrices=False)
        variances = singular_values**2
    else:
        variances, eigenvectors = np.linalg.eigh(scatter(features, mean))
        variances, axes = variances[::-1], eigenvectors.T[::-1]
    rounding_error = np.finfo(np.float32).eps ** 2 * (variances.sum() + n * float(mean @ mean))
    rank = np.count_nonzero(variances > rounding_error)
    _, axes = svd_flip(None, axes[: min(rank, n_axes)], u_based_decision=False)
    return axes.T.astype(np.float32)


def best_rotation(
    projected: np.ndarray, rotation: np.ndarray, n_iter: int
) -> tuple[np.ndarray, np.ndarray]:
    """Optimise the rotation R (b, b) for the projected features V (n, b).

    Return the final R, and the mean loss per item after each iteration.
    """
    constant = projected.size + np.einsum("ij,ij->", projected, projected, dtype=np.float64)
    losses = np.empty(n_iter)
    for step in range(n_iter):
        left, singular_values, right = np.linalg.svd(projected.T @ signs(projected @ rotation))
        rotation = left @ right
        losses[step] = constant - 2 * singular_values.sum(dtype=np.float64)
    return rotation, losses / len(projected)


class ITQ(Hasher):
    """Iterative quantisation (PCA-ITQ): binary codes that are learned without labels.

    PCA reduces the features to `n_bits` dimensions. ITQ then finds the rotation that loses least
    when each dimension is replaced by its sign. Each bit needs a direction of variance, so the
    training data need at least `n_bits` features and more than `n_bits` samples. With less data,
    use `LSH`.

    This is a scikit-learn transformer. `transform` returns uint8 codes of shape
    `(n_samples, n_bits / 8)`, packed as by `numpy.packbits`. Search them with `HammingIndex`.

    Parameters
    ----------
    n_bits : int, default=64
        The length of a code. It must be a multiple of 8, from 8 to 65,536. It cannot exceed the
        rank of the centred training features.
    n_iter : int, default=50
        The number of iterations. Each one updates the codes and then the rotation.
    random_state : int or None, default=None
        The seed for the initial rotation.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The mean of the training features.
    projection_ : ndarray of shape (n_features, n_bits)
        The principal axes, multiplied by the rotation. The bits are
        `(X - mean_) @ projection_ > 0`.
    objective_ : ndarray of shape (n_iter,)
        The mean quantisation loss per sample after each iteration. It does not rise, apart from
        rounding.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Gong and Lazebnik 2011, who introduced the method.

    Du et al. 2017, *Captioning Videos Using Large-Scale Image Corpus*, JCST 32(3), section 3.2.

    Examples
    --------
    >>> import numpy as np
    >>> from nearsight.hashing import HammingIndex
    >>> X = np.random.default_rng(0).normal(size=(200, 48))
    >>> itq = ITQ(n_bits=32, random_state=0).fit(X)
    >>> codes = itq.transform(X)
    >>> codes.shape
    (200, 4)
    >>> index = HammingIndex(32)
    >>> index.add(codes)
    >>> distances, ids = index.search(itq.transform(X[[7]]), k=3)
    >>> int(ids[0, 0])
    7
    """

    def __init__(
        self, n_bits: int = 64, *, n_iter: int = 50, random_state: int | None = None
    ) -> None:
        self.n_bits = n_bits
        self.n_iter = n_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the principal axes and the rotation.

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

        Raises
        ------
        NearsightError
            If `n_bits` is larger than the rank of the centred features.
        """
        features = self._training_features(X)
        n_iter = check_count(self.n_iter, "n_iter")
        mean = column_means(features)
        axes = principal_axes(features, mean, self.n_bits)
        if (rank := axes.shape[1]) < self.n_bits:
            advice = f"at most {rank // 8 * 8} bits, " if rank >= 8 else ""
            # scikit-learn's estimator checks require this wording for a single feature.
            hint = " X has n_features=1." if features.shape[1] == 1 else ""
            raise NearsightError(
                f"ITQ needs a direction of variance for each of its {self.n_bits} bits, but these "
                f"{len(features)} samples of {features.shape[1]} features vary in only {rank}. "
                f"Use {advice}more data, or LSH.{hint}"
            )
        blocks = spans(len(features), BLOCK_ROWS)
        projected = np.concatenate([(features[rows] - mean) @ axes for rows in blocks])
        rng = check_random_state(self.random_state)
        initial_rotation = scipy.linalg.qr(rng.randn(self.n_bits, self.n_bits))[0].astype(
            np.float32
        )
        rotation, self.objective_ = best_rotation(projected, initial_rotation, n_iter)
        self.mean_, self.projection_ = mean, axes @ rotation
        return self
