"""Ctrl-C during a notebook.

Raised at once, it would land in papermill's event loop, or between two files of the results. So it
is passed to the kernel, which unwinds and tidies up, and is raised here when it is safe.
"""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Timer
from typing import Any, Self

import psutil

GRACE = 5  # seconds for a kernel to stop, before it is killed


class Stopped(Exception):
    """Unwinds papermill. A KeyboardInterrupt would leave its tasks pending."""


class Interruption:
    """Holds back SIGINT and SIGTERM until the block ends. Also the kernel's standard error."""

    def __enter__(self) -> Self:
        self._asked = self._kernel_ready = False
        self._others = set(psutil.Process().children(recursive=True))
        self._timer = Timer(GRACE, self._kill)
        stops = (signal.SIGINT, signal.SIGTERM)
        self._handlers = {number: signal.signal(number, self._ask) for number in stops}
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self._asked:
            print("\nInterrupted. The finished chapters are kept.", file=sys.stderr)
            raise KeyboardInterrupt from None

    def check(self, **_: Any) -> None:
        """To be called before each cell, and before results are kept."""
        self._kernel_ready = True
        if self._asked:
            raise Stopped

    def write(self, text: str) -> None:
        if not self._asked:
            sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()

    def _ask(self, *_: object) -> None:
        if self._asked:
            self._kill()
            return
        self._asked = True
        self._timer.start()
        if sys.platform == "win32":  # It cannot send SIGINT to another process.
            self._kill()
        elif self._kernel_ready:  # one that is still starting would print a traceback
            self._tell(lambda process: process.send_signal(signal.SIGINT), recursive=False)

    def _kill(self) -> None:
        self._tell(psutil.Process.kill, recursive=True)

    def _tell(self, send: Callable[[psutil.Process], None], recursive: bool) -> None:
        for process in set(psutil.Process().children(recursive)) - self._others:
            with suppress(psutil.NoSuchProcess):
                send(process)
