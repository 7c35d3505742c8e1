"""Where EM starts: k-means on a sample, since EM itself will see every point."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import kmeans_plusplus

from nearsight._core.threads import spans

SEEDING_POINTS, SAMPLED_POINTS = 32, 256  # for each Gaussian
LEAST_POINTS, MOST_POINTS = 4096, 1 << 17
ROUNDS = 10

Parameters = tuple[np.ndarray, np.ndarray, np.ndarray]  # weights, means, variances


def start(
    points: np.ndarray, n_components: int, rng: np.random.Generator, given: np.ndarray | None
) -> Parameters:
    """If means are `given`, the weights and variances are those of the points nearest to them."""
    size = max(min(SAMPLED_POINTS * n_components, MOST_POINTS), LEAST_POINTS, n_components)
    drawn = np.sort(rng.choice(len(points), min(size, len(points)), replace=False))
    sample = points[drawn].astype(np.float64)
    centre = sample.mean(axis=0)
    sample -= centre

    if given is None:
        few = rng.permutation(len(sample))[: max(SEEDING_POINTS * n_components, LEAST_POINTS)]
        means, _ = kmeans_plusplus(sample[few], n_components, random_state=rng.integers(2**31))
    else:
        means = given - centre
    for _ in range(ROUNDS if given is None else 1):
        labels = _nearest(sample, means)
        members = csr_array(
            (np.ones(len(labels)), (labels, np.arange(len(labels)))), (n_components, len(labels))
        )
        counts = members.sum(axis=1)[:, None]
        means = np.where(counts > 0, members @ sample / counts.clip(1), means)
    for rows in spans(len(sample), 1024):
        sample[rows] = (sample[rows] - means[labels[rows]]) ** 2
    variances = (members @ sample + sample.mean(axis=0)) / (counts + 1)  # as if one point more
    return counts[:, 0] / len(sample), means + centre, variances


def _nearest(points: np.ndarray, means: np.ndarray) -> np.ndarray:
    halves = (means**2).sum(axis=1) / 2
    blocks = (points[rows] @ means.T - halves for rows in spans(len(points), 1024))
    return np.concatenate([block.argmax(axis=1) for block in blocks])
