"""The SVMs in memory that is linear in the photos: a photo is its distances to a few landmarks.

Equation 1's kernel is a plain product of vectors of distances. So the SVMs can be solved for their
weights on those vectors, and no Gram matrix is needed. Each kernel's distances are turned to their
principal axes, which drops the weakest and lets conjugate gradients converge in a few dozen steps.
The loss is the squared hinge, since that has a gradient.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh

from nearsight._core.progress import progress
from nearsight._core.threads import spans
from nearsight.annotation._weights import halves, standardised

N_AXES = 1024  # for each kernel
ROWS_PER_BLOCK, CONCEPTS_PER_BLOCK = 4096, 64
MAX_STEPS, TOLERANCE = 200, 1e-4
INTERCEPT_WEIGHT = 100.0  # So large that the intercept is hardly penalised.


class LandmarkKernels:
    """`rows` (photos, all kernels' axes + 1) is in `order`. Its last column is the constant 1."""

    def __init__(
        self, distances: Sequence[np.ndarray], order: np.ndarray, standardise: bool
    ) -> None:
        n_photos, n_landmarks = distances[0].shape
        self.n_kernels, self._n_axes = len(distances), min(N_AXES, n_landmarks)
        self.means = np.array([matrix.mean(axis=0, dtype=float) for matrix in distances])
        self.rows = np.ones((n_photos, self.n_kernels * self._n_axes + 1), np.float32)
        self._axes, blocks = [], spans(n_photos, ROWS_PER_BLOCK)
        for k, (matrix, mean) in enumerate(zip(distances, self.means.astype("f4"), strict=True)):
            covariance = np.zeros((n_landmarks, n_landmarks))
            for centred in (matrix[span] - mean for span in blocks):
                covariance += centred.T @ centred / n_photos
            variances = covariance.diagonal()
            variances = variances if standardise else np.full(n_landmarks, variances.mean())
            scales = np.where(variances > 0, n_landmarks * variances, np.inf) ** -0.5
            leading = n_landmarks - self._n_axes, n_landmarks - 1
            axes = eigh(covariance * scales * scales[:, None], subset_by_index=leading)[1]
            self._axes.append((scales[:, None] * axes).astype(np.float32))
            for span in blocks:
                self.rows[span, self._columns(k)] = (matrix[order[span]] - mean) @ self._axes[k]

    def single_kernel_scores(self, truth: np.ndarray, C: float) -> list[np.ndarray]:
        """As `_weights.single_kernel_scores`."""
        scores = np.zeros((truth.shape[1], len(truth), self.n_kernels))
        lengths = np.zeros((truth.shape[1], self.n_kernels))
        for k in range(self.n_kernels):
            rows = np.c_[self.rows[:, self._columns(k)], self.rows[:, -1]]
            penalties = self._per_column(np.ones((truth.shape[1], 1)))
            for train, held_out in halves(len(truth)):
                svms = solve(rows[train], truth[train], penalties, C)
                scores[:, held_out, k], deviation = standardised((rows[held_out] @ svms).T)
                lengths[:, k] += np.linalg.norm(svms[:-1], axis=0) / deviation
        return [scores, lengths]

    def held_out_scores(self, weights: np.ndarray, truth: np.ndarray, C: float) -> np.ndarray:
        """(concepts, photos): each half's scores by the SVMs of the other half."""
        scores = np.empty(truth.shape)
        for train, held_out in halves(len(truth)):
            svms = solve(self.rows[train], truth[train], self._per_column(weights), C)
            scores[held_out] = self.rows[held_out] @ svms
        return scores.T

    def fit(self, weights: np.ndarray, truth: np.ndarray, C: float) -> list[np.ndarray]:
        """The coefficients (kernels, landmarks, concepts) of centred distances, and intercepts."""
        svms = solve(self.rows, truth, self._per_column(weights), C)
        coefficients = [axes @ svms[self._columns(k)] for k, axes in enumerate(self._axes)]
        return [np.array(coefficients, float), svms[-1].astype(float)]

    def _columns(self, kernel: int) -> slice:
        return slice(kernel * self._n_axes, (kernel + 1) * self._n_axes)

    def _per_column(self, weights: np.ndarray) -> np.ndarray:
        intercepts = np.full((1, len(weights)), INTERCEPT_WEIGHT)
        return np.r_[weights.T.repeat(self._n_axes, axis=0), intercepts]


def solve(rows: np.ndarray, truth: np.ndarray, weights: np.ndarray, C: float) -> np.ndarray:
    """For each concept, the w that minimises Σⱼ wⱼ² / (2 αⱼ) + C Σᵢ max(0, 1 − yᵢ w·xᵢ)².

    `rows` is (photos, d), and `truth` (photos, concepts). The weights α and w are (d, concepts).
    """
    squares, svms = np.einsum("ij,ij->j", rows, rows)[:, None], np.empty(weights.shape, np.float32)
    with progress(truth.shape[1], "SVMs", "concepts") as bar:
        for span in spans(truth.shape[1], CONCEPTS_PER_BLOCK):
            roots = np.sqrt(weights[:, span], dtype=np.float32)
            signs = np.where(truth[:, span], 1, -1).astype(np.float32)
            svms[:, span] = roots * _minimise(rows, squares, signs, roots, min(2 * C, 1e6))
            bar.update(span.stop - span.start)
    return svms


def _minimise(
    rows: np.ndarray, squares: np.ndarray, signs: np.ndarray, roots: np.ndarray, penalty: float
) -> np.ndarray:
    """Preconditioned conjugate gradients on v = w / √α, for all the concepts at once."""
    v, direction, old_gradient = np.zeros((3, *roots.shape), np.float32)
    slacks, old_size = np.ones(signs.shape, np.float32), np.inf  # 1 − y w·x
    for _ in range(MAX_STEPS):
        losses = np.maximum(slacks, 0)
        gradient = v - penalty * roots * ((signs * losses).T @ rows).T
        in_margin = (losses > 0).mean(axis=0, dtype=np.float32)
        scaled = gradient / (1 + penalty * in_margin * squares * roots**2)
        size = (scaled * gradient).sum(axis=0) + 1e-30
        if (size < TOLERANCE * ((v * v).sum(axis=0) + penalty * (losses**2).sum(axis=0))).all():
            break
        momentum = np.maximum(0, (scaled * (gradient - old_gradient)).sum(axis=0) / old_size)
        direction, old_gradient, old_size = momentum * direction - scaled, gradient, size
        changes, step = signs * (rows @ (roots * direction)), np.zeros(len(size), np.float32)
        for _ in range(3):  # Newton's method along the line
            losses = np.maximum(slacks - step * changes, 0)
            slope = ((v + step * direction) * direction).sum(0) - penalty * (losses * changes).sum(
                0
            )
            curvature = (direction**2).sum(0) + penalty * ((losses > 0) * changes**2).sum(0)
            step -= slope / (curvature + 1e-30)
        v += step * direction
        slacks -= step * changes
    return v
