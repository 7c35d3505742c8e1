"""The paper's two rules to turn a concept's scores into labels, both set on training photos."""

import numpy as np
from scipy.stats import hypergeom

from nearsight._core.errors import choose

RULES = ("f", "frequency")


def rule_column(rule: str) -> int:
    """The position of a rule's threshold in what `thresholds` returns."""
    return choose({name: column for column, name in enumerate(RULES)}, rule, "threshold rule")


def thresholds(truth: np.ndarray, scores: np.ndarray, significance: float) -> list[float]:
    """The threshold of each rule.

    On scores no better than chance, the best F gives a concept to nearly every photo. So it is used
    only if the photos that pass it have the concept significantly more often than the rest.
    """
    by_f, by_frequency = best_f(truth, scores), same_frequency(truth, scores)
    passed = truth[scores >= by_f]
    p_value = hypergeom.sf(passed.sum() - 1, len(truth), truth.sum(), len(passed))
    return [by_f if p_value < significance else by_frequency, by_frequency]


def best_f(truth: np.ndarray, scores: np.ndarray) -> float:
    order = np.argsort(-scores)
    f = truth[order].cumsum() / (np.arange(1, len(order) + 1) + truth.sum())
    f[:-1][np.diff(scores[order]) == 0] = 0  # no threshold separates equal scores
    return _between(scores[order], int(f.argmax()) + 1)


def same_frequency(truth: np.ndarray, scores: np.ndarray) -> float:
    return _between(np.sort(scores)[::-1], int(truth.sum()))


def _between(descending: np.ndarray, count: int) -> float:
    """A threshold that the first `count` scores pass."""
    return float(descending[count - 1 : count + 1].mean())
