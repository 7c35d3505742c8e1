"""Threads for kernels that release the GIL.

Python's threads sleep when idle. Numba's and OpenMP's spin, and so steal time from BLAS and torch
when calls alternate, as they do for every batch of pictures.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


def thread_count() -> int:
    """The cores this process may use, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="nearsight")


def thread_map(function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """`map`, in order, on every core. `function` must not call `thread_map` itself."""
    if len(tasks) <= 1:
        return [function(task) for task in tasks]
    return list(_pool(os.getpid()).map(function, tasks))


def spans(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(total)`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """For small products, and for those on our own threads."""
    return _controller().limit(limits=1, user_api="blas")


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b` on our threads, for use between other kernels: BLAS's own would spin on after it."""
    product = np.empty((len(a), b.shape[1]), np.result_type(a, b))
    shards = spans(len(a), max(256, -(-len(a) // thread_count())))
    with one_blas_thread():
        thread_map(lambda rows: np.matmul(a[rows], b, out=product[rows]), shards)
    return product
