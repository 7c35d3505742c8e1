"""The metrics of ImageCLEF 2011's photo annotation task (Nowak, Nagel and Liebetrau 2011).

Arrays have the shape (n_photos, n_concepts). If no photo has a concept, or all photos have it, its
ranking cannot be judged and its score is NaN.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import precision_recall_curve, roc_auc_score, roc_curve

from nearsight._core.errors import NearsightError


def scored_ap(truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the average precision of one concept. Ties are handled as in scikit-learn.

    For each positive, the precision is that among all photos with at least its score.
    """
    positives = np.sort(scores[truth > 0])
    hits = len(positives) - np.searchsorted(positives, positives)
    return float(np.mean(hits / (len(scores) - np.searchsorted(np.sort(scores), positives))))


def _interpolated_ap(truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the mean, over recall 0, 0.1, …, 1, of the best precision at that recall or above."""
    precision, recall, _ = precision_recall_curve(truth, scores)
    levels = np.arange(11)[:, None] / 10
    return float((precision[:-1] * (recall[:-1] >= levels)).max(axis=1).mean())


def _equal_error_rate(truth: np.ndarray, scores: np.ndarray) -> float:
    false_positive_rate, true_positive_rate, _ = roc_curve(truth, scores)
    return float(np.interp(1, false_positive_rate + true_positive_rate, false_positive_rate))


CONCEPT_METRICS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "MAP": scored_ap,
    "interpolated MAP": _interpolated_ap,
    "EER": _equal_error_rate,
    "AUC": roc_auc_score,
}


def by_concept(truth: np.ndarray, scores: np.ndarray, measure: str = "MAP") -> np.ndarray:
    """Return one of `CONCEPT_METRICS` for each concept."""
    pairs = zip(truth.T, scores.T, strict=True)
    return np.array(
        [
            CONCEPT_METRICS[measure](column_truth, column_scores)
            if 0 < column_truth.sum() < len(column_truth)
            else np.nan
            for column_truth, column_scores in pairs
        ]
    )


def example_f(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each photo's F₁. It is 1 if a photo has no true labels and no predicted labels."""
    sizes = truth.sum(axis=1) + labels.sum(axis=1)
    return np.where(sizes > 0, 2 * (truth & labels).sum(axis=1) / sizes.clip(1), 1)


def r_precision(truth: np.ndarray, scores: np.ndarray, relatedness: np.ndarray) -> np.ndarray:
    """Return, for each photo with R true concepts, the precision of its top R concepts.

    A correct concept counts 1. Wrong concepts are paired with missed ones so that the total
    relatedness is largest, and each counts as the relatedness of its pair.
    """
    result = np.full(len(truth), np.nan)
    for photo in np.flatnonzero(truth.any(axis=1)):
        true_concepts = np.flatnonzero(truth[photo])
        top_concepts = np.argsort(-scores[photo], kind="stable")[: len(true_concepts)]
        credit = relatedness[
            np.ix_(
                np.setdiff1d(top_concepts, true_concepts), np.setdiff1d(true_concepts, top_concepts)
            )
        ]
        partial_credit = credit[linear_sum_assignment(credit, maximize=True)].sum()
        result[photo] = (len(true_concepts) - len(credit) + partial_credit) / len(true_concepts)
    return result


def _numbers(values: ArrayLike, name: str) -> np.ndarray:
    """Refuse names and mappings. As booleans, they would all count as true."""
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError):
        raise NearsightError(
            f"{name} must be a matrix of numbers with the shape (photos, concepts)."
        ) from None


def annotation_scores(
    truth: ArrayLike,
    scores: ArrayLike,
    labels: ArrayLike | None = None,
    relatedness: ArrayLike | None = None,
) -> dict[str, float]:
    """Score predicted concepts with the metrics of ImageCLEF 2011's photo annotation task.

    Parameters
    ----------
    truth : array-like of shape (n_photos, n_concepts)
        1 or True where a photo shows a concept.
    scores : array-like of shape (n_photos, n_concepts)
        The predicted scores. Higher means more likely.
    labels : array-like of shape (n_photos, n_concepts), default=None
        The predicted labels, as 0 or 1. Giving them adds `F` to the result.
    relatedness : array-like of shape (n_concepts, n_concepts), default=None
        How related each pair of concepts is, from 0 to 1. Giving it adds `semantic R-precision` to
        the result.

    Returns
    -------
    dict of str to float
        The metrics by name. All are from 0 to 1, and higher is better except for `EER`.

        - `MAP`: the mean average precision.
        - `interpolated MAP`: ImageCLEF's version, interpolated at 11 levels of recall.
        - `EER`: the equal error rate.
        - `AUC`: the area under the ROC curve.
        - `R-precision`: for a photo with R true concepts, the precision of its top R concepts.
        - `semantic R-precision`: the same, but wrong concepts are paired with missed ones, and
          get their relatedness as partial credit.
        - `F`: the example-based F-measure, which is the mean F₁ of the photos.

        The first four are means over concepts, without those that no photo or every photo has. The
        R-precisions are means over the photos that have at least one concept.

    Raises
    ------
    NearsightError
        If the shapes of the arrays do not match.

    Examples
    --------
    >>> truth = [[1, 0], [0, 1], [1, 0]]
    >>> scores = [[0.9, 0.2], [0.6, 0.8], [0.4, 0.1]]
    >>> metrics = annotation_scores(truth, scores)
    >>> round(metrics["MAP"], 2), round(metrics["AUC"], 2)
    (0.92, 0.75)
    """
    truth, scores = _numbers(truth, "truth") != 0, _numbers(scores, "scores")
    labels = None if labels is None else _numbers(labels, "labels") != 0
    if truth.ndim != 2 or {scores.shape, np.shape(truth if labels is None else labels)} != {
        truth.shape
    }:
        raise NearsightError("truth, scores and labels must all have the shape (photos, concepts).")
    relatedness_shape = (truth.shape[1],) * 2
    values_by_metric = {name: by_concept(truth, scores, name) for name in CONCEPT_METRICS}
    values_by_metric["R-precision"] = r_precision(truth, scores, np.zeros(relatedness_shape))
    if relatedness is not None:
        if np.shape(relatedness) != relatedness_shape:
            raise NearsightError(f"relatedness must have the shape {relatedness_shape}.")
        values_by_metric["semantic R-precision"] = r_precision(
            truth, scores, np.asarray(relatedness, float)
        )
    if labels is not None:
        values_by_metric["F"] = example_f(truth, np.asarray(labels, bool))
    return {name: float(np.nanmean(values)) for name, values in values_by_metric.items()}
