"""The CPU back end: shards of points, one thread each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from nearsight._core.threads import spans, thread_count, thread_map
from nearsight.fisher._gradients import Regions, gradients, normalised
from nearsight.fisher._kernels import BLOCK, add_sums, posteriors_of
from nearsight.fisher._lanes import WIDTH
from nearsight.fisher._model import Model, Sums

ROWS_A_CALL = 4 * BLOCK
ROWS_A_SHARD = 1 << 16


def _padded(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % WIDTH)])


def shard_sums(points: np.ndarray, model: Model, cutoff: float = 0.0) -> Sums:
    """On one thread, and in constant memory."""
    means, n_features = _padded(model.means), len(model.centre)
    counts, moments, log_likelihood = np.zeros(len(means)), np.zeros((2, *means.shape)), 0.0
    buffer = np.zeros((min(len(points), ROWS_A_CALL), means.shape[1]), np.float32)
    for rows in spans(len(points), ROWS_A_CALL):
        centred = buffer[: rows.stop - rows.start]
        np.subtract(points[rows], model.centre, out=centred[:, :n_features])
        log_likelihood += add_sums(
            centred, means, model.precisions, model.constants, cutoff, counts, *moments
        )
    return Sums(counts, moments[..., :n_features], log_likelihood)


def added(parts: Iterable[Sums]) -> Sums:
    total = Sums(0.0, 0.0)
    for part in parts:
        total = Sums(*(a + b for a, b in zip(total, part, strict=True)))
    return total


def _shards(n_rows: int, total: int) -> list[slice]:
    """`total` rows are being shared among the threads."""
    return spans(n_rows, min(max(-(-total // thread_count()), BLOCK), ROWS_A_SHARD))


def posteriors(points: np.ndarray, model: Model, keep: Callable[..., np.ndarray]) -> np.ndarray:
    """What `keep(posteriors, log_densities)` takes from each block of points."""

    def weigh(rows: slice) -> np.ndarray:
        centred = np.ascontiguousarray(points[rows] - model.centre, np.float32)
        return keep(*posteriors_of(centred, model.means, model.precisions, model.constants))

    return np.concatenate(thread_map(weigh, spans(len(points), BLOCK) or [slice(0)]))


class Cpu:
    name = "cpu"

    def summing(self, points: np.ndarray) -> Callable[[Model], Sums]:
        shards = _shards(len(points), len(points))

        def sums(model: Model) -> Sums:
            return added(
                part
                for wave in spans(len(shards), 8 * thread_count())
                for part in thread_map(lambda rows: shard_sums(points[rows], model), shards[wave])
            )

        return sums

    def encode(
        self,
        pictures: Iterable[Sequence[np.ndarray]],
        model: Model,
        regions: Regions,
        cutoff: float,
    ) -> Iterator[np.ndarray]:
        return (_encode(groups, model, regions, cutoff) for groups in pictures)


def _encode(
    groups: Sequence[np.ndarray], model: Model, regions: Regions, cutoff: float
) -> np.ndarray:
    total = sum(map(len, groups))
    tasks = [
        (number, points[rows])
        for number, points in enumerate(groups)
        for rows in _shards(len(points), total) or [slice(0)]
    ]
    tasks.sort(key=lambda task: -len(task[1]))  # so that the threads end together

    def gradient(task: tuple[int, np.ndarray]) -> np.ndarray:
        return gradients(shard_sums(task[1], model, cutoff), model, np)

    def pool(region: Sequence[int]) -> np.ndarray:
        own = (part for (number, _), part in zip(tasks, parts, strict=True) if number in region)
        return normalised(reduce(np.add, own), np)

    parts = thread_map(gradient, tasks)
    return np.stack([pool(region) for region in regions])
