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
POINTS_PER_SPAN = 1024  # One thread sums this many points in float32.
BATCH_BYTES = 1 << 29
MAX_MEMORY_FRACTION = 0.5  # Points stay on the GPU if they fit in this part of its free memory.
ROWS_PER_COPY = 8192

Piece = tuple[int, np.ndarray]  # The id of a group, and some of its points.


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def padded_shape(n_components: int, n_features: int) -> tuple[int, int]:
    return _round_up(n_components, 16), _round_up(n_features, 8)


def options(k: int, d: int) -> tuple[str, ...]:
    return f"-DK={k}", f"-DD={d}"


class Cuda:
    name = "cuda"

    def __init__(self, cupy: Any) -> None:
        self._xp = cupy
        self._free_bytes = (
            cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
        )

    def _capacity(self, model: Model) -> int:
        """Return the number of points in a batch."""
        k, d = padded_shape(*model.means.shape)
        return max(4, min(BATCH_BYTES, self._free_bytes // 8) // (4 * (k + 2 * d)))

    def sum_function(self, points: np.ndarray) -> Callable[[Model], Sums]:
        """Points stay on the GPU if they fit. Otherwise every iteration uploads them again."""
        xp, channels = self._xp, _channels(self._xp)
        resident_batches: dict[int, tuple[Array, Array, int]] = {}
        fits_on_gpu = (
            4 * len(points) * _round_up(points.shape[1], 8) < MAX_MEMORY_FRACTION * self._free_bytes
        )

        def sums(model: Model) -> Sums:
            kernels = _Kernels(xp, model)
            totals, log_likelihoods = kernels.zeros(1), []
            with _synchronised(xp, channels):
                for batch_id, rows in enumerate(spans(len(points), self._capacity(model))):
                    with (channel := channels[batch_id % 2]).stream:
                        batch = resident_batches.get(batch_id) or channel.upload(
                            [(0, points[rows])], model.centre
                        )
                        log_likelihoods.append(kernels.add(*batch, 0.0, totals))
                    if fits_on_gpu:
                        resident_batches[batch_id] = batch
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
        xp, channels = self._xp, _channels(self._xp)
        kernels, capacity = _Kernels(xp, model), self._capacity(model)
        gpu_model = Model(*map(xp.asarray, astuple(model)))
        pending_downloads: deque[Callable[[], np.ndarray]] = deque()
        with _synchronised(xp, channels):
            for batch_id, batch in enumerate(_batches(pictures, capacity, 4 * len(model.means))):
                groups = [group for picture in batch for group in picture]
                with (channel := channels[batch_id % 2]).stream:
                    totals = kernels.zeros(len(groups))
                    for pieces in _split_uploads(groups, capacity):
                        kernels.add(*channel.upload(pieces, model.centre), cutoff, totals)
                    group_gradients = gradients(kernels.trimmed(totals), gpu_model, xp)
                    group_gradients = group_gradients.reshape(
                        len(batch), -1, group_gradients.shape[-1]
                    )
                    pooled = [
                        reduce(xp.add, (group_gradients[:, group] for group in region))
                        for region in regions
                    ]
                    pending_downloads.append(
                        channel.download(normalised(xp.stack(pooled, axis=1), xp))
                    )
                if len(pending_downloads) == 2:
                    yield from pending_downloads.popleft()()
            while pending_downloads:
                yield from pending_downloads.popleft()()


def _batches(
    pictures: Iterable[Sequence[np.ndarray]], capacity: int, per_group: int
) -> Iterator[list[Sequence[np.ndarray]]]:
    """Collect pictures into batches. A group's sums take the memory of `per_group` points."""
    batch: list[Sequence[np.ndarray]] = []
    batch_size = 0
    for groups in pictures:
        size = sum(max(len(points), per_group) for points in groups)
        if batch and batch_size + size > capacity:
            yield batch
            batch, batch_size = [], 0
        batch.append(groups)
        batch_size += size
    if batch:
        yield batch


def _split_uploads(groups: Sequence[np.ndarray], capacity: int) -> Iterator[list[Piece]]:
    """Split a batch into uploads. Only a picture that exceeds the capacity needs several."""
    pieces: list[Piece] = []
    n_points = 0
    for group_id, points in enumerate(groups):
        for rows in spans(len(points), min(capacity, ROWS_PER_COPY)):
            if n_points + rows.stop - rows.start > capacity:
                yield pieces
                pieces, n_points = [], 0
            pieces.append((group_id, points[rows]))
            n_points += rows.stop - rows.start
    if pieces:
        yield pieces


@contextmanager
def _synchronised(xp: Any, channels: Sequence["_Channel"]) -> Iterator[None]:
    """Start the channels after earlier GPU work, and wait for them before memory is freed."""
    xp.cuda.get_current_stream().synchronize()
    try:
        yield
    finally:
        for channel in channels:
            channel.stream.synchronize()


@cache
def _streams(xp: Any, device: int) -> list[Any]:
    """The streams are reused, because CuPy keeps a separate memory pool for each stream."""
    return [xp.cuda.Stream(non_blocking=True) for _ in range(2)]


def _channels(xp: Any) -> list["_Channel"]:
    return [_Channel(xp, stream) for stream in _streams(xp, xp.cuda.runtime.getDevice())]


class _Channel:
    """A CUDA stream and its pinned memory. Call the methods while this stream is current."""

    def __init__(self, xp: Any, stream: Any) -> None:
        self._xp, self.stream = xp, stream
        self._in_flight: list[np.ndarray] = []

    def _pinned(self, shape: tuple[int, ...], dtype: type) -> np.ndarray:
        size = int(np.prod(shape))
        memory = self._xp.cuda.alloc_pinned_memory(4 * size)  # CuPy takes this from a pool.
        return np.frombuffer(memory, dtype, size).reshape(shape)

    def upload(self, pieces: Sequence[Piece], centre: np.ndarray) -> tuple[Array, Array, int]:
        """Copy points to the GPU.

        Return the points minus `centre` with shape (features, points), the table of their spans,
        and the number of points.
        """
        xp, ends = self._xp, np.cumsum([len(points) for _, points in pieces]).tolist()
        copies, span_table = [], []
        for (group, points), end in zip(pieces, ends, strict=True):
            offset = end - len(points)
            copies += [
                (offset + rows.start, points[rows]) for rows in spans(len(points), ROWS_PER_COPY)
            ]
            span_table += [
                (offset + rows.start, offset + rows.stop, group)
                for rows in spans(len(points), POINTS_PER_SPAN)
            ]
        rows, pinned_spans = (
            self._pinned((ends[-1], len(centre)), np.float32),
            self._pinned((len(span_table), 3), np.int32),
        )
        pinned_spans[:] = span_table
        thread_map(lambda c: np.subtract(c[1], centre, out=rows[c[0] : c[0] + len(c[1])]), copies)

        # The previous batch must finish copying before its pinned memory is released for reuse.
        self.stream.synchronize()
        self._in_flight = [rows, pinned_spans]
        by_row, spans_on_gpu = (xp.empty(host.shape, host.dtype) for host in self._in_flight)
        by_row.set(rows, stream=self.stream)
        spans_on_gpu.set(pinned_spans, stream=self.stream)
        by_feature = xp.zeros((_round_up(len(centre), 8), _round_up(len(rows), 4)), xp.float32)
        by_feature[: len(centre), : len(rows)] = by_row.T
        return by_feature, spans_on_gpu, len(rows)

    def download(self, vectors: Array) -> Callable[[], np.ndarray]:
        """Start copying to the host, and return a function that waits for the result."""
        pinned = self._pinned(vectors.shape, np.float32)
        vectors.get(stream=self.stream, out=pinned, blocking=False)

        def finish() -> np.ndarray:
            self.stream.synchronize()
            return pinned

        return finish


class _Kernels:
    """A model in GPU memory, with the kernels that are compiled for its shape."""

    def __init__(self, xp: Any, model: Model) -> None:
        self._xp, self._shape = xp, model.means.shape
        self._k, self._d = k, d = padded_shape(*self._shape)
        padding = [(0, d - self._shape[1]), (0, k - self._shape[0])]
        self._means, self._precisions = (
            xp.asarray(np.ascontiguousarray(np.pad(array.T, padding)))
            for array in (model.means, model.precisions)
        )
        self._constants = xp.asarray(np.pad(model.constants, padding[1], constant_values=-3e38))
        self._module = compiled(xp, SOURCE, *options(k, d))

    def zeros(self, n_groups: int) -> Sums:
        shapes = (n_groups, self._k), (n_groups, 2, self._d, self._k)
        return Sums(*(self._xp.zeros(shape, self._xp.float64) for shape in shapes))

    def trimmed(self, totals: Sums) -> Sums:
        k, d = self._shape
        return Sums(totals.counts[:, :k], totals.moments[:, :, :d, :k].swapaxes(2, 3))

    def add(
        self, points: Array, span_table: Array, n_points: int, cutoff: float, totals: Sums
    ) -> Array:
        """Add the sums of an uploaded batch, and return its log-likelihood."""
        xp, stride = self._xp, np.int32(points.shape[1])
        log_joint = xp.empty((int(stride), self._k), xp.float32)
        maxima, scales = (xp.empty(int(stride), xp.float32) for _ in range(2))
        model = self._means, self._precisions, self._constants
        launch(
            self._module,
            "log_sum_exp",
            int(stride) // 4,
            points,
            *model,
            stride,
            log_joint,
            maxima,
            scales,
        )
        launch(
            self._module,
            "accumulate",
            len(span_table) * (self._k // 4) * (self._d // 8),
            *(
                points,
                self._means,
                stride,
                log_joint,
                maxima,
                scales,
                span_table,
                np.int32(len(span_table)),
            ),
            *(np.float32(cutoff), totals.counts, totals.moments),
        )
        return (maxima[:n_points] - xp.log(scales[:n_points])).sum(dtype=xp.float64)
