"""Each concept's kernel weights, from held-out predictions. The paper leaves the rule open.

1. An SVM for each kernel is trained on each half of the photos, and scores the other half.
2. The standardised scores are stacked by non-negative ridge regression onto the labels.
3. A kernel's weight is the length of its part of that stacked classifier, as at the optimum of
   multiple kernel learning.
4. A concept with p positives keeps p / (p + 50) of its own weights, and takes the rest from the
   mean over concepts. So a rare concept cannot overfit them.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls

from nearsight._core.threads import thread_map
from nearsight.annotation._kernels import BaseKernels, solve

SINGLE_C = 10.0
RIDGE = 0.3
PRIOR = 50  # positives


def in_halves(truth: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """An order of the photos whose two halves share each one's rarest concept evenly."""
    ranks = truth.sum(axis=0).argsort().argsort()
    rarest = np.where(truth, ranks, len(ranks)).min(axis=1)
    order = np.lexsort((rng.random_sample(len(truth)), rarest))
    return np.r_[order[1::2], order[0::2]]


def halves(n: int) -> list[tuple[slice, slice]]:
    """To train on, and to score."""
    first, second = slice(0, n // 2), slice(n // 2, n)
    return [(first, second), (second, first)]


def can_be_halved(truth: np.ndarray) -> np.ndarray:
    """The concepts that have positives and negatives in both halves."""
    parts = [truth[own] for own, _ in halves(len(truth))]
    return np.all([part.any(axis=0) & ~part.all(axis=0) for part in parts], axis=0)


def single_kernel_scores(
    kernels: BaseKernels, truth: np.ndarray, advance: Callable[[int], object]
) -> tuple[np.ndarray, np.ndarray]:
    """Standardised held-out scores (concepts, T, kernels), and the lengths of their classifiers."""
    shape = (truth.shape[1], len(kernels.grams))
    scores, lengths = np.zeros((shape[0], len(truth), shape[1])), np.zeros(shape)
    for k, gram in enumerate(kernels.grams):
        for train, held in halves(len(truth)):
            own = gram[train, train].astype(float)
            duals = np.array(thread_map(lambda y: solve(own, y[train], SINGLE_C)[0], list(truth.T)))  # noqa: B023
            raw = duals @ gram[train, held]
            spread = np.where(raw.std(axis=1) > 1e-6, raw.std(axis=1), np.inf)
            scores[:, held, k] = (raw - raw.mean(axis=1, keepdims=True)) / spread[:, None]
            lengths[:, k] += np.sqrt(((duals @ own) * duals).sum(axis=1).clip(0)) / spread
        advance(1)
    return scores, lengths


def learn_weights(scores: np.ndarray, lengths: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(concepts + 1, kernels). The last row is the mean, for concepts too rare to be halved."""
    n, n_kernels = scores.shape[1:]
    own = np.full(lengths.shape, 1 / n_kernels)
    for concept, y in enumerate(truth.T):
        design = np.r_[scores[concept], np.sqrt(RIDGE * n) * np.eye(n_kernels)]
        parts = nnls(design, np.r_[y - y.mean(), np.zeros(n_kernels)])[0] * lengths[concept]
        if parts.any():
            own[concept] = parts / parts.sum()
    evidence = np.minimum(truth.sum(axis=0), n - truth.sum(axis=0))
    trust = np.r_[evidence / (evidence + PRIOR), 0][:, None]
    mean = np.average(own, axis=0, weights=trust[:-1, 0])
    return trust * np.r_[own, [mean]] + (1 - trust) * mean
