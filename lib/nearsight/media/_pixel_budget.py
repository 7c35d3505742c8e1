"""Limit the pixels that all threads hold at once, so that memory does not grow with the cores."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition

import psutil

# Decoding holds two copies of 4 bytes per pixel. The rest is room for the other threads.
BYTES_PER_PIXEL = 12
# A smaller picture is always tried, because it may fit into memory that was freed for reuse.
MIN_PIXELS_TO_REFUSE = 25_000_000


class PixelBudget:
    def __init__(self, max_pixels: int) -> None:
        self._max_pixels, self._n_used = max_pixels, 0
        self._changed = Condition()

    @contextmanager
    def reserve(self, n_pixels: int) -> Iterator[None]:
        """Wait until there is room for this many pixels, and hold it inside the `with` block.

        If they cannot fit under the memory limit of the process, `ValueError` is raised.
        """
        with self._changed:
            while self._n_used and self._n_used + n_pixels > min(self._max_pixels, _room()):
                self._changed.wait()
            if n_pixels > (limit := max(_room(), MIN_PIXELS_TO_REFUSE)):
                raise ValueError(
                    f"the picture has more than {limit:,.0f} pixels, the most that fit under "
                    "the memory limit of this process (ulimit -v)"
                )
            self._n_used += n_pixels
        try:
            yield
        finally:
            with self._changed:
                self._n_used -= n_pixels
                self._changed.notify_all()


def _room() -> float:
    """Return how many more pixels fit under the limit on the address space, if there is one."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return math.inf
    process = psutil.Process()
    limit, _ = process.rlimit(psutil.RLIMIT_AS)
    if limit == psutil.RLIM_INFINITY:
        return math.inf
    return (limit - process.memory_info().vms) / BYTES_PER_PIXEL
