"""The CUDA back end, on CuPy. `_kernels.cu` has the kernels and their layouts.

Batches alternate between two streams, each with its own pinned memory, so one batch is copied while
the other is computed. Only two are on the GPU at once, whatever the size of the data.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from functools import cache, reduce
from pathlib import Path
from typing import Any

import numpy as np

from nearsight._core.devices import compiled, launch
from nearsight._core.threads import spans, thread_map
from nearsight.fisher._gradients import Regions, gradients, normalised
from nearsight.fisher._model import Array, Model, Sums

SOURCE = Path(__file__).with_name("_kernels.cu")
SPAN = 1024  # points that one thread sums in float32
BATCH_BYTES = 1 << 29
SHARE_FOR_POINTS = 0.5  # of free memory
ROWS_A_COPY = 8192

Piece = tuple[int, np.ndarray]  # a group's number, and some of its points


def _up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def padded_shape(n_components: int, n_features: int) -> tuple[int, int]:
    return _up(n_components, 16), _up(n_features, 8)


def options(k: int, d: int) -> tuple[str, ...]:
    return f"-DK={k}", f"-DD={d}"


class Cuda:
    name = "cuda"

    def __init__(self, cupy: Any) -> None:
        self._xp = cupy
        self._free = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()

    def _capacity(self, model: Model) -> int:
        """Points in a batch."""
        k, d = padded_shape(*model.means.shape)
        return max(4, min(BATCH_BYTES, self._free // 8) // (4 * (k + 2 * d)))

    def summing(self, points: np.ndarray) -> Callable[[Model], Sums]:
        """Points stay on the GPU if they fit. Else each iteration streams them."""
        xp, lanes = self._xp, _lanes(self._xp)
        kept: dict[int, tuple[Array, Array, int]] = {}
        fits = 4 * len(points) * _up(points.shape[1], 8) < SHARE_FOR_POINTS * self._free

        def sums(model: Model) -> Sums:
            kernels = _Kernels(xp, model)
            totals, log_likelihoods = kernels.zeros(1), []
            with _ordered(xp, lanes):
                for number, rows in enumerate(spans(len(points), self._capacity(model))):
                    with (lane := lanes[number % 2]).stream:
                        batch = kept.get(number) or lane.upload([(0, points[rows])], model.centre)
                        log_likelihoods.append(kernels.add(*batch, 0.0, totals))
                    if fits:
                        kept[number] = batch
            counts, moments = (xp.asnumpy(part[0]) for part in kernels.trimmed(totals)[:2])
            return Sums(counts, moments, float(xp.stack(log_likelihoods).sum()))

        return sums

    def encode(
        self,
        pictures: Iterable[Sequence[np.ndarray]],
        model: Model,
        regions: Regions,
        cutoff: float,
    ) -> Iterator[np.ndarray]:
        xp, lanes = self._xp, _lanes(self._xp)
        kernels, capacity = _Kernels(xp, model), self._capacity(model)
        on_gpu = Model(*map(xp.asarray, astuple(model)))
        running: deque[Callable[[], np.ndarray]] = deque()
        with _ordered(xp, lanes):
            for number, batch in enumerate(_batches(pictures, capacity, 4 * len(model.means))):
                groups = [group for picture in batch for group in picture]
                with (lane := lanes[number % 2]).stream:
                    totals = kernels.zeros(len(groups))
                    for pieces in _loads(groups, capacity):
                        kernels.add(*lane.upload(pieces, model.centre), cutoff, totals)
                    parts = gradients(kernels.trimmed(totals), on_gpu, xp)
                    parts = parts.reshape(len(batch), -1, parts.shape[-1])
                    pooled = [reduce(xp.add, (parts[:, group] for group in own)) for own in regions]
                    running.append(lane.download(normalised(xp.stack(pooled, axis=1), xp)))
                if len(running) == 2:
                    yield from running.popleft()()
            while running:
                yield from running.popleft()()


def _batches(
    pictures: Iterable[Sequence[np.ndarray]], capacity: int, per_group: int
) -> Iterator[list[Sequence[np.ndarray]]]:
    """A group's sums take as much room as `per_group` points."""
    batch: list[Sequence[np.ndarray]] = []
    taken = 0
    for groups in pictures:
        size = sum(max(len(points), per_group) for points in groups)
        if batch and taken + size > capacity:
            yield batch
            batch, taken = [], 0
        batch.append(groups)
        taken += size
    if batch:
        yield batch


def _loads(groups: Sequence[np.ndarray], capacity: int) -> Iterator[list[Piece]]:
    """More than one only for a picture that is larger than a batch."""
    load: list[Piece] = []
    taken = 0
    for number, points in enumerate(groups):
        for rows in spans(len(points), min(capacity, ROWS_A_COPY)):
            if taken + rows.stop - rows.start > capacity:
                yield load
                load, taken = [], 0
            load.append((number, points[rows]))
            taken += rows.stop - rows.start
    if load:
        yield load


