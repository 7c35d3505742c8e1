import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import nearsight

ROOT = Path(nearsight.__file__).parent
LAYERS = [
    {"fisher", "hashing", "media", "metrics"},
    {"datasets", "encoders"},
    {"annotation", "captioning", "search"},
    {"study"},
    {"benchmarks"},
    {"cli"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


@pytest.mark.parametrize("package", sorted(LEVEL))
def test_imports_point_one_way(package):
    imported = {
        node.module.split(".")[1]
        for file in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("nearsight.")
    }
    assert [name for name in imported - {package} if LEVEL.get(name, -1) >= LEVEL[package]] == []


@pytest.mark.parametrize("package", sorted(LEVEL))
def test_public_names_exist_and_are_documented(package):
    module = importlib.import_module(f"nearsight.{package}")
    assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []


def test_torch_is_imported_only_to_run_a_network():
    imports = "; ".join(f"import nearsight.{package}" for package in LEVEL)
    code = f"{imports}; import sys; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
