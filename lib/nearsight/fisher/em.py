"""The M-step of expectation maximisation (EM), and a single EM iteration for benchmarks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearsight.fisher._devices import backend
from nearsight.fisher._model import Model, Sums
from nearsight.fisher._start import Parameters


def maximise(sums: Sums, model: Model, variance_floor: float) -> Parameters:
    """Return the new weights, means and variances (the M-step).

    The moments are taken about the old means. Only the small shift of each mean is subtracted from
    them, so little precision is lost.
    """
    mean_shift, second_moments = sums.moments / sums.counts.clip(1e-30)[:, None]
    variances = (second_moments - mean_shift**2).clip(0) + variance_floor
    return sums.counts / sums.counts.sum(), mean_shift + model.means + model.centre, variances


def em_iteration(points: np.ndarray, gmm: Any, device: str) -> Callable[[], Parameters]:
    """Return a function that runs one iteration of `GaussianMixture.fit` for new parameters."""
    compute_sums = backend(device).sum_function(points)

    def step() -> Parameters:
        model = Model.of(gmm.weights_, gmm.means_, gmm.covariances_)
        return maximise(compute_sums(model), model, gmm.reg_covar)

    return step
