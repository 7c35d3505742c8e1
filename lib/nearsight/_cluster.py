"""Where shard functions run: in a loop here, or on a Dask cluster, which `_dask` talks to."""

import atexit
import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from nearsight._dask import Workers

T = TypeVar("T")
R = TypeVar("R")

VARIABLE = "NEARSIGHT_SCHEDULER"

_chosen: ContextVar["Workers | None"] = ContextVar("workers")


@dataclass(frozen=True, eq=False)
class Held:
    """An argument that several tasks share. It is sent once, and kept for as long as this lives.

    With an `owner`, it is kept under `name` for as long as that lives, or until `version` changes.
    """

    value: object
    owner: object = None
    name: Hashable = None
    version: int = 0


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Within this, the thread's heavy work goes to the Dask scheduler at `address`.

    None keeps the work here. Outside it, NEARSIGHT_SCHEDULER gives the address, if it is set.
    """
    with nullcontext() if address is None else closing(_connect(address)) as workers:
        token = _chosen.set(workers)
        try:
            yield
        finally:
            _chosen.reset(token)


def current_workers() -> "Workers | None":
    try:
        return _chosen.get()
    except LookupError:
        address = os.environ.get(VARIABLE)
        return _lasting(address) if address else None


def _connect(address: str) -> "Workers":
    from nearsight._dask import Workers

    return Workers(address)


@cache
def _lasting(address: str) -> "Workers":
    workers = _connect(address)
    atexit.register(workers.close)
    return workers


def shard_map(function: Callable[..., R], tasks: Iterable[tuple[Any, ...]]) -> Iterator[R]:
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
    return chain.from_iterable(workers.map(partial(_listed, function), tasks))


def _listed(function: Callable[[Iterable[T]], Iterable[R]], items: list[T]) -> list[R]:
    return list(function(items))
