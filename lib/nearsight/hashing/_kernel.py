"""The RBF embedding under SDH, and ridge regression from it.

φ(x) = [exp(−‖x − aⱼ‖² / 2σ²)]ⱼ   for anchors aⱼ drawn from the training features
"""

import numpy as np
import scipy.linalg

from nearsight._core.errors import NearsightError
from nearsight._core.threads import spans
from nearsight.hashing._base import BLOCK_ROWS, column_means, scatter


def draw_anchors(
    features: np.ndarray, n_anchors: int, width: float, random: np.random.RandomState
) -> tuple[np.ndarray, float]:
    """The anchors, and 1/2σ² with 2σ² = `width` × their mean squared distance from one another."""
    anchors = features[random.permutation(len(features))[:n_anchors]]
    spread = 2 * float(anchors.var(axis=0, dtype=np.float64).sum())
    if spread == 0:
        raise NearsightError("SDH needs at least two different samples; one sample gives no bits.")
    return anchors, 1 / (width * spread)


def rbf(features: np.ndarray, anchors: np.ndarray, gamma: float) -> np.ndarray:
    """φ: (n, d) -> (n, anchors). Both sides are centred first, so the squares do not cancel."""
    centre = column_means(anchors)
    anchors = anchors - centre
    anchor_squares = np.einsum("ij,ij->i", anchors, anchors)
    embedded = np.empty((len(features), len(anchors)), np.float32)
    for rows in spans(len(features), BLOCK_ROWS):
        block = features[rows] - centre
        squares = np.einsum("ij,ij->i", block, block)[:, None] + anchor_squares
        np.exp(-gamma * (squares - 2 * (block @ anchors.T)), out=embedded[rows])
    return embedded


class KernelRidge:
    """min ‖T − (Φ − mean) P‖² + ridge ‖P‖², factorised once for any number of targets T."""

    def __init__(self, features: np.ndarray, anchors: np.ndarray, gamma: float, ridge: float):
        self.embedded = rbf(features, anchors, gamma)
        self.mean = column_means(self.embedded)
        gram = scatter(self.embedded, self.mean)
        self.embedded -= self.mean
        self._factor = scipy.linalg.cho_factor(gram + ridge * np.eye(len(gram)))

    def solve(self, targets: np.ndarray) -> np.ndarray:
        """T (n, t) -> P (anchors, t)."""
        return scipy.linalg.cho_solve(self._factor, self.embedded.T @ targets).astype(np.float32)
