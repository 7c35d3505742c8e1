"""What a running notebook finds out about how it was started."""

import ast
from collections.abc import Sequence
from pathlib import Path

from IPython.core.getipython import get_ipython

from nearsight.study.runner.parameters import CHECKS, RUN_CHECKS, unknown_name
from nearsight.study.runner.plan import notebook_folder

DEFAULT_DATA = "../data"  # as every notebook's parameters cell has it
INJECTED_CELL = "# Parameters\n"  # how the cell that papermill adds begins


def executed_cells() -> list[str]:
    """The code of the cells that have run. There are none outside a notebook."""
    shell = get_ipython()
    return list(shell.user_ns.get("In", [])) if shell else []


def _assigned_names(cell: str) -> set[str]:
    try:
        nodes = ast.walk(ast.parse(cell))
    except SyntaxError:
        return set()
    return {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def injected_parameters(cells: Sequence[str]) -> tuple[set[str], set[str]]:
    """The names that papermill set: those that the notebook declares, and those that it does not.

    papermill only warns of a misspelt name, and the notebook would then run with the default. So a
    name that no notebook takes is refused.
    """
    declared: set[str] = set()
    for cell in cells:
        names = _assigned_names(cell)
        if cell.startswith(INJECTED_CELL) and "profile" in declared:
            names = {name for name in names if not name.startswith("PAPERMILL_")}
            if misspelt := sorted(names - declared - {*RUN_CHECKS, *CHECKS}):
                raise unknown_name("parameter", misspelt[0], sorted(declared))
            return names & declared, names - declared
        declared |= names
    return set(), set()


def find_notebook(name: str) -> Path | None:
    """JupyterLab starts a kernel beside the notebook. papermill starts it in the current folder."""
    files = (folder / f"{name}.ipynb" for folder in (Path("notebooks"), Path(), notebook_folder()))
    return next((file.absolute() for file in files if file.is_file()), None)


def default_data(notebook: Path | None) -> Path:
    """The `data` folder beside the notebook's folder, wherever the kernel was started."""
    from_here = Path(DEFAULT_DATA).resolve()
    if notebook is None:
        return from_here
    beside_notebooks = notebook.parent.parent / "data"
    if notebook.parent == Path("notebooks").absolute():
        return beside_notebooks
    # A renamed copy of the notebook may be running in a folder that has its own ../data.
    return from_here if from_here.is_dir() or not beside_notebooks.is_dir() else beside_notebooks
