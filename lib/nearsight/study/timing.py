"""Measuring time and memory fairly: in turn, in one process, on the same input."""

import gc
import time
import tracemalloc
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from types import FunctionType, ModuleType
from typing import TypeVar

import numpy as np

T = TypeVar("T")

SETTLE, NAP = 0.3, 0.02  # seconds: the longest wait for quiet, and each step of it


def _settle() -> None:
    """Wait for the last function's OpenMP or BLAS threads to stop spinning."""
    for _ in range(round(SETTLE / NAP)):
        used = time.process_time()
        time.sleep(NAP)
        if time.process_time() - used < NAP / 20:
            return


def race(
    functions: Mapping[str, Callable[[], object]], rounds: int, least: float = 0.05
) -> dict[str, np.ndarray]:
    """Seconds a call, for each round. In a round, each function repeats for `least` seconds."""
    seconds = {name: np.empty(rounds) for name in functions}
    for run in functions.values():
        run()
    for turn in range(rounds):
        for name, run in functions.items():
            _settle()
            calls, start = 0, time.perf_counter()
            while not calls or time.perf_counter() - start < least:
                run()
                calls += 1
            seconds[name][turn] = (time.perf_counter() - start) / calls
    return seconds


def in_child_process(function: Callable[..., T], *arguments: object) -> T:
    """Call it in a fresh Python. On macOS, faiss and torch crash if they share a process.

    joblib's workers do not run the caller's script again, as those of `multiprocessing` do.
    """
    from joblib.externals.loky import ProcessPoolExecutor

    with ProcessPoolExecutor(1) as process:
        result: T = process.submit(function, *arguments).result()
    return result


def weigh(run: Callable[[], object]) -> int:
    """Bytes at the peak of `run`, as Python, NumPy and Numba allocate."""
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def array_bytes(holder: object) -> int:
    """Bytes of the arrays that `holder` keeps alive. Python's own objects vary from run to run."""
    seen, pending = {}, [holder]
    while pending:
        value = pending.pop()
        while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
            value = value.base  # a view keeps the whole
        if id(value) not in seen and not isinstance(value, type | ModuleType | FunctionType):
            seen[id(value)] = value
            pending += gc.get_referents(value)
    return sum(value.nbytes for value in seen.values() if isinstance(value, np.ndarray))


def peak_memory(run: Callable[..., object], *arguments: object) -> int:
    """Bytes that this process holds while `run` runs, mapped files included. Sampled at 50 Hz."""
    import psutil

    process, peak = psutil.Process(), 0
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, *arguments)
        while not wait([running], timeout=0.02).done:
            peak = max(peak, process.memory_info().rss)
        running.result()
    return max(peak, process.memory_info().rss)
