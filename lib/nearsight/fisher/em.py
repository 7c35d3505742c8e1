"""The M-step of expectation maximisation, and a single iteration for those who time it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearsight.fisher._devices import backend
from nearsight.fisher._model import Model, Sums
from nearsight.fisher._start import Parameters


def maximise(sums: Sums, model: Model, floor: float) -> Parameters:
    """The M-step. The moments are about the old means, so only a mean's step is subtracted."""
    step, spread = sums.moments / sums.counts.clip(1e-30)[:, None]
    variances = (spread - step**2).clip(0) + floor
    return sums.counts / sums.counts.sum(), step + model.means + model.centre, variances


def em_iteration(points: np.ndarray, gmm: Any, device: str) -> Callable[[], Parameters]:
    """One turn of the loop in `GaussianMixture.fit`. It returns the new parameters."""
    summed = backend(device).summing(points)

    def step() -> Parameters:
        model = Model.of(gmm.weights_, gmm.means_, gmm.covariances_)
        return maximise(summed(model), model, gmm.reg_covar)

    return step
