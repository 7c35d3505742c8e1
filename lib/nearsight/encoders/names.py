"""The names of encoders that are the user's own: a features file, or a function to import."""

import importlib
import sys
from operator import attrgetter
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded


def names_features_file(name: str | Path) -> bool:
    return isinstance(name, Path) or name.lower().endswith(".npz")


def names_function(name: str) -> bool:
    module, _, attributes = name.rpartition(":")
    return bool(module) and all(part.isidentifier() for part in attributes.split("."))


def absolute_name(name: str) -> str:
    """Return a name that means the same in any working folder.

    A function in a module of this folder becomes `/folder/module.py:function`.
    """
    if names_features_file(name):
        return str(expanded(name).absolute())
    module, _, attributes = name.rpartition(":")
    if names_function(name) and (file := _local_file(module)):
        return f"{file}:{attributes}"
    return name


def import_function(name: str) -> Any:
    """Import `module:function` or `file.py:function`. The name must come from the user."""
    module_name, _, attributes = name.rpartition(":")
    if file := _local_file(module_name):
        module_name = _make_importable(file)
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise NearsightError(f"The module of {name} cannot be imported: {error!r}.") from error
    if file and Path(getattr(module, "__file__", None) or "").resolve() != file.resolve():
        raise NearsightError(f"Python has another module named {module_name}. Rename {file}.")
    try:
        function = attrgetter(attributes)(module)
    except AttributeError:
        function = None
    if not callable(function):
        raise NearsightError(f"The module {module_name} has no function {attributes}.")
    return function


def _local_file(module: str) -> Path | None:
    if module.endswith(".py"):
        return expanded(module).absolute()
    path = Path.cwd().joinpath(*module.split("."))
    return next(filter(Path.is_file, [path / "__init__.py", Path(f"{path}.py")]), None)


def _make_importable(file: Path) -> str:
    """Put the folder above the file's package on Python's path, and return its module's name."""
    if not file.is_file():
        raise NearsightError(f"There is no file {file}.")
    folder, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while folder.name and (folder / "__init__.py").is_file():
        folder, parts = folder.parent, [folder.name, *parts]
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    return ".".join(parts)
