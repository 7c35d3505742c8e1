"""Manhattan (L1) distances between long vectors (Daróczy et al., equation 2).

The columns are split into strips, so that the data fit in the CPU caches. The strips of a block of
rows of X stay in the L2 cache. The strips of Y are compared with them four rows at a time, from the
L1 cache.
"""

from itertools import combinations_with_replacement, product
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from nearsight._core.compiling import cpu_kernel
from nearsight._core.devices import compiled, find_cupy, launch
from nearsight._core.errors import NearsightError
from nearsight._core.threads import spans, thread_map
from nearsight._parallel.cluster import current_workers, shard_map
from nearsight._parallel.tasks import Held
from nearsight.fisher._tile import COLUMNS, ROWS, STEP_BYTES, tile_sums

SOURCE = Path(__file__).with_name("_manhattan.cu")
STRIP_BYTES = 4096
BLOCK = 48  # In rows. A task compares one block of X with several blocks of Y.
BLOCKS_PER_TASK = 4
GPU_BLOCK, GPU_STRIP = 4096, 2048  # In rows, and in columns.
GPU_BYTES = 1 << 29  # For the inputs and sums of one launch.
# With fewer differences to sum, or fewer rows on one side, the copy to the GPU is most of the work.
MIN_WORK_FOR_GPU, MIN_ROWS_FOR_GPU = 1 << 30, 16
SHARD_ROWS, SHARD_BYTES = 2048, 64 << 20  # The limits of a shard on a cluster.


