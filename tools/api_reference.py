"""Write docs/api from the NumPy-style docstrings of the public names. `make api` runs it."""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[1] / "docs" / "api"
PACKAGES = "captioning annotation search hashing fisher encoders datasets media metrics"
PAGES = {name: [f"nearsight.{name}"] for name in PACKAGES.split()}
PAGES["nearsight"] = ["nearsight", "nearsight.cli", "nearsight.study.explorer"]
LIST_SECTIONS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "See Also")


def public_objects(module_name: str) -> Iterator[tuple[str, Any]]:
    """The classes and functions in the module's `__all__`."""
    module = importlib.import_module(module_name)
    for name in module.__all__:
        if callable(value := getattr(module, name)):
            yield name, value


def public_methods(cls: type) -> dict[str, Any]:
    """The methods and properties that Nearsight defines, in the order of their definition."""
    bases = [base for base in reversed(cls.__mro__) if base.__module__.startswith("nearsight")]
    return {
        name: member
        for base in bases
        for name, member in vars(base).items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
    }


def sections(value: Any) -> dict[str, str]:
    """The sections of an object's own docstring, by title. The text before the first has none."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}$", inspect.cleandoc(value.__doc__ or ""), flags=re.M)
    return {
        title: text.strip("\n") for title, text in zip(["", *parts[1::2]], parts[::2], strict=True)
    }


def entries(section: str) -> Iterator[tuple[str, str, str]]:
    """The name, type and description of each entry. An unnamed result has only a type."""
    for entry in filter(str.strip, re.split(r"\n(?=\S)", section)):
        head, _, description = entry.partition("\n")
        name, _, kind = head.partition(" : ")
        yield name, kind, textwrap.dedent(description).strip()


def call(name: str, value: Any) -> str:
    """The signature without annotations, since the docstring has the types."""
    if isinstance(value, property) or (inspect.isclass(value) and issubclass(value, Exception)):
        return name
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    text = re.sub(r"<function .*? at 0x\w+>|<factory>", "...", str(inspect.Signature(parameters)))
    return "\n".join(textwrap.wrap(name + text, 96, subsequent_indent="    "))


def describe(name: str, value: Any, level: str) -> Iterator[str]:
    yield f"{level} {name}"
    yield f"```python\n{call(name, value)}\n```"
    for title, text in sections(value).items():
        if title:
            yield f"**{title}**"
        if title in LIST_SECTIONS:
            yield "\n".join(_list_item(*entry) for entry in entries(text))
        else:
            text = text.replace("  # doctest: +SKIP", "")
            yield re.sub(r"^>>> .*(?:\n.+)*", lambda m: f"```pycon\n{m[0]}\n```", text, flags=re.M)


def _list_item(name: str, kind: str, description: str) -> str:
    head = f"`{name}` ({kind})" if kind else name
    return f"- {head}" + (f":\n{textwrap.indent(description, '  ')}" if description else "")


def page(module_names: list[str]) -> str:
    blocks = ["<!-- Written by 'make api' from the docstrings. Edit those, not this file. -->"]
    for module_name in module_names:
        objects = dict(public_objects(module_name))
        blocks += [f"# {module_name}", sections(importlib.import_module(module_name))[""]]
        blocks.append(" · ".join(f"[`{name}`](#{name.lower()})" for name in objects))
        for name, value in objects.items():
            if value.__name__ != name:
                blocks += [f"## {name}", f"Another name for `{value.__name__}`."]
                continue
            blocks += describe(name, value, "##")
            for method, member in (public_methods(value) if inspect.isclass(value) else {}).items():
                blocks += describe(f"{name}.{method}", member, "###")
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    for title, modules in PAGES.items():
        (FOLDER / f"{title}.md").write_text(page(modules), encoding="utf-8")
