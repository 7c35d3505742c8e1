"""Describes what programs can rely on: public names, signatures, flags and notebook parameters.

At a release, save the description beside this file, where `test_surface.py` finds it:

    python tests/released/surface.py > tests/released/COMMIT.json
"""

import ast
import dataclasses
import importlib
import inspect
import json
from pathlib import Path

import nbformat
import typer

from nearsight.cli import app
from nearsight.study.explorer import Explorer

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
PACKAGES = "annotation captioning cli datasets encoders fisher hashing media metrics search"
SPECIAL_METHODS = ("__init__", "__len__", "__str__", "__contains__")


def parameters(function):
    """Each as `name kind default`."""

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return "<function>" if callable(value) else repr(value)

    return [
        f"{p.name} {p.kind.name} {default(p.default)}"
        for p in inspect.signature(function).parameters.values()
    ]


def members(cls):
    """What the class and its bases in Nearsight define. Attributes have no parameters."""
    bases = [base for base in cls.__mro__ if base.__module__.startswith("nearsight")]
    names = {name for base in bases for name in vars(base) if not name.startswith("set_")}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    for name in sorted(names):
        if not name.startswith("_") or name in SPECIAL_METHODS:
            member = getattr(cls, name, None)
            yield name, parameters(member) if inspect.isroutine(member) else []


def python_names():
    public = {"nearsight.study.explorer.Explorer": Explorer}
    for package in ["nearsight", *(f"nearsight.{name}" for name in PACKAGES.split())]:
        module = importlib.import_module(package)
        public |= {f"{package}.{name}": getattr(module, name) for name in module.__all__}
    described = {}
    for name, value in sorted(public.items()):
        described[name] = parameters(value) if inspect.isfunction(value) else []
        if inspect.isclass(value):
            described |= {f"{name}.{member}": signature for member, signature in members(value)}
    return described


def commands(command, path="nearsight"):
    """Arguments by position and options by each spelling: number of values, default, variable."""
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{path} {name}")
    described, position = {}, 0
    for parameter in command.params:
        default = "required" if parameter.required else str(parameter.default)
        n_values = 0 if getattr(parameter, "is_flag", False) else parameter.nargs
        value = f"x{n_values} {default} {parameter.envvar}"
        if parameter.param_type_name == "argument":
            described[str(position := position + 1)] = value
        else:
            described |= dict.fromkeys(parameter.opts + parameter.secondary_opts, value)
    yield path, described


def notebook_parameters(file):
    cells = nbformat.read(file, as_version=4).cells
    (source,) = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    return {line.targets[0].id: repr(line.value.value) for line in ast.parse(source).body}


def describe():
    return {
        "python": python_names(),
        "commands": dict(commands(typer.main.get_command(app))),
        "notebooks": {file.stem: notebook_parameters(file) for file in NOTEBOOKS.glob("*.ipynb")},
    }


if __name__ == "__main__":
    sections = (
        f' "{section}": {{\n'
        + ",\n".join(f'  "{name}": {json.dumps(entries[name])}' for name in sorted(entries))
        + "\n }"
        for section, entries in describe().items()
    )
    print("{\n" + ",\n".join(sections) + "\n}")
