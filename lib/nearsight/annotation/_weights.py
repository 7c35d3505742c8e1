"""Each concept's kernel weights, from held-out predictions. The paper leaves the rule open.

1. An SVM for each kernel is trained on each half of the photos, and scores the other half.
2. The standardised scores are stacked by non-negative ridge regression onto the labels.
3. A kernel's weight is the length of its part of that stacked classifier, as at the optimum of
   multiple kernel learning.
4. A concept with p positives keeps p / (p + prior) of its own weights, and takes the rest from the
   mean over concepts. So a rare concept cannot overfit them.
"""

import numpy as np
from scipy.optimize import nnls

from nearsight._core.progress import progress
from nearsight._core.threads import thread_map
from nearsight.annotation._gram import GramMatrices, solve


def stratified_order(truth: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """An order of the photos whose two halves are stratified by each photo's rarest concept."""
    ranks = truth.sum(axis=0).argsort().argsort()
    rarest = np.where(truth, ranks, len(ranks)).min(axis=1)
    order = np.lexsort((rng.random_sample(len(truth)), rarest))
    return np.r_[order[1::2], order[0::2]]


def halves(n: int) -> list[tuple[slice, slice]]:
    """The two folds: each is the half to train on, and the half to score."""
    first, second = slice(0, n // 2), slice(n // 2, n)
    return [(first, second), (second, first)]


def in_both_halves(truth: np.ndarray) -> np.ndarray:
    """Which concepts have positives and negatives in both halves."""
    parts = [truth[half] for half, _ in halves(len(truth))]
    return np.all([part.any(axis=0) & ~part.all(axis=0) for part in parts], axis=0)


def single_kernel_scores(kernels: GramMatrices, truth: np.ndarray, C: float) -> list[np.ndarray]:
    """Standardised held-out scores (concepts, photos, kernels), and each classifier's length."""
    n_concepts, n_kernels = truth.shape[1], len(kernels.grams)
    scores, lengths = (
        np.zeros((n_concepts, len(truth), n_kernels)),
        np.zeros((n_concepts, n_kernels)),
    )
    with progress(n_kernels, "Single kernels", "kernels") as bar:
        for k, gram in enumerate(kernels.grams):
            for train, held_out in halves(len(truth)):
                train_gram = gram[train, train].astype(float)
                duals = _duals(train_gram, truth[train], C)
                scores[:, held_out, k], deviation = standardised(duals @ gram[train, held_out])
                squared_lengths = ((duals @ train_gram) * duals).sum(axis=1)
                lengths[:, k] += np.sqrt(squared_lengths.clip(0)) / deviation
            bar.update()
    return [scores, lengths]


def standardised(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row with mean 0 and deviation 1, and what it was divided by. A flat row becomes 0."""
    deviations = np.where(scores.std(axis=1) > 1e-6, scores.std(axis=1), np.inf)
    return (scores - scores.mean(axis=1, keepdims=True)) / deviations[:, None], deviations


def _duals(gram: np.ndarray, truth: np.ndarray, C: float) -> np.ndarray:
    return np.array(thread_map(lambda labels: solve(gram, labels, C)[0], list(truth.T)))


def learn_weights(
    scores: np.ndarray, lengths: np.ndarray, truth: np.ndarray, alpha: float, prior: float
) -> np.ndarray:
    """(concepts + 1, kernels). The last row is the mean, for concepts too rare to learn from."""
    n, n_kernels = scores.shape[1:]
    weights = np.full(lengths.shape, 1 / n_kernels)
    for concept, y in enumerate(truth.T):
        design = np.r_[scores[concept], np.sqrt(alpha * n) * np.eye(n_kernels)]
        parts = nnls(design, np.r_[y - y.mean(), np.zeros(n_kernels)])[0] * lengths[concept]
        if parts.any():
            weights[concept] = parts / parts.sum()
    n_minority = np.minimum(truth.sum(axis=0), n - truth.sum(axis=0))
    kept_share = np.r_[n_minority / (n_minority + prior), 0][:, None]
    mean = np.average(weights, axis=0, weights=kept_share[:-1, 0])
    return kept_share * np.r_[weights, [mean]] + (1 - kept_share) * mean
