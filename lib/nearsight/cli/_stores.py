"""`info` and `remove`, which are the same for a corpus, a model and an index."""

import json
from collections.abc import Iterable
from typing import Annotated, Any, Protocol

import typer

from nearsight._core.errors import NearsightError

Ids = Annotated[list[str], typer.Argument(metavar="ID...")]
OneJson = Annotated[bool, typer.Option("--json", help="One JSON object.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace it even if many of its pictures cannot be read.")
]
IDS_MAY_START_WITH_A_DASH = {"ignore_unknown_options": True}  # as some of MSVD's do


class Store(Protocol):
    def __contains__(self, name: str, /) -> bool: ...
    def info(self) -> dict[str, Any]: ...
    def remove(self, ids: Iterable[str]) -> list[str]: ...


def print_info(store: Store, as_json: bool) -> None:
    info = store.info()
    lines = (
        f"{name.replace('_', ' ') + ':':<11}{value}"
        for name, value in info.items()
        if value is not None
    )
    print(json.dumps(info) if as_json else "\n".join(lines))


def remove_ids(store: Store, ids: list[str]) -> list[str]:
    """Returns the unknown ids. A misspelt option, such as --dry-run, must not pass for one."""
    for option in (name for name in ids if name.startswith("-") and name not in store):
        raise NearsightError(f"There is no option or id {option}. Nothing was removed.")
    return store.remove(ids)
