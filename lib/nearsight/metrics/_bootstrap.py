"""Bootstrap intervals for metrics of a whole test set (Koehn 2004).

Corpus BLEU and METEOR are not means of per-item scores. They are functions of counts that are
summed over the items. So the items are drawn with replacement, their counts are summed, and the
metric is computed again from each sum.
"""

import numpy as np

# The study's tables draw the same items, so both give the same interval for CIDEr.
N_RESAMPLES, RESAMPLES_PER_BATCH, SEED = 2000, 50, 0


def resampled_totals(statistics: np.ndarray) -> np.ndarray:
    """Sum (n_runs, n_items, n_columns) over resampled items, to (n_runs, N_RESAMPLES, n_columns).

    Every run gets the same items, which makes the differences between runs paired.
    """
    rng, n_items = np.random.default_rng(SEED), statistics.shape[1]
    totals = []
    for _ in range(N_RESAMPLES // RESAMPLES_PER_BATCH):
        draws = rng.integers(n_items, size=(RESAMPLES_PER_BATCH, n_items))
        times_drawn = np.array([np.bincount(items, minlength=n_items) for items in draws], float)
        totals.append(times_drawn @ statistics)
    return np.concatenate(totals, axis=1)


def central_interval(resampled: np.ndarray) -> np.ndarray:
    """Turn (n_runs, N_RESAMPLES, n_metrics) into the 95% bounds, as (2, n_runs, n_metrics)."""
    return np.quantile(resampled, [0.025, 0.975], axis=1, method="nearest")
