"""The initialisation of EM by k-means. A sample is enough, because EM then sees every point."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import kmeans_plusplus

from nearsight._core.threads import spans

SEEDING_POINTS_PER_COMPONENT = 32  # For k-means++.
SAMPLED_POINTS_PER_COMPONENT = 256  # For k-means.
MIN_POINTS, MAX_POINTS = 4096, 1 << 17
KMEANS_ITERATIONS = 10

Parameters = tuple[np.ndarray, np.ndarray, np.ndarray]  # weights, means, variances


def kmeans_start(
    points: np.ndarray, n_components: int, rng: np.random.Generator, given_means: np.ndarray | None
) -> Parameters:
    """Return the weights, means and variances of k-means clusters.

    With `given_means`, the clusters are the points nearest to those means.
    """
    size = max(
        min(SAMPLED_POINTS_PER_COMPONENT * n_components, MAX_POINTS), MIN_POINTS, n_components
    )
    sampled_rows = np.sort(rng.choice(len(points), min(size, len(points)), replace=False))
    sample = points[sampled_rows].astype(np.float64)
    centre = sample.mean(axis=0)
    sample -= centre

    if given_means is None:
        seeding_rows = rng.permutation(len(sample))[
            : max(SEEDING_POINTS_PER_COMPONENT * n_components, MIN_POINTS)
        ]
        means, _ = kmeans_plusplus(
            sample[seeding_rows], n_components, random_state=rng.integers(2**31)
        )
    else:
        means = given_means - centre
    for _ in range(KMEANS_ITERATIONS if given_means is None else 1):
        labels = _nearest(sample, means)
        membership = csr_array(
            (np.ones(len(labels)), (labels, np.arange(len(labels)))), (n_components, len(labels))
        )
        counts = membership.sum(axis=1)[:, None]
        means = np.where(counts > 0, membership @ sample / counts.clip(1), means)
    for rows in spans(len(sample), 1024):
        sample[rows] = (sample[rows] - means[labels[rows]]) ** 2
    # Each cluster gets one extra point of average deviation, so that a tiny one has a variance.
    variances = (membership @ sample + sample.mean(axis=0)) / (counts + 1)
    return counts[:, 0] / len(sample), means + centre, variances


def _nearest(points: np.ndarray, means: np.ndarray) -> np.ndarray:
    half_squared_norms = (means**2).sum(axis=1) / 2
    blocks = (points[rows] @ means.T - half_squared_norms for rows in spans(len(points), 1024))
    return np.concatenate([block.argmax(axis=1) for block in blocks])
