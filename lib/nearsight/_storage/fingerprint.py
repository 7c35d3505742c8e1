"""Cache keys: `digest` for plain data, and `fingerprint` for code and all that it uses.

A fingerprint starts at a function or an estimator and follows every name that its code refers to.
So no list of source files is kept by hand, and a class from a notebook counts like any other.

    a function      its bytecode, defaults, closure, and the globals that it names
    a class         its bases, methods and attributes
    an instance     its class, and its `__nearsight_key__` or else what pickle would store
    a path          the name and contents of a file; of a folder, only where it is

Both the loaded code and the module's source file count. If only the file did, a running notebook
would store the results of its old code under the key of the edited code.

Installed libraries are not followed. Their version and the date of their file stand for them.
"""

import copyreg
import dis
import hashlib
import json
import os
import site
import sys
import sysconfig
import time
from collections.abc import Iterator, Mapping, MappingView
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import regex

_PACKAGE = str(Path(__file__).parents[1]) + os.sep
_LIBRARIES = tuple(
    os.path.join(folder, "")  # noqa: PTH118 (a prefix that ends in the separator)
    for folder in (
        sysconfig.get_path("stdlib"),
        site.getusersitepackages(),
        *site.getsitepackages(),
    )
)


@cache
def _import_time() -> float:
    """It is no constant, because this module's constants are part of most fingerprints."""
    return time.time()


_import_time()


def digest(*parts: object) -> str:
    """A name for the contents of arrays, bytes and JSON values. It is the same in every release."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
            state.update(b"%d:" % len(data) + data)
    return state.hexdigest()[:32]


def fingerprint(*values: object) -> str:
    """A name for functions, estimators and data. It changes when code that they use changes."""
    walker = _Walker()
    walker.visit(values)
    return walker.state.hexdigest()[:32]


class _Walker:
    def __init__(self) -> None:
        self.state = hashlib.sha256()
        self._visited: dict[int, tuple[int, object]] = {}  # holds each object, so ids stay unique
        self._files: set[str] = set()

    def write(self, *parts: object) -> None:
        self.state.update(ascii(parts).encode())

    def visit(self, value: Any) -> None:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            self.write(value)
        elif type(value) in (tuple, list):
            self.write("sequence", len(value))
            for part in value:
                self.visit(part)
        elif type(value) in (set, frozenset):  # their order differs between processes
            self.visit(sorted(value, key=repr))
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            self.write(digest(np.asarray(value), np.asarray(np.ma.getmask(value))))
        elif isinstance(value, Path):
            self._path(value)
        elif id(value) in self._visited:
            self.write("again", self._visited[id(value)][0])
        else:
            self._visited[id(value)] = len(self._visited), value
            self._object(value)

    def _object(self, value: Any) -> None:
        package = type(value).__module__.partition(".")[0]
        if type(value) in (dict, MappingProxyType):
            self.visit(list(value.items()))
        elif isinstance(value, MappingView):
            self.visit(list(value))  # type: ignore[call-overload]
        elif package == "torch" and hasattr(value, "numpy"):  # a tensor's pickle has its address
            self.visit([str(value.dtype), value.detach().cpu().double().numpy()])
        elif isinstance(value, ModuleType):
            self._module(value.__name__)
        elif isinstance(value, type):
            self._class(value)
        elif isinstance(value, FunctionType):
            self._function(value)
        elif isinstance(value, property):
            self.visit([value.fget, value.fset])
        elif isinstance(value, cached_property):
            self.visit(value.func)
        elif isinstance(value, classmethod | staticmethod):
            self.visit(value.__func__)
        elif "__wrapped__" in getattr(value, "__dict__", ()):  # Numba's kernels, functools.cache
            state = getattr(value, "targetoptions", None) if package == "numba" else vars(value)
            self.visit([type(value), value.__wrapped__, state])
        elif isinstance(value, regex.Pattern):  # Its compiled code differs between processes.
            self.visit([regex, value.pattern, value.flags])
        elif package in ("numba", "llvmlite"):  # Their types gain attributes when they are used.
            self.visit([type(value), str(value)])
        else:
            self._instance(value)

    def _path(self, path: Path) -> None:
        self.write(str(path.absolute()) if path.is_dir() else path.name)
        if path.is_file() and os.access(path, os.R_OK):
            with path.open("rb") as stream:
                self.write(hashlib.file_digest(stream, "sha256").hexdigest())

    def _instance(self, value: Any) -> None:
        self.visit(type(value))
        if hasattr(type(value), "__nearsight_key__"):
            self.visit(value.__nearsight_key__())
        elif name := _name_in_its_library(value):
            self.write(name)
        else:
            try:
                reduce = copyreg.dispatch_table.get(type(value))
                state = reduce(value) if reduce else value.__reduce_ex__(4)
            except Exception:
                # Python's own, such as locks, hold no data, except generators and open files. Of
                # any other we know nothing, so its results must never be found again.
                is_python = type(value).__module__.partition(".")[0] in sys.stdlib_module_names
                state = (
                    "" if is_python and not isinstance(value, Iterator) else os.urandom(16).hex()
                )
            parts = [state] if isinstance(state, str) else state
            self.visit([list(part) if isinstance(part, Iterator) else part for part in parts])

    def _class(self, cls: type) -> None:
        self.write(cls.__qualname__)
        if self._module(cls.__module__):
            self.visit(cls.__bases__)
            for name, member in sorted(vars(cls).items()):
                is_code = callable(member) or isinstance(member, classmethod | property)
                is_view = name == "_repr_html_"  # it computes nothing, and its caches change
                if not is_view and (is_code or not name.startswith(("__", "_abc_"))):
                    self.visit([name, member])

    def _function(self, function: FunctionType) -> None:
        self.write(function.__qualname__)
        if function is fingerprint:  # It reads the start time, which differs in every process.
            return
        namespace = function.__globals__
        if self._module(namespace.get("__name__", "")):
            bytecode, global_names, attributes, imports = _inspect(function.__code__)
            self.visit([bytecode, function.__defaults__, function.__kwdefaults__])
            self.visit(vars(function))
            for name in global_names:
                self._reference(namespace, name, attributes)
            for name in imports:
                self._import(name, namespace.get("__package__"))
        for cell in function.__closure__ or ():
            contents = None
            with suppress(ValueError):  # a variable that was never assigned
                contents = cell.cell_contents
            self.visit(contents)

    def _reference(self, namespace: Mapping[str, Any], name: str, attributes: list[str]) -> None:
        """A global. Of a module, only the members that the code names are followed."""
        if name not in namespace:  # a builtin
            return
        self.visit(value := namespace[name])
        if isinstance(value, ModuleType) and self._module(value.__name__):
            for attribute in attributes:
                self._reference(vars(value), attribute, [a for a in attributes if a != attribute])

    def _module(self, name: str) -> bool:
        """Count a loaded module's file, and say whether its code should be followed."""
        package = name.partition(".")[0]
        file = getattr(sys.modules.get(name), "__file__", None)
        if file is None:  # built into Python, or typed into a notebook
            return package not in sys.stdlib_module_names
        if _is_installed(file):
            self.write(name, str(getattr(sys.modules.get(package), "__version__", "")))
        self._file(file)
        return not _is_installed(file)

    def _file(self, file: str) -> None:
        if file not in self._files and Path(file).is_file():
            self._files.add(file)
            if _is_installed(file):
                self.write(Path(file).stat().st_mtime_ns)
            else:
                self._path(Path(file))

    def _import(self, name: str, package: str | None) -> None:
        """An import inside a function. It is followed in the source, so that nothing is loaded."""
        name = resolve_name(name, package) if name.startswith(".") and package else name
        file = _find_source(name)
        if file is None or f"import {file}" in self._files:
            return
        self._files.add(f"import {file}")
        self._file(file)
        if not _is_installed(file) and file.endswith(".py"):
            if name in sys.modules and Path(file).stat().st_mtime > _import_time():
                self.write(os.urandom(16))  # The loaded code may be older than the file.
            parent = name if Path(file).stem == "__init__" else name.rpartition(".")[0]
            for imported in _imports_in(Path(file).read_bytes()):
                self._import(imported, parent)