def manhattan_distances(
    X: ArrayLike, Y: ArrayLike | None = None, *, device: str = "auto"
) -> np.ndarray:
    """Compute the Manhattan (L1) distance, Σ |x − y|, between all pairs of rows.

    Two uint8 arrays are summed exactly, and several times faster than floats. Two float32 arrays
    are summed in float32 over strips of columns, and the strips are added in float64. Anything else
    is summed in float64.

    Parameters
    ----------
    X : array-like of shape (n, n_features)
        Finite real vectors.
    Y : array-like of shape (m, n_features), default=None
        The vectors to compare with. None means `X`. If `Y` is None or is `X`, only half of the
        pairs are computed.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to compute. "auto" uses a GPU only if n · m · n_features is at least 2³⁰.

    Returns
    -------
    ndarray of shape (n, m), float64
        The distance from each row of `X` to each row of `Y`.

    Examples
    --------
    >>> manhattan_distances([[0, 0], [1, 2]], [[1, 1]]).tolist()
    [[2.0], [1.0]]
    """
    x, y = np.asarray(X), np.asarray(X if Y is None else Y)
    if x.ndim != 2 or x.shape[1:] != y.shape[1:] or {x.dtype.kind, y.dtype.kind} - set("fiub"):
        raise NearsightError(
            f"X and Y must be real arrays (n, d) and (m, d), not {x.dtype} {x.shape} and "
            f"{y.dtype} {y.shape}."
        )
    is_same = Y is None or X is Y or x.__array_interface__ == y.__array_interface__
    dtype = x.dtype if x.dtype == y.dtype and x.dtype in (np.uint8, np.float32) else np.dtype(float)
    x = _read_only(x, dtype)
    y = x if is_same else _read_only(y, dtype)

    rows_per_shard = min(SHARD_ROWS, max(1, SHARD_BYTES // max(1, x.shape[1] * x.itemsize)))
    if max(len(x), len(y)) > rows_per_shard and current_workers():
        return _sharded(x, y, rows_per_shard, device)
    return _distances(x, y, device)


def distances_by_set(x: np.ndarray, y: np.ndarray, device: str) -> np.ndarray:
    """x (sets, n, d) and y (sets, m, d) -> (sets, n, m). A GPU takes all the sets at once."""
    n, m = x.shape[1], y.shape[1]
    is_plain = x.dtype == y.dtype and x.dtype in (np.uint8, np.float32)
    if is_plain and 0 < n * m * len(x) <= GPU_BLOCK**2 and (xp := _gpu_for(x, y, device)):
        return _finite(_on_gpu(xp, x, y))
    return np.stack([manhattan_distances(a, b, device=device) for a, b in zip(x, y, strict=True)])


def _gpu_for(x: np.ndarray, y: np.ndarray, device: str) -> Any:
    n, m = x.shape[-2], y.shape[-2]
    is_small = x.size * m < MIN_WORK_FOR_GPU or min(n, m) < MIN_ROWS_FOR_GPU
    return find_cupy("cpu" if device == "auto" and is_small else device)


def _finite(distances: np.ndarray) -> np.ndarray:
    if not np.isfinite(distances).all():
        raise NearsightError("X and Y must not hold NaN or infinite values.")
    return distances


def _sharded(x: np.ndarray, y: np.ndarray, rows_per_shard: int, device: str) -> np.ndarray:
    x_shards = [(rows, Held(x[rows])) for rows in spans(len(x), rows_per_shard)]
    y_shards = (
        x_shards if x is y else [(rows, Held(y[rows])) for rows in spans(len(y), rows_per_shard)]
    )
    pairs = list(
        combinations_with_replacement(x_shards, 2) if x is y else product(x_shards, y_shards)
    )
    blocks = shard_map(_distances, ((a, b, device) for (_, a), (_, b) in pairs))
    distances = np.zeros((len(x), len(y)))
    for ((rows, _), (columns, _)), block in zip(pairs, blocks, strict=True):
        distances[rows, columns] = block
        if x is y:
            distances[columns, rows] = block.T
    return distances


def _distances(x: np.ndarray, y: np.ndarray, device: str) -> np.ndarray:
    distances, is_same = np.zeros((len(x), len(y))), x is y
    xp = _gpu_for(x, y, device)
    height, width = (GPU_BLOCK, GPU_BLOCK) if xp else (BLOCK, BLOCK * BLOCKS_PER_TASK)
    tasks = [
        (rows, slice(first + columns.start, first + columns.stop))
        for rows in spans(len(x), height)
        for first in [rows.start if is_same else 0]
        for columns in spans(len(y) - first, width)
    ]

    def fill(task: tuple[slice, slice]) -> None:
        rows, columns = task
        a, b = x[rows], y[columns]
        block = _finite(_on_gpu(xp, a[None], b[None])[0] if xp else _on_cpu(a, b))
        distances[rows, columns] = block
        if is_same:
            distances[columns, rows] = block.T

    list(map(fill, tasks) if xp else thread_map(fill, tasks))
    return distances


def _read_only(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return a read-only view, so that Numba compiles one version for arrays and memory maps."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@njit(inline="always")
def _copy(rows: np.ndarray, start: int, length: int, out: np.ndarray) -> None:
    for i in range(len(rows)):
        source, target = rows[i, start:], out[i]
        for d in range(length):
            target[d] = source[d]


@cpu_kernel()
def _on_cpu(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(x) + ROWS, len(y) + COLUMNS))
    n_lanes, strip = STEP_BYTES // x.itemsize, STRIP_BYTES // x.itemsize
    n_vectorised = x.shape[1] // n_lanes * n_lanes
    # The strips are copied so that they are aligned. An extra cache line in each row keeps the
    # rows in different cache sets.
    x_strips = np.zeros((len(x) + ROWS, strip + n_lanes), x.dtype)
    y_strips = np.zeros((COLUMNS, strip + n_lanes), x.dtype)
    for start in range(0, n_vectorised, strip):
        length = min(strip, n_vectorised - start)
        _copy(x, start, length, x_strips)
        for j in range(0, len(y), COLUMNS):
            _copy(y[j : j + COLUMNS], start, length, y_strips)
            for i in range(0, len(x), ROWS):
                tile = tile_sums(x_strips, i, y_strips, length // n_lanes)
                for pair in range(ROWS * COLUMNS):
                    sums[i + pair // COLUMNS, j + pair % COLUMNS] += tile[pair]
    for d in range(n_vectorised, x.shape[1]):
        for i in range(len(x)):
            for j in range(len(y)):
                sums[i, j] += abs(np.float64(x[i, d]) - np.float64(y[j, d]))
    return sums[: len(x), : len(y)]


def _on_gpu(xp: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """x (sets, n, d) and y (sets, m, d) -> (sets, n, m).

    A few hundred rows have too few pairs to fill a card. So one launch sums many strips of every
    set, each in threads of its own, and the strips' sums are added afterwards.
    """
    (n_sets, n, d), m = x.shape, y.shape[1]
    strip = min(GPU_STRIP, max(4, d + -d % 4))

    def upload(columns: np.ndarray) -> Any:
        """(sets, strips, words, rows)."""
        if padding := -columns.shape[2] % strip:
            columns = np.pad(columns, [(0, 0), (0, 0), (0, padding)])
        words = np.ascontiguousarray(columns).view(np.uint32 if x.dtype == np.uint8 else x.dtype)
        strips = xp.asarray(words).reshape(*words.shape[:2], columns.shape[2] // strip, -1)
        return xp.ascontiguousarray(strips.transpose(0, 2, 3, 1))

    distances = xp.zeros((n_sets, n, m), xp.float64)
    bytes_per_strip = n_sets * (8 * n * m + 2 * strip * x.itemsize * (n + m))
    for columns in spans(d, strip * max(1, GPU_BYTES // bytes_per_strip)):
        a, b = upload(x[..., columns]), upload(y[..., columns])
        sums, n_strips = xp.empty((*a.shape[:2], n, m), xp.float64), n_sets * a.shape[1]
        sizes = map(np.int32, (n_strips, n, m, a.shape[2]))
        n_threads = n_strips * -(-n // 8) * -(-m // 4)
        launch(compiled(xp, SOURCE), f"of_{x.dtype}", n_threads, a, b, *sizes, sums)
        distances += sums.sum(axis=1)
    return np.asarray(xp.asnumpy(distances))
