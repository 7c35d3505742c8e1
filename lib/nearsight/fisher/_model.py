"""The input of the back ends, `Model`, and their output, `Sums` (the sufficient statistics).

EM and Fisher vectors need the same sums over points x, weighted by the posteriors γₖ(x):

    counts  Σ γₖ(x)        first  Σ γₖ(x) (x − μₖ)        second  Σ γₖ(x) (x − μₖ)²

The usual shortcut expands (x − μ)² into x² − 2xμ + μ². In float32, that loses its precision
(catastrophic cancellation) when a Gaussian is narrow compared with its distance from the origin.
The back ends subtract first, which takes the same number of multiplications.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from nearsight._core.errors import NearsightError
from nearsight._core.threads import spans

MAX_MAGNITUDE = 1e12  # Its square, divided by a small variance, still fits in float32.
ROWS_PER_CHECK = 4096

Array = Any  # A NumPy or CuPy array.


@dataclass(frozen=True)
class Model:
    """A diagonal mixture in float32, shifted so that `centre` (by default its mean) is 0.

    log wₖ N(x | μₖ, σₖ²) = constants[k] − ½ Σ (x − centre − means[k])² precisions[k]
    """

    centre: np.ndarray  # (D,)
    means: np.ndarray  # (K, D)
    precisions: np.ndarray  # (K, D)
    constants: np.ndarray  # (K,)
    weights: np.ndarray  # (K,)

    @classmethod
    def of(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        variances: ArrayLike,
        centre: np.ndarray | None = None,
    ) -> Self:
        w, mu, var = (np.asarray(array, np.float64) for array in (weights, means, variances))
        if mu.ndim != 2 or var.shape != mu.shape or w.shape != mu.shape[:1]:
            raise NearsightError(
                "A diagonal mixture has K weights, and K × D means and variances, not shapes "
                f"{w.shape}, {mu.shape} and {var.shape}."
            )
        if not (np.isfinite(mu).all() and (var > 0).all() and (w >= 0).all() and w.sum() > 0):
            raise NearsightError(
                "A mixture needs finite means, and positive weights and variances."
            )
        w = np.maximum(w / w.sum(), 1e-30)
        centre = ((w[:, None] * mu).sum(axis=0) if centre is None else centre).astype(np.float32)
        constants = np.log(w) - 0.5 * np.log(2 * np.pi * var).sum(axis=1)
        parts = (mu - centre, 1 / var, constants, w)
        return cls(centre, *(np.ascontiguousarray(part, np.float32) for part in parts))


class Sums(NamedTuple):
    """The sufficient statistics, in float64. Leading axes index pictures and groups of points."""

    counts: Array  # (..., K)
    moments: Array  # (..., 2, K, D): the first moments, then the second
    log_likelihood: float = 0.0


def as_points(X: ArrayLike, n_features: int | None = None) -> np.ndarray:
    """Check that X is a matrix of finite real numbers. A memory map is not copied."""
    points = np.asarray(X)
    if points.ndim != 2 or not points.shape[1] or points.dtype.kind not in "fiub":
        raise NearsightError(
            "Points must be real numbers of shape (points, features), "
            f"not {points.dtype} of shape {points.shape}.{_input_hint(X, points)}"
        )
    if n_features not in (None, points.shape[1]):
        raise NearsightError(
            f"The mixture has {n_features} features, but the points have {points.shape[1]}. "
            f"In scikit-learn's terms, X has {points.shape[1]} features, but GaussianMixture is "
            f"expecting {n_features} features as input."
        )
    for rows in spans(len(points), ROWS_PER_CHECK):
        if (
            not -MAX_MAGNITUDE
            < float(points[rows].min())
            <= float(points[rows].max())
            < MAX_MAGNITUDE
        ):
            row, column = np.argwhere(~(np.abs(points[rows], dtype=float) < MAX_MAGNITUDE))[0]
            raise NearsightError(
                f"Row {rows.start + row}, column {column} is {points[rows][row, column]}. Points "
                f"must not be NaN or infinite, and must lie within ±{MAX_MAGNITUDE:g}."
            )
    return points


def _input_hint(X: ArrayLike, points: np.ndarray) -> str:
    """Name the problem in scikit-learn's words, which users can search for and its checks need."""
    if scipy.sparse.issparse(X):
        return " Sparse input is not supported: use X.toarray()."
    if points.dtype.kind == "c":
        return " Complex data not supported."
    if points.ndim == 1:
        return " Reshape your data with reshape(-1, 1) for one feature, or (1, -1) for one point."
    if points.ndim == 2 and not points.shape[1]:
        return f" Found 0 feature(s) (shape={points.shape}) while a minimum of 1 is required."
    return ""
