"""A worker's side of a task: it makes sure that it has our code, and then runs the call."""

import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError, UnreadableFile
from nearsight._core.version import __version__
from nearsight._parallel.tasks import using
from nearsight._storage.fingerprint import digest


@cache
def _source_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest(*(file.read_bytes() for file in files))


def edition() -> str:
    """The version and a digest of the source, since two checkouts of one version may differ."""
    return f"{__version__} (source {_source_digest()[:8]})"


def entry() -> Callable[..., tuple[str, str, Any]]:
    """The function of every task. It returns the worker's address, any failure, and the result.

    It is nested so that Dask sends its code, which then runs where there is no Nearsight.
    """
    wanted = edition()

    def nearsight(call: bytes, *held: object, dask_worker: Any = None) -> tuple[str, str, Any]:
        from distributed import get_worker

        address, remedy = (dask_worker or get_worker()).address, f"Install {wanted} there."
        try:
            from nearsight._parallel.worker import attempt, edition
        except ImportError as error:
            return address, f"Nearsight cannot be imported ({error}). {remedy}", None
        if edition() != wanted:
            return address, f"Nearsight is {edition()}. {remedy}", None
        return address, *attempt(call, held)

    return nearsight


def attempt(call: bytes, held: tuple[object, ...]) -> tuple[str, Any]:
    """`call` is a function and its arguments by place. Those that were `held` fill the gaps."""
    try:
        function, plain = pickle.loads(call)
        rest, places = iter(held), range(len(plain) + len(held))
        with using(None):
            return "", function(*(plain[at] if at in plain else next(rest) for at in places))
    except UnreadableFile as error:  # the client has read it, so the file is not to blame
        return f"{error}. Workers need the same files at the same paths.", None
    except (NearsightError, OSError, ImportError, MemoryError) as error:
        return str(error) or repr(error), None
