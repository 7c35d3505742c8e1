"""SIFT descriptors and mixtures to measure with."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from sklearn.decomposition import PCA

from nearsight.fisher import GaussianMixture, describe
from nearsight.fisher.patches import Picture

K, D, N = 256, 80, 13_000  # the paper's Gaussians, dimensions and descriptors a photo
PAPER_POINTS = 3_000_000


class Workload:
    """`sets` has each picture's descriptors on their principal axes: the first d are a PCA to d."""

    def __init__(self, pictures: Iterable[Picture], name: str, seed: int = 0) -> None:
        self.name, self.seed, self.pictures = name, seed, list(pictures)
        self.patches = [describe(picture) for picture in self.pictures]
        some = np.vstack([own.values[::4] for own in self.patches])
        pca = PCA(svd_solver="covariance_eigh").fit(some)
        self.sets = [pca.transform(own.values) for own in self.patches]
        self._mixtures: dict[tuple[int, int], GaussianMixture] = {}

    @cached_property
    def _pool(self) -> np.ndarray:
        return np.random.default_rng(self.seed).permutation(np.vstack(self.sets))

    def points(self, n: int, d: int = D) -> np.ndarray:
        """Drawn from all the pictures, and again if they have too few."""
        return np.resize(self._pool[:n, :d], (n, d))

    def photo(self, n: int = N, d: int = D) -> np.ndarray:
        """In the order of a picture's patches, going on into the next picture's if need be."""
        return np.resize(np.vstack([own[:, :d] for own in self.sets[: n // 1000 + 1]]), (n, d))

    def mixture(self, k: int = K, d: int = D) -> GaussianMixture:
        """Fitted roughly, on the CPU."""
        if (k, d) not in self._mixtures:
            gmm = GaussianMixture(k, tol=0, max_iter=10, device="cpu", random_state=self.seed)
            self._mixtures[k, d] = gmm.fit(self._pool[: 100 * k, :d])
        return self._mixtures[k, d]
