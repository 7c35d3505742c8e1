"""The rules of the layout, checked on every module's source."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nearsight

ROOT = Path(nearsight.__file__).parent
LAYERS = [
    {"_core"},
    {"_storage"},
    {"_parallel"},
    {"fisher", "hashing", "media", "metrics"},
    {"datasets", "encoders"},
    {"annotation", "captioning", "search"},
    {"study"},
    {"benchmarks"},
    {"cli"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
PUBLIC = set().union(*LAYERS[3:6])


def parse(sources):
    return {name: ast.parse(text) for name, text in sources.items()}


@pytest.fixture(scope="module")
def modules():
    def name(file):
        parts = file.relative_to(ROOT.parent).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    return parse({name(file): file.read_text() for file in ROOT.rglob("*.py")})


def package_of(name):
    return [*name.split("."), ""][1]


def imported_names(tree):
    """Everything of Nearsight's that is imported, in functions too, by its full dotted name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would escape these checks"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name for name in names if name.startswith("nearsight."))


def upward_imports(modules):
    return [
        (module, name)
        for module, tree in modules.items()
        for name in imported_names(tree)
        if package_of(name) != package_of(module)
        and LEVEL.get(package_of(name), LEVEL["_parallel"]) >= LEVEL.get(package_of(module), 99)
    ]


def private_imports(modules):
    return [
        (module, name)
        for module, tree in modules.items()
        for name in imported_names(tree)
        if package_of(name) in PUBLIC - {package_of(module)} and "._" in name
    ]


def private_attributes(modules):
    """Uses of `thing._name`, where another package defines `_name` and this one does not."""
    defined, used = {}, set()
    for module, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                defined.setdefault(node.name, set()).add(package_of(module))
            elif isinstance(node, ast.Attribute) and re.match(r"_[^_]", node.attr):
                if ast.unparse(node.value) == "self":
                    defined.setdefault(node.attr, set()).add(package_of(module))
                else:
                    used.add((module, node.attr))
    return sorted(
        (module, name)
        for module, name in used
        if package_of(module) not in defined.get(name, {package_of(module)})
    )


def cycle(modules):
    def module_of(name):
        return name if name in modules else name.rpartition(".")[0]

    # A module may name itself, in a function that is sent to a cluster's workers.
    graph = {
        module: set(map(module_of, imported_names(tree))) - {module}
        for module, tree in modules.items()
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


RULES = {
    upward_imports: {"nearsight.hashing.a": "def f():\n import nearsight.search.b"},
    private_imports: {"nearsight.study.a": "from nearsight.search import _b"},
    private_attributes: {
        "nearsight.study.a": "captioner._m = 1",
        "nearsight.captioning.b": "def f(self): self._m = 2",
    },
    cycle: {
        "nearsight.cli.a": "from nearsight.cli import b",
        "nearsight.cli.b": "def f():\n from nearsight.cli.a import g",
    },
}


@pytest.mark.parametrize("rule", RULES)
def test_no_module_breaks_a_rule(rule, modules):
    assert rule(parse(RULES[rule])) != []  # the check does see a breach
    assert rule(modules) == []


def test_every_package_has_its_layer(modules):
    assert {package_of(module) for module in modules} == {*LEVEL, "", "__main__"}


def test_the_manual_marks_every_shared_module_as_unstable(modules):
    shared = {
        ".".join(module.split(".")[1:3])
        for module in modules
        if package_of(module) in PUBLIC and module.count(".") == 2 and "._" not in module
    }
    text = (ROOT.parents[1] / "docs/library.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", text.partition("## What is stable")[2], re.M)
    assert {
        f"{package}.{name}" for package, row in rows for name in re.findall(r"`(\w+)`", row)
    } == shared


def test_torch_is_imported_only_to_run_a_network():
    imports = "; ".join(f"import nearsight.{package}" for package in LEVEL)
    code = f"{imports}; import sys; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
