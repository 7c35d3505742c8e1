"""The RBF embedding that SDH uses, and ridge regression on that embedding.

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
    """Draw the anchors at random, and return them with the kernel's gamma = 1/2σ².

    2σ² is `width` times the mean squared distance between the anchors.
    """
    anchors = features[random.permutation(len(features))[:n_anchors]]
    mean_squared_distance = 2 * float(anchors.var(axis=0, dtype=np.float64).sum())
    if mean_squared_distance == 0:
        raise NearsightError("SDH needs at least two different samples; one sample gives no bits.")
    return anchors, 1 / (width * mean_squared_distance)


def rbf(features: np.ndarray, anchors: np.ndarray, gamma: float) -> np.ndarray:
    """Return the embedding φ: (n, d) -> (n, anchors).

    Features and anchors are centred first. Otherwise the expanded squared distance would lose its
    precision in float32 (catastrophic cancellation).
    """
    centre = column_means(anchors)
    anchors = anchors - centre
    anchor_squared_norms = np.einsum("ij,ij->i", anchors, anchors)
    embedded = np.empty((len(features), len(anchors)), np.float32)
    for rows in spans(len(features), BLOCK_ROWS):
        block = features[rows] - centre
        squared_norms = np.einsum("ij,ij->i", block, block)[:, None] + anchor_squared_norms
        np.exp(-gamma * (squared_norms - 2 * (block @ anchors.T)), out=embedded[rows])
    return embedded


class KernelRidge:
    """Ridge regression on the RBF embedding: minimise ‖T − (Φ − mean) P‖² + ridge ‖P‖².

    The Cholesky factor is computed once, because SDH solves for new targets T in every iteration.
    """

    def __init__(self, features: np.ndarray, anchors: np.ndarray, gamma: float, ridge: float):
        self.embedded = rbf(features, anchors, gamma)
        self.mean = column_means(self.embedded)
        gram = scatter(self.embedded, self.mean)
        self.embedded -= self.mean
        self._factor = scipy.linalg.cho_factor(gram + ridge * np.eye(len(gram)))

    def solve(self, targets: np.ndarray) -> np.ndarray:
        """Return the coefficients P (anchors, t) for the targets T (n, t)."""
        return scipy.linalg.cho_solve(self._factor, self.embedded.T @ targets).astype(np.float32)
