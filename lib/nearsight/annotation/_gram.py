"""Equation 1: a photo is its distances to the T training photos, and a kernel is their product.

    K(X, Y) = Σₖ αₖ Σₜ Kₖ(X, Iₜ) Kₖ(Y, Iₜ)

Each base kernel's inner sum is its Gram matrix, which all concepts share. Each column of distances
is standardised on the training photos, and the sum becomes a mean. That takes in equation 2's
division by the largest distance, and gives every kernel the same scale.
"""

from collections.abc import Sequence

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from nearsight._core.threads import spans


class GramMatrices:
    """`grams[k]` has its rows and columns in `order`. Without `standardise`, it has one scale."""

    def __init__(
        self, distances: Sequence[np.ndarray], order: np.ndarray, standardise: bool
    ) -> None:
        self._distances, self.order = distances, order
        self.means = np.array([matrix.mean(axis=0, dtype=float) for matrix in distances])
        self.grams, self._scales = [], []
        for matrix, mean in zip(distances, self.means, strict=True):
            rows = np.empty(matrix.shape, np.float32)
            for span in spans(len(order), 256):
                rows[span] = matrix[order[span]] - mean
            squares = np.einsum("ij,ij->j", rows, rows, dtype=float)
            lengths = np.sqrt(squares if standardise else np.full(len(squares), squares.mean()))
            self._scales.append(1 / np.where(lengths > 0, lengths, np.inf))
            rows *= self._scales[-1]
            self.grams.append(rows @ rows.T)

    def combined(self, weights: np.ndarray) -> np.ndarray:
        """The weighted sum, in float64, as LIBSVM wants it."""
        blocks = [(w, gram) for w, gram in zip(weights.tolist(), self.grams, strict=True) if w]
        result = np.empty(blocks[0][1].shape)
        for span in spans(len(result), 16):
            result[span] = sum(weight * block[span] for weight, block in blocks)
        return result

    def primal(self, weights: np.ndarray, duals: np.ndarray) -> np.ndarray:
        """(kernels, T, concepts): SVMs as linear functions of centred distances."""
        coefficients = np.zeros((len(self.grams), len(self.order), len(duals)))
        for k, matrix in enumerate(self._distances):
            for span in spans(len(matrix), 1024):
                coefficients[k] += (matrix[self.order[span]] - self.means[k]).T @ duals[:, span].T
            coefficients[k] *= weights[:, k] * self._scales[k][:, None] ** 2
        return coefficients


def solve(gram: np.ndarray, truth: np.ndarray, C: float) -> tuple[np.ndarray, float]:
    """LIBSVM's signed dual coefficients, one for each row, and its intercept."""
    with config_context(assume_finite=True):
        svm = SVC(C=C, kernel="precomputed", random_state=0).fit(gram, truth)
    duals = np.zeros(len(truth))
    duals[svm.support_] = svm.dual_coef_[0]
    return duals, float(svm.intercept_[0])
