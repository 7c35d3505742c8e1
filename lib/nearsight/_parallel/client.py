"""Tasks on a `dask.distributed` cluster: a few at a time, in order, and again if they are lost."""

import logging
import pickle
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker

from nearsight._core.errors import NearsightError
from nearsight._parallel.tasks import Held, Task
from nearsight._parallel.worker import entry

R = TypeVar("R")

TASKS_PER_THREAD = 2  # submitted at once
ATTEMPTS = 4
LOST = (CancelledError, KilledWorker, OSError)

logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # we report failures ourselves


class _Client(Client):
    def start(self, **options: Any) -> None:
        """Close on failure. Left to the garbage collector, that can deadlock the next client."""
        try:
            super().start(**options)
        except Exception:
            self.close()
            self._loop_runner.stop()  # after a timeout, `close` leaves the thread running
            raise


class DaskWorkers:
    """A connection to a scheduler. Every wait uses Dask's timeout for a connection."""

    def __init__(self, address: str) -> None:
        self._address, self._entry = address, entry()
        self._timeout = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        self._sent: WeakKeyDictionary[object, dict[Hashable, tuple[int, Any]]] = WeakKeyDictionary()
        try:
            self._client: Any = _Client(address, set_as_default=False)
        except ValueError as error:
            raise NearsightError(
                f"{address!r} is no scheduler's address. One looks like tcp://HOST:8786."
            ) from error
        except OSError as error:
            raise NearsightError(
                f"No Dask scheduler answered at {address} within {self._timeout:g} s. Check the "
                "address, or start one with 'dask scheduler'."
            ) from error
        try:
            self.threads()
            nothing = pickle.dumps((tuple, {}))
            answers = self._client.run(self._entry, nothing, on_error="ignore")
            for worker, answer in answers.items():
                _unpack(worker, *answer[1:])
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with suppress(OSError):
            self._client.close()

    def threads(self) -> int:
        """The number of threads of all running workers. It waits a while for the first worker."""
        deadline = time.monotonic() + self._timeout
        while not (count := sum(self._running().values())):
            if time.monotonic() > deadline:
                raise NearsightError(
                    f"The scheduler at {self._address} has had no workers for {self._timeout:g} "
                    "s, or none with memory to spare. Start some with 'dask worker'."
                )
            time.sleep(0.1)
        return count

    def map(self, function: Callable[..., R], tasks: Iterable[Task]) -> Iterator[R]:
        """Results wait on the workers, and are fetched one by one."""
        running: deque[tuple[Task, Future | None]] = deque()
        window = 1
        for number, task in enumerate(tasks):
            if number % window == 0:  # workers come and go
                window = TASKS_PER_THREAD * self.threads()
            running.append((task, self._submit(function, task)))
            while len(running) >= window:
                yield self._result(function, *running.popleft())
        while running:
            yield self._result(function, *running.popleft())

    def _running(self) -> dict[str, int]:
        if self._client.status == "running":
            with suppress(OSError):
                ask = self._client.scheduler.ncores_running
                return self._client.sync(ask, callback_timeout=self._timeout)
        raise NearsightError(
            f"The connection to the scheduler at {self._address} was lost. Run this again once "
            "the scheduler is back."
        )

    def _submit(self, function: Callable[..., R], task: Task) -> Future | None:
        """None if a worker or the scheduler went meanwhile.

        The call travels as bytes, so the scheduler needs no Nearsight.
        """
        plain = {place: value for place, value in enumerate(task) if not isinstance(value, Held)}
        call = pickle.dumps((function, plain))
        if self._client.status == "running":
            with suppress(*LOST):
                held = [self._send(value) for value in task if isinstance(value, Held)]
                return self._client.submit(self._entry, call, *held, pure=False)
        return None

    def _send(self, held: Held) -> Future:
        sent = self._sent.setdefault(held if held.owner is None else held.owner, {})
        version, future = sent.get(held.name, (None, None))
        if version != held.version or future is None or future.status != "finished":
            (future,) = self._client.scatter([held.value], hash=False)
            sent[held.name] = held.version, future
        return future

    def _result(self, function: Callable[..., R], task: Task, future: Future | None) -> R:
        """Dask itself repeats a task whose worker dies, but not one whose held data die too."""
        for attempt in range(ATTEMPTS):
            if attempt:
                self.threads()
                future = self._submit(function, task)
            with suppress(*LOST):
                while future:
                    with suppress(TimeoutError):
                        return _unpack(*future.result(self._timeout))
                    self.threads()
        raise NearsightError(
            f"Workers died or vanished in {ATTEMPTS} attempts at one shard, perhaps for want of "
            "memory. See their logs."
        )


def _unpack(worker: str, failure: str, result: R) -> R:
    if failure:
        raise NearsightError(f"On the worker {worker}: {failure}")
    return result
