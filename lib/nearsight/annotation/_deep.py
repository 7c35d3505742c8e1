"""Two kernels from a network's features: distances 1 − c and 1 − exp(γ (c − 1)), for a cosine c.

Equation 1 multiplies distances by distances, which squares the features' spectrum and lets their
few largest directions drown the rest. So the features are first divided by the fourth root of their
covariance, which undoes that.
"""

import numpy as np

STEEPNESS = 2.5  # γ
FLOOR = 0.1  # times the mean variance, added to that of every direction


class Deep:
    """`features` are those of the T training photos."""

    def __init__(self, features: np.ndarray) -> None:
        self._mean = features.mean(axis=0, dtype=float)
        centred = features - self._mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        self._whitening = axes * (variances.clip(0) + FLOOR * variances.mean() + 1e-12) ** -0.25
        self._training = self._vectors(features)

    def distances(self, features: np.ndarray | None = None) -> np.ndarray:
        """(2, photos, T); by default among the training photos."""
        if features is None:
            cosines = self._training @ self._training.T
        else:  # as they would be stored, and row by row, so that rounding ignores the batch
            rows = [self._training @ self._vectors(own) for own in features.astype(np.float16)]
            cosines = np.array(rows, np.float32).reshape(len(features), len(self._training))
        return 1 - np.stack([cosines, np.exp(STEEPNESS * (cosines - 1))])

    def _vectors(self, features: np.ndarray) -> np.ndarray:
        rows = (features - self._mean) @ self._whitening
        return (rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-12)).astype(np.float32)
