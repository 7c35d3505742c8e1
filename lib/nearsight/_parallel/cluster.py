"""Where shard functions run: in a loop here, or on a Dask cluster."""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import cache, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from nearsight._parallel.tasks import Held, Task, Workers, chosen_workers, using

if TYPE_CHECKING:
    from nearsight._parallel.client import DaskWorkers

T = TypeVar("T")
R = TypeVar("R")

VARIABLE = "NEARSIGHT_SCHEDULER"


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send the heavy work of this thread to a Dask cluster, within a `with` block.

    Outside such a block, the environment variable `NEARSIGHT_SCHEDULER` gives the address, if it
    is set.

    Parameters
    ----------
    address : str or None
        The address of the scheduler, such as `tcp://HOST:8786`. None keeps the work in this
        process.
    """
    with (
        nullcontext() if address is None else closing(_connect(address)) as workers,
        using(workers),
    ):
        yield


def current_workers() -> Workers | None:
    try:
        return chosen_workers.get()
    except LookupError:
        address = os.environ.get(VARIABLE)
        return _connect_until_exit(address) if address else None


def _connect(address: str) -> "DaskWorkers":
    from nearsight._parallel.client import DaskWorkers

    return DaskWorkers(address)


@cache
def _connect_until_exit(address: str) -> Workers:
    workers = _connect(address)
    atexit.register(workers.close)
    return workers


def shard_map(function: Callable[..., R], tasks: Iterable[Task]) -> Iterator[R]:
    """`function(*task)` for each task, lazily and in order."""
    if workers := current_workers():
        return workers.map(function, tasks)
    return (function(*(a.value if isinstance(a, Held) else a for a in task)) for task in tasks)


def spread(
    function: Callable[[Iterable[T]], Iterable[R]], items: Iterable[T], size: int
) -> Iterator[R]:
    """What `function(items)` yields. On a cluster, a worker is given `size` items at a time."""
    if not (workers := current_workers()):
        return iter(function(items))
    rest = iter(items)
    tasks = zip(iter(lambda: list(islice(rest, size)), []))
    return chain.from_iterable(workers.map(partial(_as_list, function), tasks))


def _as_list(function: Callable[[Iterable[T]], Iterable[R]], items: list[T]) -> list[R]:
    return list(function(items))
