"""Compiling a kernel with Numba. It releases the GIL, and is kept on disk if that is possible."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):
    """With `cache=True`, a full disk would fail the call that compiles a kernel."""

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


def cpu_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `numba.njit`, which takes its other options."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # Numba has found no folder that it can write to.
            kernel._cache = _OptionalCache(function)  # as `Dispatcher.enable_caching` does
        return kernel

    return decorate
