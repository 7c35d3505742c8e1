"""The paper's two ways to turn a concept's scores into labels, both set on training photos."""

import numpy as np
from scipy.stats import hypergeom

LUCK = 1e-3  # strict, since the best F is the luckiest of many thresholds


def _between(ranked: np.ndarray, count: int) -> float:
    """A threshold that passes the first `count` of the scores, which descend."""
    return float(ranked[count - 1 : count + 1].mean())


def best_f(truth: np.ndarray, scores: np.ndarray) -> float:
    order = np.argsort(-scores)
    f = truth[order].cumsum() / (np.arange(1, len(order) + 1) + truth.sum())
    f[:-1][np.diff(scores[order]) == 0] = 0  # no threshold separates equal scores
    return _between(scores[order], int(f.argmax()) + 1)


def same_frequency(truth: np.ndarray, scores: np.ndarray) -> float:
    return _between(np.sort(scores)[::-1], int(truth.sum()))


def trusted_f(truth: np.ndarray, scores: np.ndarray) -> float:
    """On scores no better than chance, the best F gives a concept to nearly every photo."""
    threshold = best_f(truth, scores)
    passed = truth[scores >= threshold]
    by_luck = hypergeom.sf(passed.sum() - 1, len(truth), truth.sum(), len(passed))
    return threshold if by_luck < LUCK else same_frequency(truth, scores)


RULES = {"f": trusted_f, "frequency": same_frequency}
