"""The SVMs that the chapter compares, and what they say of the test photos. All cached."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from nearsight._storage.cache import Cache, source_digest
from nearsight._storage.fingerprint import digest
from nearsight.annotation import KernelWeightedSVM
from nearsight.annotation._problem import Problem
from nearsight.annotation._thresholds import RULES
from nearsight.annotation._visual import KERNELS
from nearsight.study.chapters.kernel_svm.measuring import Measured

NAMES = [*KERNELS, "tags"]
VISUAL, ALL, WHOLE = range(8), range(9), (0, 4)
TEXT = "text"
TABLE_1 = {
    "visual + text, weighted": (ALL, True),
    "visual + text, averaged": (ALL, False),
    "visual, weighted": (VISUAL, True),
    "visual, averaged": (VISUAL, False),
    TEXT: ((8,), False),
}
BYTES, FLOATS, LINEAR = "distances of bytes", "distances of float32", "linear Fisher kernel"


@dataclass(frozen=True)
class Run:
    """Each array is (test photos, concepts), but `weights`, which is (kernels, concepts)."""

    scores: np.ndarray
    labels: dict[str, np.ndarray]
    weights: np.ndarray
    C: float


def evaluate(data: Measured, seed: int) -> dict[str, Run]:
    n = len(data.train)
    sources: dict[str, Callable[[], Sequence[np.ndarray]]] = {
        BYTES: lambda: data.distances,
        FLOATS: lambda: data.exact,
        LINEAR: lambda: [_coordinates(gram, n) for gram in data.linear],
    }

    @cache
    def posed(source: str) -> tuple[Problem, list[np.ndarray]]:
        arrays = sources[source]()
        problem = Problem([own[:n] for own in arrays], data.truth[:n], seed, source != LINEAR)
        return problem, [own[n:] for own in arrays]

    def run(source: str, used: Sequence[int], weighted: bool) -> Run:
        def compute() -> np.ndarray:
            problem, test = posed(source)
            svm = KernelWeightedSVM(weighted=weighted)._fit(problem, used)
            c = np.full(len(data.concepts), svm.C_)
            return np.vstack([c, svm.thresholds_.T, svm.decision_function(test), svm.weights_.T])

        code = source_digest("annotation", "study/annotation/runs.py")
        key = digest(data.key, code, seed, source, list(used), weighted)
        rows = Cache("experiments").array(key, compute)
        (c,), thresholds, scores, weights = np.split(
            rows, np.cumsum([1, len(RULES), len(data.test)])
        )
        labels = {rule: scores >= own for rule, own in zip(RULES, thresholds, strict=True)}
        return Run(scores, labels, weights, float(c[0]))

    runs = {name: run(BYTES, *setting) for name, setting in TABLE_1.items()}
    runs |= {name: run(BYTES, [k], False) for k, name in enumerate(NAMES)}
    runs[BYTES] = run(BYTES, WHOLE, False)
    runs |= {source: run(source, (0, 1), False) for source in (FLOATS, LINEAR)}
    return runs


def _coordinates(gram: np.ndarray, n: int) -> np.ndarray:
    """Rows whose dot products are this kernel, so that it can take the distances' place."""
    values, vectors = np.linalg.eigh(gram[:n].astype(float))
    return gram @ (vectors / np.sqrt(np.where(values > 1e-6 * values[-1], values, np.inf)))
