"""Kernels from a network's features."""

import numpy as np


class Deep:
    def __init__(self, features: np.ndarray) -> None:
        self._f = features.astype("f4")

    def distances(self, features: np.ndarray | None = None) -> np.ndarray:
        return (1 - (self._f if features is None else features) @ self._f.T)[None]
