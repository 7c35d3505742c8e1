"""Threads for kernels that release the GIL.

Python's threads sleep when idle. Numba's and OpenMP's spin, and so steal time from BLAS and torch
when calls alternate, as they do for every batch of pictures.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain, islice
from threading import Lock, current_thread
from typing import TypeVar

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_THREAD_NAME = "nearsight"


def thread_count() -> int:
    """The cores this process may use, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count(), thread_name_prefix=_THREAD_NAME)


def thread_map(function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """`map`, in order, on every core. Within another such call, it stays on its thread."""
    if len(tasks) <= 1 or _is_in_pool():
        return [function(task) for task in tasks]
    return list(_pool(os.getpid()).map(function, tasks))


def thread_stream(
    function: Callable[[T], R], items: Iterable[T], is_large: Callable[[T], bool]
) -> Iterator[R]:
    """`map`, in order and lazily, with an item for each core. No core waits between items.

    A single item or a large one runs alone, so `function` can spread it over the cores itself.
    """
    rest, running = iter(items), deque[Future[R]]()
    first = list(islice(rest, 2))
    is_alone = len(first) < 2 or _is_in_pool()
    for item in chain((first.pop(0) for _ in range(len(first))), rest):
        if is_alone or is_large(item):
            while running:
                yield running.popleft().result()
            yield function(item)
            continue
        running.append(_pool(os.getpid()).submit(function, item))
        if len(running) > thread_count():
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _is_in_pool() -> bool:
    return current_thread().name.startswith(_THREAD_NAME)


def spans(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(total)`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


class _BlasLimit:
    """The limit holds for the whole process, so the last thread to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._n_users = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_users:
                self._limiter = _controller().limit(limits=1, user_api="blas")
            self._n_users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._limiter.restore_original_limits()


@cache
def _blas_limit(process_id: int) -> _BlasLimit:
    return _BlasLimit()


def one_blas_thread() -> AbstractContextManager[None]:
    """For small products, and for those on our own threads."""
    return _blas_limit(os.getpid())


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b` on our threads, for use between other kernels: BLAS's own would spin on after it."""
    product = np.empty((len(a), b.shape[1]), np.result_type(a, b))
    shards = spans(len(a), max(256, -(-len(a) // thread_count())))
    with one_blas_thread():
        thread_map(lambda rows: np.matmul(a[rows], b, out=product[rows]), shards)
    return product
