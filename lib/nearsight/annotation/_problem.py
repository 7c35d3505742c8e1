"""The training photos as the SVMs see them: in two halves, with their kernels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from nearsight._core.errors import NearsightError
from nearsight._core.progress import progress
from nearsight._core.threads import spans, thread_count, thread_map
from nearsight._storage.checkpoints import Checkpoints
from nearsight.annotation import _weights
from nearsight.annotation._gram import GramMatrices, solve
from nearsight.annotation._primal import LandmarkKernels
from nearsight.metrics.annotation import scored_ap

WORK_BYTES = 1 << 31  # for the float64 kernels of all threads

T = TypeVar("T")


def check_labels(Y: ArrayLike) -> np.ndarray:
    truth = np.asarray(Y)
    if truth.ndim != 2 or not truth.size or not np.isin(truth, (0, 1)).all():
        raise NearsightError("Y must be a (photos, concepts) array of 0 and 1.")
    return truth > 0


class Problem:
    """What SVMs on the same photos share: the Gram matrices, and each one's held-out scores."""

    def __init__(
        self,
        distances: Sequence[ArrayLike],
        Y: ArrayLike,
        random_state: int | np.random.RandomState | None,
        standardise: bool,
        checkpoints: Checkpoints,
    ) -> None:
        truth, matrices = check_labels(Y), [np.asarray(matrix) for matrix in distances]
        n, shapes = len(truth), {matrix.shape for matrix in matrices}
        if len(shapes) != 1 or not any(s == (n, *s[-1:]) and 0 < s[1] <= n for s in shapes):
            raise NearsightError(
                f"Each kernel needs a {n} × {n} distance matrix, or each the same fewer columns."
            )
        if not all(np.isfinite(matrix).all() for matrix in matrices):
            raise NearsightError("Distances must not be NaN or infinite.")
        order = _weights.stratified_order(truth, check_random_state(random_state))
        kind = GramMatrices if shapes == {(n, n)} else LandmarkKernels
        self.kernels: GramMatrices | LandmarkKernels = kind(matrices, order, standardise)
        self.truth, self._n_kernels = truth[order], len(matrices)
        self.in_both_halves = _weights.in_both_halves(self.truth)
        self._checkpoints = checkpoints

    def averaged_weights(self, n_kernels: int) -> np.ndarray:
        """(concepts, all kernels): equal weights for the first `n_kernels`."""
        weights = np.zeros((self.truth.shape[1], self._n_kernels))
        weights[:, :n_kernels] = 1 / n_kernels
        return weights

    def learned_weights(self, n_kernels: int, C: float, alpha: float, prior: float) -> np.ndarray:
        """(concepts, all kernels): each concept's own weights for the first `n_kernels`."""
        weights, learnable = self.averaged_weights(n_kernels), self.in_both_halves
        if n_kernels > 1 and learnable.any():
            truth = self.truth[:, learnable]
            singles = self._checkpoints.arrays(
                ["single-scores", "single-lengths"],
                partial(self._single_kernel_scores, truth, C),
            )
            scores, lengths = (array[..., range(n_kernels)] for array in singles)
            learned = _weights.learn_weights(scores, lengths, truth, alpha, prior)
            weights[:, :n_kernels] = learned[np.where(learnable, learnable.cumsum() - 1, -1)]
        return weights

    def best_C(self, weights: np.ndarray, Cs: Sequence[float], n_concepts: int) -> float | None:
        """One C for all concepts, by the held-out MAP of the most common. None if none can tell."""
        most_common = np.argsort(-self.truth.sum(axis=0), kind="stable")
        concepts = most_common[self.in_both_halves[most_common]][:n_concepts]
        if not len(concepts):
            return None
        precisions = [
            [scored_ap(self.truth[half, concept], row[half]) for row in scores]
            for concept, scores in zip(
                concepts, self.held_out_scores(weights, concepts, Cs), strict=True
            )
            for half, _ in _weights.halves(len(self.truth))
        ]
        return Cs[np.mean(precisions, axis=0).argmax()]

    def held_out_scores(
        self, weights: np.ndarray, concepts: np.ndarray, Cs: Sequence[float]
    ) -> Sequence[np.ndarray]:
        """For each of the concepts, (Cs, photos): each half's scores by an SVM of the other."""
        kernels, truth = self.kernels, self.truth
        if isinstance(kernels, LandmarkKernels):
            by_C = [kernels.held_out_scores(weights[concepts], truth[:, concepts], C) for C in Cs]
            return list(np.stack(by_C, axis=1))

        def scores_of(concept: int) -> np.ndarray:
            gram, scores = kernels.combined(weights[concept]), np.empty((len(Cs), len(truth)))
            for train, held_out in _weights.halves(len(gram)):
                train_gram = np.ascontiguousarray(gram[train, train])
                for row, C in zip(scores, Cs, strict=True):
                    duals, intercept = solve(train_gram, truth[train, concept], C)
                    row[held_out] = np.einsum("ij,j", gram[held_out, train], duals) + intercept
            return scores

        return self.map_concepts(scores_of, concepts, "Held-out scores")

    def svms(self, weights: np.ndarray, concepts: np.ndarray, C: float) -> list[np.ndarray]:
        """These concepts' coefficients (kernels, columns, concepts), and their intercepts."""
        kernels, truth = self.kernels, self.truth
        if isinstance(kernels, LandmarkKernels):
            return kernels.fit(weights[concepts], truth[:, concepts], C)
        learned = self.map_concepts(
            lambda c: solve(kernels.combined(weights[c]), truth[:, c], C), concepts, "SVMs"
        )
        duals, intercepts = map(np.array, zip(*learned, strict=True))
        return [kernels.primal(weights[concepts], duals), intercepts]

    def _single_kernel_scores(self, truth: np.ndarray, C: float) -> list[np.ndarray]:
        if isinstance(self.kernels, LandmarkKernels):
            return self.kernels.single_kernel_scores(truth, C)
        return _weights.single_kernel_scores(self.kernels, truth, C)

    def map_concepts(
        self, task: Callable[[int], T], concepts: Sequence[int] | np.ndarray, title: str
    ) -> list[T]:
        """`task` for each concept, on as many threads as their kernels leave memory for."""
        at_once = max(1, min(thread_count(), WORK_BYTES // (10 * len(self.truth) ** 2)))
        results = []
        with progress(len(concepts), title, "concepts") as bar:
            for span in spans(len(concepts), at_once * (4 if at_once == thread_count() else 1)):
                results += thread_map(task, list(concepts[span]))
                bar.update(span.stop - span.start)
        return results
