"""An SVM for each concept, on its own weighted sum of the base kernels."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from nearsight._core.errors import NearsightError, choose
from nearsight.annotation._kernels import solve
from nearsight.annotation._problem import Problem
from nearsight.annotation._thresholds import RULES

CERTAIN = 30.0  # the score of a concept that every training photo has
FITTED = ("means_", "coef_", "intercept_", "weights_", "thresholds_", "C_")


class KernelWeightedSVM(BaseEstimator):
    """Concepts from distances: `fit` takes (kernels, T, T), and the others (kernels, n, T).

    With `weighted=False` the kernels are averaged. `C=None` is chosen on the training photos.
    `threshold` is `f`, for the best F-measure, or `frequency`, to label as many as in training.
    `weights_` is (concepts, kernels). A photo's scores do not depend on the others in a call.
    """

    def __init__(
        self,
        *,
        weighted: bool = True,
        C: float | None = None,
        threshold: str = "f",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.weighted = weighted
        self.C = C
        self.threshold = threshold
        self.random_state = random_state

    def fit(self, X: Sequence[ArrayLike], Y: ArrayLike) -> Self:
        choose(RULES, self.threshold, "threshold")
        return self._fit(Problem(X, Y, self.random_state), range(len(X)))

    def _fit(self, problem: Problem, used: Sequence[int]) -> Self:
        """On the kernels numbered `used`. The others get no weight."""
        self.weights_ = problem.weights(used, self.weighted)
        self.C_ = problem.best_c(self.weights_) if self.C is None else self.C

        def learn(concept: int) -> tuple[np.ndarray, float, list[float]]:
            truth, thresholds = problem.truth[:, concept], [0.0] * len(RULES)
            if truth.all() or not truth.any():
                return np.zeros(len(truth)), CERTAIN if truth.any() else -CERTAIN, thresholds
            gram = problem.kernels.combined(self.weights_[concept])
            if problem.halved[concept]:
                (scores,) = problem.held_out(gram, concept, [self.C_])
                thresholds = [rule(truth, scores) for rule in RULES.values()]
            return *solve(gram, truth, self.C_), thresholds

        learned = problem.each(learn, range(len(self.weights_)), "SVMs")
        duals, self.intercept_, self.thresholds_ = map(np.array, zip(*learned, strict=True))
        self.means_, self.coef_ = (
            problem.kernels.means,
            problem.kernels.primal(self.weights_, duals),
        )
        return self

    def decision_function(self, X: Sequence[ArrayLike]) -> np.ndarray:
        """(n, concepts)."""
        check_is_fitted(self)
        matrices = [np.asarray(own) for own in X]
        n_kernels, n_training = self.means_.shape
        if len(X) != n_kernels or {own.shape for own in matrices} != {
            (len(matrices[0]), n_training)
        }:
            raise NearsightError(f"X must have the shape ({n_kernels}, photos, {n_training}).")
        if not all(np.isfinite(own).all() for own in matrices):
            raise NearsightError("Distances must not be NaN or infinite.")
        scores = np.tile(self.intercept_, (len(matrices[0]), 1))
        for k in np.flatnonzero(self.weights_.any(axis=0)):
            # Row by row, so that rounding does not depend on the batch.
            for row, own in zip(scores, matrices[k], strict=True):
                row += np.einsum("t,tc", own - self.means_[k], self.coef_[k])
        return scores

    def predict_proba(self, X: Sequence[ArrayLike]) -> np.ndarray:
        """Equation 4: the sigmoid of the score. It ranks well, but is not calibrated."""
        return np.asarray(expit(self.decision_function(X)))

    def predict(self, X: Sequence[ArrayLike]) -> np.ndarray:
        """(n, concepts) booleans."""
        return self._labels(self.decision_function(X), self.threshold)

    def _labels(self, scores: np.ndarray, rule: str) -> np.ndarray:
        choose(RULES, rule, "threshold")
        return np.asarray(scores >= self.thresholds_[:, list(RULES).index(rule)])
