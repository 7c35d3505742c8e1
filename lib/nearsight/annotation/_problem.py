"""The training photos as the SVMs see them: in two halves, with their Gram matrices."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from nearsight._core.errors import NearsightError
from nearsight._core.progress import progress
from nearsight._core.threads import spans, thread_count, thread_map
from nearsight.annotation import _weights
from nearsight.annotation._kernels import BaseKernels, solve
from nearsight.metrics.annotation import scored_ap

CS = (1.0, 3.0, 10.0, 30.0, 100.0)
CONCEPTS_TO_CHOOSE_C = 24
WORK_BYTES = 1 << 31  # for the float64 kernels of the threads

T = TypeVar("T")


class Problem:
    """What SVMs on the same photos share: the Gram matrices, and each one's held-out scores."""

    def __init__(
        self,
        distances: Sequence[ArrayLike],
        Y: ArrayLike,
        random_state: int | np.random.RandomState | None,
        by_column: bool = True,
    ) -> None:
        truth, matrices = np.asarray(Y), [np.asarray(own) for own in distances]
        if truth.ndim != 2 or not truth.size or not np.isin(truth, (0, 1)).all():
            raise NearsightError("Y must be a (photos, concepts) array of 0 and 1.")
        if {own.shape for own in matrices} != {(len(truth), len(truth))}:
            raise NearsightError(
                f"Each kernel needs a {len(truth)} × {len(truth)} distance matrix."
            )
        if not all(np.isfinite(own).all() for own in matrices):
            raise NearsightError("Distances must not be NaN or infinite.")
        order = _weights.in_halves(truth > 0, check_random_state(random_state))
        self.truth, self.kernels = truth[order] > 0, BaseKernels(matrices, order, by_column)
        self.halved = _weights.can_be_halved(self.truth)

    @cached_property
    def singles(self) -> tuple[np.ndarray, np.ndarray]:
        with progress(len(self.kernels.grams), "Single kernels", "kernels") as bar:
            return _weights.single_kernel_scores(
                self.kernels, self.truth[:, self.halved], bar.update
            )

    def weights(self, used: Sequence[int], learn: bool) -> np.ndarray:
        weights = np.zeros((len(self.halved), len(self.kernels.grams)))
        weights[:, used] = 1 / len(used)
        if learn and len(used) > 1 and self.halved.any():
            scores, lengths = (own[..., used] for own in self.singles)
            learned = _weights.learn_weights(scores, lengths, self.truth[:, self.halved])
            weights[:, used] = learned[np.where(self.halved, self.halved.cumsum() - 1, -1)]
        return weights

    def held_out(self, gram: np.ndarray, concept: int, cs: Sequence[float]) -> np.ndarray:
        """(cs, T): each half's scores by an SVM of the other half."""
        scores = np.empty((len(cs), len(gram)))
        for train, held in _weights.halves(len(gram)):
            own = np.ascontiguousarray(gram[train, train])
            for row, c in zip(scores, cs, strict=True):
                duals, intercept = solve(own, self.truth[train, concept], c)
                row[held] = np.einsum("ij,j", gram[held, train], duals) + intercept
        return scores

    def best_c(self, weights: np.ndarray) -> float:
        """One C for all concepts, by held-out MAP: a rare concept could not choose its own."""

        def precisions(concept: int) -> np.ndarray:
            rows = self.held_out(self.kernels.combined(weights[concept]), concept, CS)
            pairs = [
                (self.truth[own, concept], rows[:, own])
                for own, _ in _weights.halves(rows.shape[1])
            ]
            return np.mean([[scored_ap(y, s) for s in own] for y, own in pairs], axis=0)

        commonest = np.argsort(-self.truth.sum(axis=0), kind="stable")
        concepts = commonest[self.halved[commonest]][:CONCEPTS_TO_CHOOSE_C]
        if not len(concepts):
            return _weights.SINGLE_C
        return CS[np.mean(self.each(precisions, concepts, "Choosing C"), axis=0).argmax()]

    def each(
        self, task: Callable[[int], T], concepts: Sequence[int] | np.ndarray, title: str
    ) -> list[T]:
        at_once = max(1, min(thread_count(), WORK_BYTES // (10 * len(self.truth) ** 2)))
        results = []
        with progress(len(concepts), title, "concepts") as bar:
            for span in spans(len(concepts), at_once * (4 if at_once == thread_count() else 1)):
                results += thread_map(task, list(concepts[span]))
                bar.update(span.stop - span.start)
        return results
