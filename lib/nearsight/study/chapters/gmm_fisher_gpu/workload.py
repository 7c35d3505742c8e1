"""SIFT descriptors and mixtures to measure with."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from sklearn.decomposition import PCA

from nearsight.fisher import GaussianMixture, describe
from nearsight.fisher.patches import Picture

K, D, N = 256, 80, 13_000  # The paper's Gaussians, dimensions and descriptors per photo.
PAPER_POINTS = 3_000_000


class Workload:
    """Pictures and their SIFT descriptors.

    `sets` holds each picture's descriptors, rotated to the principal axes. The first d columns are
    therefore a PCA to d dimensions.
    """

    def __init__(self, pictures: Iterable[Picture], name: str, seed: int = 0) -> None:
        self.name, self.seed, self.pictures = name, seed, list(pictures)
        self.patches = [describe(picture) for picture in self.pictures]
        sample = np.vstack([patches.values[::4] for patches in self.patches])
        pca = PCA(svd_solver="covariance_eigh").fit(sample)
        self.sets = [pca.transform(patches.values) for patches in self.patches]
        self._mixtures: dict[tuple[int, int], GaussianMixture] = {}

    @cached_property
    def _pool(self) -> np.ndarray:
        return np.random.default_rng(self.seed).permutation(np.vstack(self.sets))

    def points(self, n: int, d: int = D) -> np.ndarray:
        """Return n descriptors drawn from all the pictures. They repeat if there are too few."""
        return np.resize(self._pool[:n, :d], (n, d))

    def photo(self, n: int = N, d: int = D) -> np.ndarray:
        """Return n descriptors in patch order, continuing into the next pictures if necessary."""
        return np.resize(
            np.vstack([descriptors[:, :d] for descriptors in self.sets[: n // 1000 + 1]]), (n, d)
        )

    def mixture(self, k: int = K, d: int = D) -> GaussianMixture:
        """Return a mixture that is fitted quickly on the CPU, with few points and iterations."""
        if (k, d) not in self._mixtures:
            gmm = GaussianMixture(k, tol=0, max_iter=10, device="cpu", random_state=self.seed)
            self._mixtures[k, d] = gmm.fit(self._pool[: 100 * k, :d])
        return self._mixtures[k, d]
