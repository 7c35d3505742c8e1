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
from nearsight.fisher._cpu import ROWS_PER_SHARD, posteriors
from nearsight.fisher._devices import backend
from nearsight.fisher._model import Model, as_points
from nearsight.fisher._spread import Cluster
from nearsight.fisher._start import Parameters, kmeans_start
from nearsight.fisher.em import maximise

MIN_COUNT = 1e-3  # A Gaussian whose posteriors sum to less than this is empty.
MIN_VARIANCE = 1e-12


class GaussianMixture(DensityMixin, BaseEstimator):
    """A Gaussian mixture model (GMM) with diagonal covariances, on the CPU or a GPU.

    It is fitted by expectation maximisation (EM), starting from k-means on a sample of the points.
    It follows scikit-learn's `GaussianMixture(covariance_type="diag")`, but computes in float32 and
    reads the points in chunks, so they may be a memory map. If a Gaussian is left without points,
    it takes half of the Gaussian with the most scatter.

    Parameters
    ----------
    n_components : int, default=256
        The number of Gaussians, K. `fit` needs at least as many points.
    max_iter : int, default=100
        The maximum number of EM iterations.
    tol : float, default=1e-3
        EM stops when the mean log-likelihood changes by less than this. If that has not happened
        after `max_iter` iterations, there is a `ConvergenceWarning`. With 0, all the iterations run
        and there is no warning.
    reg_covar : float, default=1e-6
        This is added to every variance, so it is also the smallest possible variance. Values below
        1e-12 count as 1e-12.
    weights_init : array-like of shape (n_components,), default=None
        The initial weights. By default they come from k-means.
    means_init : array-like of shape (n_components, n_features), default=None
        The initial means. By default they come from k-means.
    precisions_init : array-like of shape (n_components, n_features), default=None
        The inverses of the initial variances. By default they come from k-means.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where `fit` runs. "cuda" needs CuPy and an NVIDIA GPU, and the error says which is missing.
        "auto" uses the GPU if there is one. Scoring and prediction always use the CPU.
    random_state : int, RandomState or None, default=None
        The seed for the initialisation.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The weight of each Gaussian. The weights sum to 1.
    means_ : ndarray of shape (n_components, n_features)
        The mean of each Gaussian.
    covariances_ : ndarray of shape (n_components, n_features)
        The variances of each Gaussian, that is, the diagonal of its covariance matrix.
    converged_ : bool
        Whether EM stopped because of `tol`.
    n_iter_ : int
        The number of EM iterations that ran.
    lower_bounds_ : list of float
        The mean log-likelihood of the points at the start of each iteration.
    lower_bound_ : float
        The last value of `lower_bounds_`.
    device_ : str
        Where `fit` ran: "cpu", "cuda", or "cluster" for Dask workers.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Daróczy, Pethes and Benczúr 2011, *SZTAKI @ ImageCLEF 2011*, section 2.

    Examples
    --------
    >>> import numpy as np
    >>> noise = np.random.default_rng(0).normal(size=(400, 2))
    >>> X = noise + np.repeat([[5, 5], [20, 20]], 200, axis=0)
    >>> gmm = GaussianMixture(2, random_state=0).fit(X)
    >>> np.sort(gmm.means_[:, 0]).round().tolist()
    [5.0, 20.0]
    >>> gmm.predict_proba(X).shape
    (400, 2)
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
        """Fit the mixture by EM.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points. Values must be finite and lie within ±10¹². `X` may be a memory map: it is
            read in chunks, and never copied whole.
        y : object, default=None
            Ignored. It is accepted so that scikit-learn pipelines work.

        Returns
        -------
        self
            The fitted estimator.
        """
        points = self._checked(X)
        use_cluster = len(points) > ROWS_PER_SHARD and current_workers()
        device = Cluster(self.device) if use_cluster else backend(self.device)
        logging.getLogger("nearsight").info("Fitting the mixture on the %s.", device.name)
        variance_floor = max(self.reg_covar, MIN_VARIANCE)
        parameters, compute_sums = (
            self._initial_parameters(points, variance_floor),
            device.sum_function(points),
        )
        centre = np.median(points[:: -(-len(points) // 1024)].astype(np.float64), axis=0)
        lower_bounds: list[float] = []
        # Reinitialising a Gaussian changes the likelihood, so convergence is tested only after
        # two iterations without it.
        converged, n_stable = False, 0
        while len(lower_bounds) < self.max_iter and not converged:
            model = Model.of(*parameters, centre)
            sums = compute_sums(model)
            lower_bounds.append(sums.log_likelihood / len(points))
            parameters = maximise(sums, model, variance_floor)
            n_stable = 0 if _reinitialise_empty(*parameters, len(points)) else n_stable + 1
            converged = n_stable > 1 and abs(lower_bounds[-1] - lower_bounds[-2]) < self.tol
        if not converged and self.tol:
            message = (
                f"EM had not converged after {self.max_iter} iterations; raise max_iter or tol."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

        self.weights_, self.means_, self.covariances_ = parameters
        self.n_features_in_, self.device_ = points.shape[1], device.name
        self.n_iter_, self.converged_ = len(lower_bounds), converged
        self.lower_bounds_, self.lower_bound_ = lower_bounds, lower_bounds[-1]
        return self

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Compute the mean log-likelihood of points.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points. Values must be finite and lie within ±10¹². There must be at least one
            point.
        y : object, default=None
            Ignored. It is accepted so that scikit-learn pipelines work.

        Returns
        -------
        float
            The mean of `score_samples(X)`. Higher is better.
        """
        log_densities = self.score_samples(X)
        if not len(log_densities):
            raise NearsightError("There are no points to score.")
        return float(log_densities.mean())

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Compute the log-likelihood of each point.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points. Values must be finite and lie within ±10¹².

        Returns
        -------
        ndarray of shape (n_samples,), float64
            The natural logarithm of the mixture's density at each point.
        """
        return posteriors(
            *self._points_and_model(X), lambda probabilities, log_densities: log_densities
        )

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Compute the posterior probability of each Gaussian for each point.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points. Values must be finite and lie within ±10¹².

        Returns
        -------
        ndarray of shape (n_samples, n_components), float32
            The posteriors, also called responsibilities. Each row sums to 1. Values below 10⁻³⁰ are
            0.
        """
        return posteriors(
            *self._points_and_model(X), lambda probabilities, log_densities: probabilities
        )

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Find the most probable Gaussian for each point.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points. Values must be finite and lie within ±10¹².

        Returns
        -------
        ndarray of shape (n_samples,), int
            The index of the Gaussian with the largest posterior.
        """
        return posteriors(
            *self._points_and_model(X),
            lambda probabilities, log_densities: probabilities.argmax(axis=1),
        )

    def _points_and_model(self, X: ArrayLike) -> tuple[np.ndarray, Model]:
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

    def _initial_parameters(self, points: np.ndarray, variance_floor: float) -> Parameters:
        shape = (self.n_components, points.shape[1])
        initial = {}
        for name, expected_shape in (
            ("weights", shape[:1]),
            ("means", shape),
            ("precisions", shape),
        ):
            if (value := getattr(self, f"{name}_init")) is not None:
                initial[name] = np.asarray(value, np.float64)
                if initial[name].shape != expected_shape:
                    raise NearsightError(f"{name}_init must have the shape {expected_shape}.")
        if len(initial) < 3:
            rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
            weights, means, variances = kmeans_start(
                points, self.n_components, rng, initial.get("means")
            )
            initial = {
                "weights": weights,
                "means": means,
                "precisions": 1 / (variances + variance_floor),
            } | initial
        return initial["weights"], initial["means"], 1 / initial["precisions"]


def _reinitialise_empty(
    weights: np.ndarray, means: np.ndarray, variances: np.ndarray, n_points: int
) -> bool:
    """Replace each empty Gaussian in place, and return whether there was any.

    The Gaussian with the most scatter is split in two along its feature of largest variance.
    """
    empty = np.flatnonzero(weights * n_points < MIN_COUNT)
    for k in empty:
        donor = np.argmax(np.where(weights * n_points < 1, 0, weights * variances.max(axis=1)))
        feature = variances[donor].argmax()
        shift = 0.5 * np.sqrt(variances[donor, feature])
        weights[[k, donor]] = (weights[k] + weights[donor]) / 2
        means[k], variances[k] = means[donor], variances[donor]
        means[[k, donor], feature] += (shift, -shift)
    return len(empty) > 0
