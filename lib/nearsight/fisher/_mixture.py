"""A diagonal Gaussian mixture, fitted by expectation maximisation (Daróczy et al., section 2)."""

import logging
import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from nearsight._core.checks import check_count
from nearsight._core.errors import NearsightError
from nearsight._parallel.cluster import current_workers
from nearsight.fisher._cpu import ROWS_A_SHARD, posteriors
from nearsight.fisher._devices import backend
from nearsight.fisher._model import Model, as_points
from nearsight.fisher._spread import Spread
from nearsight.fisher._start import Parameters, start
from nearsight.fisher.em import maximise

EMPTY = 1e-3  # of a point
LEAST_VARIANCE = 1e-12


class GaussianMixture(DensityMixin, BaseEstimator):
    """scikit-learn's `GaussianMixture(covariance_type="diag")`, in float32 on the CPU or CUDA.

    `reg_covar` is added to every variance, and so is their floor. A Gaussian that is left without
    points takes half of another. `device` is `cpu`, `cuda` or `auto`; `device_` says which ran.
    `lower_bounds_` holds the mean log-likelihood that each iteration began with.
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        max_iter: int = 100,
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.reg_covar = reg_covar
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """`X` may be a memory map. It is read a chunk at a time, and never copied whole."""
        points = self._checked(X)
        is_spread = len(points) > ROWS_A_SHARD and current_workers()
        device = Spread(self.device) if is_spread else backend(self.device)
        logging.getLogger("nearsight").info("Fitting the mixture on the %s.", device.name)
        floor = max(self.reg_covar, LEAST_VARIANCE)
        parameters, summed = self._start(points, floor), device.summing(points)
        centre = np.median(points[:: -(-len(points) // 1024)].astype(np.float64), axis=0)
        bounds: list[float] = []
        converged, settled = False, 0  # iterations since the start, or a revival
        while len(bounds) < self.max_iter and not converged:
            model = Model.of(*parameters, centre)
            sums = summed(model)
            bounds.append(sums.log_likelihood / len(points))
            parameters = maximise(sums, model, floor)
            settled = 0 if _revive(*parameters, len(points)) else settled + 1
            converged = settled > 1 and abs(bounds[-1] - bounds[-2]) < self.tol
        if not converged and self.tol:
            message = (
                f"EM had not converged after {self.max_iter} iterations; raise max_iter or tol."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

        self.weights_, self.means_, self.covariances_ = parameters
        self.n_features_in_, self.device_ = points.shape[1], device.name
        self.n_iter_, self.converged_ = len(bounds), converged
        self.lower_bounds_, self.lower_bound_ = bounds, bounds[-1]
        return self

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean log density."""
        log_densities = self.score_samples(X)
        if not len(log_densities):
            raise NearsightError("There are no points to score.")
        return float(log_densities.mean())

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log density of each point."""
        return posteriors(*self._query(X), lambda shares, log_densities: log_densities)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The posteriors, (points, K)."""
        return posteriors(*self._query(X), lambda shares, log_densities: shares)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest Gaussian of each point."""
        return posteriors(*self._query(X), lambda shares, log_densities: shares.argmax(axis=1))

    def _query(self, X: ArrayLike) -> tuple[np.ndarray, Model]:
        check_is_fitted(self)
        model = Model.of(self.weights_, self.means_, self.covariances_)
        return as_points(X, len(model.centre)), model

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_count(self.max_iter, "max_iter")
        for name in ("tol", "reg_covar"):
            if not 0 <= getattr(self, name) < np.inf:
                raise NearsightError(f"{name} must be 0 or more, not {getattr(self, name)}.")
        points = as_points(X)
        if len(points) < check_count(self.n_components, "n_components"):
            raise NearsightError(
                f"{self.n_components:,} components need at least as many points, but there are "
                f"{len(points):,}. Lower n_components."
            )
        return points

    def _start(self, points: np.ndarray, floor: float) -> Parameters:
        shape = (self.n_components, points.shape[1])
        given = {}
        for name, wanted in (("weights", shape[:1]), ("means", shape), ("precisions", shape)):
            if (value := getattr(self, f"{name}_init")) is not None:
                given[name] = np.asarray(value, np.float64)
                if given[name].shape != wanted:
                    raise NearsightError(f"{name}_init must have the shape {wanted}.")
        if len(given) < 3:
            rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
            weights, means, variances = start(points, self.n_components, rng, given.get("means"))
            given = {
                "weights": weights,
                "means": means,
                "precisions": 1 / (variances + floor),
            } | given
        return given["weights"], given["means"], 1 / given["precisions"]


def _revive(weights: np.ndarray, means: np.ndarray, variances: np.ndarray, n_points: int) -> bool:
    """Each empty Gaussian splits the one with the most scatter, along its widest feature."""
    empty = np.flatnonzero(weights * n_points < EMPTY)
    for k in empty:
        donor = np.argmax(np.where(weights * n_points < 1, 0, weights * variances.max(axis=1)))
        feature = variances[donor].argmax()
        shift = 0.5 * np.sqrt(variances[donor, feature])
        weights[[k, donor]] = (weights[k] + weights[donor]) / 2
        means[k], variances[k] = means[donor], variances[donor]
        means[[k, donor], feature] += (shift, -shift)
    return len(empty) > 0
