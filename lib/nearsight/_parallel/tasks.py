"""What the client and its workers both need to know about a task."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

R = TypeVar("R")
Task = tuple[Any, ...]  # the arguments of one call


@dataclass(frozen=True, eq=False)
class Held:
    """An argument that several tasks share. Workers get it once, and hold it while this exists.

    With an `owner`, they hold it under `name` while the owner exists, or until `version` changes.
    """

    value: object
    owner: object = None
    name: Hashable = None
    version: int = 0


class Workers(Protocol):
    def threads(self) -> int: ...
    def map(self, function: Callable[..., R], tasks: Iterable[Task]) -> Iterator[R]: ...


chosen_workers: ContextVar[Workers | None] = ContextVar("workers")


@contextmanager
def using(workers: Workers | None) -> Iterator[None]:
    """Within this, the thread's tasks go to `workers`. None runs them in this process."""
    token = chosen_workers.set(workers)
    try:
        yield
    finally:
        chosen_workers.reset(token)