@contextmanager
def _ordered(xp: Any, lanes: Sequence["_Lane"]) -> Iterator[None]:
    """The lanes start after earlier work, and end before their memory can be freed."""
    xp.cuda.get_current_stream().synchronize()
    try:
        yield
    finally:
        for lane in lanes:
            lane.stream.synchronize()


@cache
def _streams(xp: Any, device: int) -> list[Any]:
    """Always the same, since CuPy keeps a pool of memory for each stream."""
    return [xp.cuda.Stream(non_blocking=True) for _ in range(2)]


def _lanes(xp: Any) -> list["_Lane"]:
    return [_Lane(xp, stream) for stream in _streams(xp, xp.cuda.runtime.getDevice())]


class _Lane:
    """A stream and its pinned memory. The methods run with the stream current."""

    def __init__(self, xp: Any, stream: Any) -> None:
        self._xp, self.stream = xp, stream
        self._in_flight: list[np.ndarray] = []

    def _pinned(self, shape: tuple[int, ...], kind: type) -> np.ndarray:
        size = int(np.prod(shape))
        memory = self._xp.cuda.alloc_pinned_memory(4 * size)  # from CuPy's pool
        return np.frombuffer(memory, kind, size).reshape(shape)

    def upload(self, pieces: Sequence[Piece], centre: np.ndarray) -> tuple[Array, Array, int]:
        """The points less `centre`, feature by feature; their spans; and their number."""
        xp, ends = self._xp, np.cumsum([len(points) for _, points in pieces]).tolist()
        copies, table = [], []
        for (group, points), end in zip(pieces, ends, strict=True):
            at = end - len(points)
            copies += [(at + rows.start, points[rows]) for rows in spans(len(points), ROWS_A_COPY)]
            table += [(at + rows.start, at + rows.stop, group) for rows in spans(len(points), SPAN)]
        rows, places = (
            self._pinned((ends[-1], len(centre)), np.float32),
            self._pinned((len(table), 3), np.int32),
        )
        places[:] = table
        thread_map(lambda c: np.subtract(c[1], centre, out=rows[c[0] : c[0] + len(c[1])]), copies)

        self.stream.synchronize()  # only now may the last batch's pinned memory be reused
        self._in_flight = [rows, places]
        by_row, spans_on_gpu = (xp.empty(own.shape, own.dtype) for own in self._in_flight)
        by_row.set(rows, stream=self.stream)
        spans_on_gpu.set(places, stream=self.stream)
        by_feature = xp.zeros((_up(len(centre), 8), _up(len(rows), 4)), xp.float32)
        by_feature[: len(centre), : len(rows)] = by_row.T
        return by_feature, spans_on_gpu, len(rows)

    def download(self, vectors: Array) -> Callable[[], np.ndarray]:
        """Starts a copy, and returns a function that waits for it."""
        pinned = self._pinned(vectors.shape, np.float32)
        vectors.get(stream=self.stream, out=pinned, blocking=False)

        def finish() -> np.ndarray:
            self.stream.synchronize()
            return pinned

        return finish


class _Kernels:
    """A model on the GPU."""

    def __init__(self, xp: Any, model: Model) -> None:
        self._xp, self._shape = xp, model.means.shape
        self._k, self._d = k, d = padded_shape(*self._shape)
        margins = [(0, d - self._shape[1]), (0, k - self._shape[0])]
        self._means, self._precisions = (
            xp.asarray(np.ascontiguousarray(np.pad(own.T, margins)))
            for own in (model.means, model.precisions)
        )
        self._constants = xp.asarray(np.pad(model.constants, margins[1], constant_values=-3e38))
        self._module = compiled(xp, SOURCE, *options(k, d))

    def zeros(self, n_groups: int) -> Sums:
        shapes = (n_groups, self._k), (n_groups, 2, self._d, self._k)
        return Sums(*(self._xp.zeros(shape, self._xp.float64) for shape in shapes))

    def trimmed(self, totals: Sums) -> Sums:
        k, d = self._shape
        return Sums(totals.counts[:, :k], totals.moments[:, :, :d, :k].swapaxes(2, 3))

    def add(self, points: Array, table: Array, n_points: int, cutoff: float, to: Sums) -> Array:
        """Add the sums of an uploaded batch, and return its log-likelihood."""
        xp, stride = self._xp, np.int32(points.shape[1])
        joint = xp.empty((int(stride), self._k), xp.float32)
        peaks, scales = (xp.empty(int(stride), xp.float32) for _ in range(2))
        model = self._means, self._precisions, self._constants
        launch(
            self._module, "weigh", int(stride) // 4, points, *model, stride, joint, peaks, scales
        )
        launch(
            self._module,
            "accumulate",
            len(table) * (self._k // 4) * (self._d // 8),
            *(points, self._means, stride, joint, peaks, scales, table, np.int32(len(table))),
            *(np.float32(cutoff), to.counts, to.moments),
        )
        return (peaks[:n_points] - xp.log(scales[:n_points])).sum(dtype=xp.float64)
