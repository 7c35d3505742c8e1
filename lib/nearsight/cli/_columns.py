"""The flags that name a table's columns, for every command that reads a source."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

ROLES = {"file": "file names", "caption": "captions", "labels": "labels", "tags": "tags"}


def with_column_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--file-column` and the like to a command. They travel with its `source`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        from nearsight.datasets.sources import with_columns

        given = {role: name for role in ROLES if (name := arguments.pop(f"{role}_column"))}
        source = arguments["source"]
        command(**arguments | {"source": source and with_columns(source, given)})

    flags = [
        inspect.Parameter(
            f"{role}_column",
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                str | None, typer.Option(metavar="NAME", help=f"The table's column of {contents}.")
            ],
        )
        for role, contents in ROLES.items()
    ]
    signature = inspect.signature(command)
    parameters = [*signature.parameters.values(), *flags]
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
