"""The measures of ImageCLEF 2011's photo annotation task (Nowak, Nagel and Liebetrau 2011).

All take (photos, concepts) arrays. A concept that no photo has, or that all have, cannot be ranked,
and is NaN.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import precision_recall_curve, roc_auc_score, roc_curve

from nearsight._core.errors import NearsightError


def scored_ap(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean, over the positives, of the precision among all that score at least as much."""
    positives = np.sort(scores[truth > 0])
    hits = len(positives) - np.searchsorted(positives, positives)
    return float(np.mean(hits / (len(scores) - np.searchsorted(np.sort(scores), positives))))


def _interpolated_ap(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean, at recall 0, 0.1, …, 1, of the best precision at that recall or above."""
    precision, recall, _ = precision_recall_curve(truth, scores)
    levels = np.arange(11)[:, None] / 10
    return float((precision[:-1] * (recall[:-1] >= levels)).max(axis=1).mean())


def _equal_error_rate(truth: np.ndarray, scores: np.ndarray) -> float:
    false_alarms, hits, _ = roc_curve(truth, scores)
    return float(np.interp(1, false_alarms + hits, false_alarms))


BY_CONCEPT: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "MAP": scored_ap,
    "interpolated MAP": _interpolated_ap,
    "EER": _equal_error_rate,
    "AUC": roc_auc_score,
}


def by_concept(truth: np.ndarray, scores: np.ndarray, measure: str = "MAP") -> np.ndarray:
    pairs = zip(truth.T, scores.T, strict=True)
    return np.array(
        [BY_CONCEPT[measure](t, s) if 0 < t.sum() < len(t) else np.nan for t, s in pairs]
    )


def example_f(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each photo's F₁. Giving no labels to a photo that has none is right."""
    sizes = truth.sum(axis=1) + labels.sum(axis=1)
    return np.where(sizes > 0, 2 * (truth & labels).sum(axis=1) / sizes.clip(1), 1)


def r_precision(truth: np.ndarray, scores: np.ndarray, relatedness: np.ndarray) -> np.ndarray:
    """For a photo with R concepts, the mean relatedness of its R best scores to them.

    Those that are right count 1. The wrong ones are paired with the missed ones, as well as can be.
    """
    result = np.full(len(truth), np.nan)
    for photo in np.flatnonzero(truth.any(axis=1)):
        wanted = np.flatnonzero(truth[photo])
        best = np.argsort(-scores[photo], kind="stable")[: len(wanted)]
        credit = relatedness[np.ix_(np.setdiff1d(best, wanted), np.setdiff1d(wanted, best))]
        earned = credit[linear_sum_assignment(credit, maximize=True)].sum()
        result[photo] = (len(wanted) - len(credit) + earned) / len(wanted)
    return result


def annotation_scores(
    truth: ArrayLike,
    scores: ArrayLike,
    labels: ArrayLike | None = None,
    relatedness: ArrayLike | None = None,
) -> dict[str, float]:
    """MAP, interpolated MAP, EER, AUC and R-precision, from (photos, concepts) arrays.

    0/1 `labels` add the example-based F. A (concepts, concepts) `relatedness`, from 0 to 1, adds
    the semantic R-precision.
    """
    truth, scores = np.asarray(truth, bool), np.asarray(scores, float)
    if truth.ndim != 2 or {scores.shape, np.shape(truth if labels is None else labels)} != {
        truth.shape
    }:
        raise NearsightError("truth, scores and labels must all have the shape (photos, concepts).")
    square = (truth.shape[1],) * 2
    cases = {name: by_concept(truth, scores, name) for name in BY_CONCEPT}
    cases["R-precision"] = r_precision(truth, scores, np.zeros(square))
    if relatedness is not None:
        if np.shape(relatedness) != square:
            raise NearsightError(f"relatedness must have the shape {square}.")
        cases["semantic R-precision"] = r_precision(truth, scores, np.asarray(relatedness, float))
    if labels is not None:
        cases["F"] = example_f(truth, np.asarray(labels, bool))
    return {name: float(np.nanmean(values)) for name, values in cases.items()}
