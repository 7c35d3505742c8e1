"""Verdicts on a paper's claims, from paired bootstrap intervals.

Every claim bounds a ratio of two means over the same cases (test items, or rounds of timing). The
cases are resampled, the same way for both sides. The claim holds if the whole 95% interval is on
its side of the bound, does not hold if it is all on the other, and is otherwise inconclusive.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nearsight.study.report.cells import Interval

RESAMPLES, AT_ONCE = 2000, 50
AS_GOOD = 0.95  # "as good as" means at least this share of the other's score


@dataclass(frozen=True)
class Claim:
    text: str
    dataset: str
    measure: str
    ratio: float
    low: float
    high: float
    needs: str
    verdict: str


def _resampled_means(*samples: np.ndarray) -> np.ndarray:
    """(samples, RESAMPLES), with the same cases drawn for each sample."""
    rng, values = np.random.default_rng(0), np.stack(samples)
    n = values.shape[1]
    draws = (rng.integers(n, size=(AT_ONCE, n)) for _ in range(RESAMPLES // AT_ONCE))
    return np.hstack([values.take(cases, axis=1).mean(axis=2) for cases in draws])


def _central_95(values: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(values, [0.025, 0.975], method="nearest")
    return float(low), float(high)


def mean_interval(values: ArrayLike) -> tuple[float, float]:
    """The 95% bootstrap interval of a mean."""
    return _central_95(_resampled_means(np.asarray(values, float))[0])


def interval_text(values: ArrayLike) -> Interval:
    """A table's cell with the interval of a mean, to stand after the column of that mean."""
    mean = float(np.asarray(values, float).mean())
    return Interval(mean, *mean_interval(values), "{low:.3f}–{high:.3f}")


def gain_text(gains: ArrayLike) -> Interval:
    """A table's cell with the mean of paired differences and its interval."""
    mean = float(np.asarray(gains, float).mean())
    return Interval(mean, *mean_interval(gains), "{value:+.3f} ({low:+.3f} to {high:+.3f})")


def judge(
    text: str,
    dataset: str,
    measure: str,
    ours: ArrayLike,
    other: ArrayLike,
    *,
    above: float = -np.inf,
    below: float = np.inf,
) -> Claim:
    """Test that mean(ours) / mean(other) lies above one bound, below another, or between them."""
    first, second = np.asarray(ours, float), np.asarray(other, float)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = float(first.mean() / second.mean())
        low, high = _central_95(np.divide(*_resampled_means(first, second)))
    if above < low and high < below:
        verdict = "holds"
    elif high <= above or low >= below:
        verdict = "does not hold"
    else:
        verdict = "inconclusive"
    bounds = [f"{sign} {at:g}" for sign, at in ((">", above), ("<", below)) if np.isfinite(at)]
    return Claim(text, dataset, measure, ratio, low, high, " and ".join(bounds), verdict)


@dataclass(frozen=True)
class Ratio:
    """Two scores for each of the same cases. A notebook states what it claims of their ratio."""

    dataset: str
    measure: str
    ours: ArrayLike
    other: ArrayLike

    def claim(self, text: str, *, above: float = -np.inf, below: float = np.inf) -> Claim:
        values = self.dataset, self.measure, self.ours, self.other
        return judge(text, *values, above=above, below=below)

    def gain_over(self, claimed: float) -> "Ratio":
        """The difference of the two scores, as a multiple of a claimed one."""
        gains = np.subtract(self.ours, self.other)
        return Ratio(self.dataset, f"gain ÷ {claimed}", gains, np.full(len(gains), claimed))


def not_measured(text: str, reason: str, needs: str) -> Claim:
    return Claim(text, reason, "not measured", np.nan, np.nan, np.nan, needs, "inconclusive")
