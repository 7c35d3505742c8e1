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
    """PCA-ITQ. After `fit`, `objective_` holds the quantisation loss per item, round by round."""

    def __init__(
        self, n_bits: int = 64, *, n_iter: int = 50, random_state: int | None = None
    ) -> None:
        self.n_bits = n_bits
        self.n_iter = n_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        features = self._training_features(X)
        n_iter = check_count(self.n_iter, "n_iter")
        mean = column_means(features)
        axes = principal_axes(features, mean, self.n_bits)
        if (rank := axes.shape[1]) < self.n_bits:
            advice = f"at most {rank // 8 * 8} bits, " if rank >= 8 else ""
            raise NearsightError(
                f"ITQ needs a direction of variance for each of its {self.n_bits} bits, but these "
                f"{len(features)} samples of {features.shape[1]} features vary in only {rank}. "
                f"Use {advice}more data, or LSH."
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
