"""The CPU back end. Points are split into shards, and each shard is summed by one thread."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from nearsight._core.threads import spans, thread_count, thread_map, thread_stream
from nearsight.fisher._gradients import Regions, gradients, normalised
from nearsight.fisher._kernels import BLOCK, add_sums, posteriors_of
from nearsight.fisher._lanes import WIDTH
from nearsight.fisher._model import Model, Sums

ROWS_PER_CALL = 4 * BLOCK
ROWS_PER_SHARD = 1 << 16


def _padded(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % WIDTH)])


def shard_sums(points: np.ndarray, model: Model, cutoff: float = 0.0) -> Sums:
    """Compute the sums of a shard, on one thread and in constant memory."""
    means, n_features = _padded(model.means), len(model.centre)
    counts, moments, log_likelihood = np.zeros(len(means)), np.zeros((2, *means.shape)), 0.0
    buffer = np.zeros((min(len(points), ROWS_PER_CALL), means.shape[1]), np.float32)
    for rows in spans(len(points), ROWS_PER_CALL):
        centred = buffer[: rows.stop - rows.start]
        np.subtract(points[rows], model.centre, out=centred[:, :n_features])
        log_likelihood += add_sums(
            centred, means, model.precisions, model.constants, cutoff, counts, *moments
        )
    return Sums(counts, moments[..., :n_features], log_likelihood)


def total_sums(parts: Iterable[Sums]) -> Sums:
    total = Sums(0.0, 0.0)
    for part in parts:
        total = Sums(*(a + b for a, b in zip(total, part, strict=True)))
    return total


def _shards(n_rows: int, total: int) -> list[slice]:
    """Split `n_rows` rows into shards, sized so that `total` rows keep every thread busy."""
    return spans(n_rows, min(max(-(-total // thread_count()), BLOCK), ROWS_PER_SHARD))


def posteriors(points: np.ndarray, model: Model, select: Callable[..., np.ndarray]) -> np.ndarray:
    """Apply `select(posteriors, log_densities)` to each block of points, and join the results.

    Selecting block by block avoids storing all the posteriors when the caller does not need them.
    """

    def process_block(rows: slice) -> np.ndarray:
        centred = np.ascontiguousarray(points[rows] - model.centre, np.float32)
        return select(*posteriors_of(centred, model.means, model.precisions, model.constants))

    return np.concatenate(thread_map(process_block, spans(len(points), BLOCK) or [slice(0)]))


class Cpu:
    name = "cpu"

    def sum_function(self, points: np.ndarray) -> Callable[[Model], Sums]:
        shards = _shards(len(points), len(points))

        def sums(model: Model) -> Sums:
            return total_sums(
                part
                for batch in spans(len(shards), 8 * thread_count())
                for part in thread_map(lambda rows: shard_sums(points[rows], model), shards[batch])
            )

        return sums

    def encode(
        self,
        pictures: Iterable[Sequence[np.ndarray]],
        model: Model,
        regions: Regions,
        cutoff: float,
    ) -> Iterator[np.ndarray]:
        return thread_stream(
            lambda groups: _encode(groups, model, regions, cutoff),
            pictures,
            is_large=lambda groups: sum(map(len, groups)) > ROWS_PER_SHARD,
        )


def _encode(
    groups: Sequence[np.ndarray], model: Model, regions: Regions, cutoff: float
) -> np.ndarray:
    total = sum(map(len, groups))
    tasks = [
        (group_id, points[rows])
        for group_id, points in enumerate(groups)
        for rows in _shards(len(points), total) or [slice(0)]
    ]
    # Start the largest tasks first, so that the threads finish at about the same time.
    tasks.sort(key=lambda task: -len(task[1]))

    def gradient(task: tuple[int, np.ndarray]) -> np.ndarray:
        return gradients(shard_sums(task[1], model, cutoff), model, np)

    def pool(region: Sequence[int]) -> np.ndarray:
        region_gradients = (
            part
            for (group_id, _), part in zip(tasks, shard_gradients, strict=True)
            if group_id in region
        )
        return normalised(reduce(np.add, region_gradients), np)

    shard_gradients = thread_map(gradient, tasks)
    return np.stack([pool(region) for region in regions])