def _is_installed(file: str) -> bool:
    return file.startswith(_LIBRARIES) and not file.startswith(_PACKAGE)


def _name_in_its_library(value: object) -> str | None:
    """An object that a library exports, as scipy does `hypergeom`, is part of that library."""
    module = sys.modules.get(type(value).__module__)
    if module is None or not _is_installed(getattr(module, "__file__", None) or ""):
        return None
    return next((name for name, member in vars(module).items() if member is value), None)


def _find_source(name: str) -> str | None:
    """A module's file, found without importing its parents. Of a library, that of its package."""
    first, *rest = name.split(".")
    try:
        spec = find_spec(first)
    except ValueError:  # a module that was made in memory
        return None
    for part in rest:
        if spec is None or _is_installed(spec.origin or ""):
            break
        spec = PathFinder.find_spec(part, spec.submodule_search_locations or [])
    return spec.origin if spec and spec.has_location else None


@lru_cache(256)
def _imports_in(source: bytes) -> list[str]:
    return _inspect(compile(source, "", "exec"))[3]


@cache
def _inspect(code: CodeType) -> tuple[str, list[str], list[str], list[str]]:
    """A digest of the code, and the globals, attributes and imports that it names.

    Nested functions, lambdas and comprehensions are part of the code around them.
    """
    global_names, attributes, imports = set[str](), set(code.co_names), set[str]()
    instructions = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for position, step in enumerate(instructions):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            global_names.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            level, members = (earlier.argval for earlier in instructions[position - 2 : position])
            prefix = "." * level + step.argval
            separator = "." if step.argval else ""
            imports |= {prefix, *(prefix + separator + member for member in members or ())}
    constants = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, *names = _inspect(constant)
            for collected, nested in zip((global_names, attributes, imports), names, strict=True):
                collected.update(nested)
        constants.append(
            ascii(sorted(constant, key=repr) if type(constant) is frozenset else constant)
        )
    bytecode = digest(
        code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, constants
    )
    return bytecode, sorted(global_names), sorted(attributes), sorted(imports)
