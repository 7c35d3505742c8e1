"""An SVM for each concept, on its own weighted sum of the base kernels."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from nearsight._core.checks import check_count, check_positive, renamed
from nearsight._core.errors import NearsightError
from nearsight._storage.checkpoints import Checkpoints
from nearsight.annotation._problem import Problem
from nearsight.annotation._thresholds import RULES, rule_column, thresholds

CERTAIN = 30.0  # the score of a concept that every training photo has
FITTED = ("means_", "coef_", "intercept_", "weights_", "thresholds_", "C_")


class KernelWeightedSVM(BaseEstimator):
    """Learn concepts from several kinds of distances, which each concept weights for itself.

    A photo is described by its distances to the training photos. For concept c, the kernel is
    K(X, Y) = Σₖ αₖ Σₜ Kₖ(X, Iₜ) Kₖ(Y, Iₜ), where Kₖ is distance k and Iₜ is training photo t. The
    weights α, the value of C and the thresholds all come from two-fold held-out scores. The scores
    of a photo do not depend on the other photos in a call.

    Parameters
    ----------
    weighted : bool, default=True
        Whether to learn the weights. False averages the kernels.
    C : float or None, default=None
        The SVM's penalty. None chooses one of `Cs` for all concepts.
    threshold : str, default="f"
        The old name of `threshold_rule`.
    random_state : int, RandomState or None, default=None
        The seed for splitting the training photos into halves.
    threshold_rule : {"f", "frequency"} or None, default=None
        How `predict` turns scores into labels: at the best F-measure, or so that a concept is given
        as often as in training. None means "f". It can be changed after `fit`.
    Cs : sequence of float, default=(1.0, 3.0, 10.0, 30.0, 100.0)
        The values of C to try.
    n_concepts_for_C : int, default=24
        C is chosen by the held-out MAP of this many of the most common concepts.
    single_kernel_C : float, default=10.0
        The C of the single-kernel SVMs whose scores give the weights.
    stacking_alpha : float, default=0.3
        The regularisation of the regression that stacks those scores.
    prior_positives : float, default=50.0
        A concept with p positives keeps p / (p + `prior_positives`) of its own weights. The rest is
        the mean over concepts.
    significance : float, default=0.001
        The rule "f" applies only where it beats chance with a smaller p-value. Other concepts go
        by "frequency".
    standardise : bool, default=True
        Whether each column of distances gets unit variance. False gives each kernel one scale.

    Attributes
    ----------
    weights_ : ndarray of shape (n_concepts, n_kernels)
        The weights α. Each row sums to 1.
    C_ : float
        The C that was used.
    thresholds_ : ndarray of shape (n_concepts, 2)
        The threshold on the score, by "f" and by "frequency".
    coef_ : ndarray of shape (n_kernels, n_train, n_concepts)
        The SVMs, as linear functions of the distances minus `means_`.
    means_ : ndarray of shape (n_kernels, n_train)
        The mean distance to each training photo.
    intercept_ : ndarray of shape (n_concepts,)
        The constant of each SVM.

    References
    ----------
    Daróczy, Pethes and Benczúr 2011, *SZTAKI @ ImageCLEF 2011*, equations 1 and 4.

    Examples
    --------
    >>> import numpy as np
    >>> useful, noise = np.random.default_rng(0).normal(size=(2, 100))
    >>> X = [abs(values[:, None] - values) for values in (useful, noise)]
    >>> svm = KernelWeightedSVM(random_state=0).fit(X, useful[:, None] > 0)
    >>> bool(svm.weights_[0, 0] > 0.8)
    True
    """

    threshold_rule: str | None = None  # which the pickles of earlier releases lack

    def __init__(
        self,
        *,
        weighted: bool = True,
        C: float | None = None,
        threshold: str = "f",
        random_state: int | np.random.RandomState | None = None,
        threshold_rule: str | None = None,
        Cs: Sequence[float] = (1.0, 3.0, 10.0, 30.0, 100.0),
        n_concepts_for_C: int = 24,
        single_kernel_C: float = 10.0,
        stacking_alpha: float = 0.3,
        prior_positives: float = 50.0,
        significance: float = 1e-3,
        standardise: bool = True,
    ) -> None:
        self.weighted = weighted
        self.C = C
        self.threshold = threshold
        self.random_state = random_state
        self.threshold_rule = threshold_rule
        self.Cs = Cs
        self.n_concepts_for_C = n_concepts_for_C
        self.single_kernel_C = single_kernel_C
        self.stacking_alpha = stacking_alpha
        self.prior_positives = prior_positives
        self.significance = significance
        self.standardise = standardise

    def fit(self, X: Sequence[ArrayLike], Y: ArrayLike) -> Self:
        """Learn the weights, the SVMs and the thresholds.

        Parameters
        ----------
        X : sequence of n_kernels array-like of shape (n_train, n_train)
            The distances among the training photos. With fewer columns, they are the distances to
            some landmarks. Memory is then linear in the photos, and the loss is the squared hinge.
        Y : array-like of shape (n_train, n_concepts)
            1 where a photo has a concept, else 0.

        Returns
        -------
        self
        """
        return self._fit(self._problem(X, Y, Checkpoints()), len(X))

    def decision_function(self, X: Sequence[ArrayLike]) -> np.ndarray:
        """Give the output of each concept's SVM.

        Parameters
        ----------
        X : sequence of n_kernels array-like of shape (n, n_train)
            The distances from new photos to the training photos.

        Returns
        -------
        ndarray of shape (n, n_concepts)
        """
        check_is_fitted(self)
        matrices = [np.asarray(matrix) for matrix in X]
        n_kernels, n_train = self.means_.shape
        shapes = {matrix.shape for matrix in matrices}
        if len(matrices) != n_kernels or len(shapes) > 1 or shapes.pop()[1:] != (n_train,):
            raise NearsightError(f"X must have the shape ({n_kernels}, photos, {n_train}).")
        if not all(np.isfinite(matrix).all() for matrix in matrices):
            raise NearsightError("Distances must not be NaN or infinite.")
        scores = np.tile(self.intercept_, (len(matrices[0]), 1))
        for k in np.flatnonzero(self.weights_.any(axis=0)):
            # Row by row, so that rounding does not depend on the batch.
            for row, distances in zip(scores, matrices[k], strict=True):
                row += np.einsum("t,tc", distances - self.means_[k], self.coef_[k])
        return scores

    def predict_proba(self, X: Sequence[ArrayLike]) -> np.ndarray:
        """Give the sigmoid of each output (equation 4). It ranks well, but is not calibrated.

        Parameters
        ----------
        X : sequence of n_kernels array-like of shape (n, n_train)
            The distances from new photos to the training photos.

        Returns
        -------
        ndarray of shape (n, n_concepts)
        """
        return np.asarray(expit(self.decision_function(X)))

    def predict(self, X: Sequence[ArrayLike]) -> np.ndarray:
        """Give each photo its concepts.

        Parameters
        ----------
        X : sequence of n_kernels array-like of shape (n, n_train)
            The distances from new photos to the training photos.

        Returns
        -------
        ndarray of shape (n, n_concepts), bool
        """
        return np.asarray(self.decision_function(X) >= self.thresholds_[:, self._rule_column()])

    def _rule_column(self) -> int:
        rule = renamed("threshold_rule", self.threshold_rule, "threshold", self.threshold, "f")
        return rule_column(rule)

    def _problem(self, X: Sequence[ArrayLike], Y: ArrayLike, checkpoints: Checkpoints) -> Problem:
        self._rule_column()
        check_count(self.n_concepts_for_C, "n_concepts_for_C")
        check_count(len(self.Cs), "The number of Cs")
        for C in (self.single_kernel_C, *(self.Cs if self.C is None else [self.C])):
            check_positive(1 if C == np.inf else C, "C")  # infinity is a hard margin
        for name in ("stacking_alpha", "prior_positives", "significance"):
            check_positive(getattr(self, name), name, or_zero=True)
        return Problem(X, Y, self.random_state, self.standardise, checkpoints)

    def _fit(self, problem: Problem, n_kernels: int) -> Self:
        """Fit to the first `n_kernels` of the problem. The others get no weight."""
        self.weights_ = problem.averaged_weights(n_kernels)
        if self.weighted:
            self.weights_ = problem.learned_weights(
                n_kernels, self.single_kernel_C, self.stacking_alpha, self.prior_positives
            )
        self.C_ = (
            self.C
            or problem.best_C(self.weights_, self.Cs, self.n_concepts_for_C)
            or self.single_kernel_C
        )
        truth, self.means_ = problem.truth, problem.kernels.means
        self.coef_ = np.zeros((*self.means_.shape, truth.shape[1]))
        self.intercept_ = np.where(truth.any(axis=0), CERTAIN, -CERTAIN)
        self.thresholds_ = np.zeros((truth.shape[1], len(RULES)))
        if len(varied := np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0))):
            svms = problem.svms(self.weights_, varied, self.C_)
            self.coef_[..., varied], self.intercept_[varied] = svms
        testable = np.flatnonzero(problem.in_both_halves)
        held_out = problem.held_out_scores(self.weights_, testable, [self.C_])
        for concept, (scores,) in zip(testable, held_out, strict=True):
            self.thresholds_[concept] = thresholds(truth[:, concept], scores, self.significance)
        return self

    def _restore(self, arrays: Sequence[np.ndarray]) -> Self:
        """Take the values of `FITTED` from an earlier fit."""
        for name, array in zip(FITTED, arrays, strict=True):
            setattr(self, name, array.item() if name == "C_" else np.array(array))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.target_tags.required = True
        return tags
