"""What a run will do. Everything that can be refused is refused here, before any work."""

import ast
import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import nbformat

from nearsight._core.errors import NearsightError, choose
from nearsight._core.paths import expanded
from nearsight.encoders import Encoder
from nearsight.study.runner.availability import availability
from nearsight.study.runner.profiles import PROFILES, Profile, configure

RUN_OPTIONS = ("profile", "data", "output")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Notebook:
    file: Path
    title: str
    parameters: dict[str, Any]
    left_out: list[str] = field(default_factory=list)  # the datasets that it does without
    lacking: list[str] = field(default_factory=list)  # those for want of which it is skipped

    @property
    def name(self) -> str:
        return self.file.stem


def notebook_folder() -> Path:
    """The checkout's notebooks, or else those installed with the package."""
    installed = Path(__file__).parents[1] / "notebooks"
    return installed if installed.is_dir() else Path(__file__).parents[4] / "notebooks"


def read_notebook(file: Path) -> Notebook:
    """Its title, and the defaults in its `parameters` cell."""
    cells = nbformat.read(file, as_version=4).cells
    sources = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    try:
        (source,) = sources
        statements: list[Any] = ast.parse(source).body
        defaults = {line.targets[0].id: ast.literal_eval(line.value) for line in statements}
    except (ValueError, SyntaxError, AttributeError) as error:
        raise NearsightError(
            f"{file} needs one cell tagged 'parameters', with only lines like 'seed = 0'."
        ) from error
    return Notebook(file, cells[0].source.partition("\n")[0].lstrip("# "), defaults)


def _unknown(kind: str, name: str, known: Iterable[str]) -> NearsightError:
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return NearsightError(f"There is no {kind} {name!r}.{hint} Choose from: {', '.join(known)}.")


def select(names: Sequence[str], folder: Path) -> list[Path]:
    """Notebooks by name, file, number or name without the number. No names means all."""
    files = sorted(folder.glob("[0-9][0-9]_*.ipynb"))
    aliases = {
        alias: file
        for file in files
        for alias in (file.stem, file.stem[:2], str(int(file.stem[:2])), file.stem[3:])
    }
    wanted = [Path(name).name.lower().removesuffix(".ipynb") for name in names]
    for name in wanted:
        if name not in aliases:
            raise _unknown("notebook", name, (file.stem for file in files))
    return sorted({aliases[name] for name in wanted}) or files


def _typed(name: str, text: str, default: object) -> object:
    """The text of `-p name text`, as the type of the parameter's default."""
    try:
        if isinstance(default, bool):
            return _TRUTH[text.strip().lower()]
        return type(default)(text) if isinstance(default, int | float) else text
    except (KeyError, ValueError):
        kinds = {bool: "true or false", int: "a whole number", float: "a number"}
        raise NearsightError(f"{name} must be {kinds[type(default)]}, not {text!r}.") from None


def plan(
    files: Sequence[Path], profile: str, data: Path, output: Path, overrides: Mapping[str, str]
) -> list[Notebook]:
    """The notebooks with their final parameters. Each takes only those that it declares."""
    choose(PROFILES, profile, "profile")
    notebooks = [read_notebook(file) for file in files]
    declared = {name for notebook in notebooks for name in notebook.parameters} - set(RUN_OPTIONS)
    for name in overrides:
        if name in RUN_OPTIONS:
            raise NearsightError(f"Set {name} with --{name}, not with -p.")
        if name not in declared:
            raise _unknown("parameter", name, sorted(declared))

    data = expanded(data).absolute()
    options = {"profile": profile, "data": str(data), "output": str(output.absolute())}
    settings = {setting.name for setting in fields(Profile)}
    for notebook in notebooks:
        parameters = notebook.parameters
        parameters |= {
            name: _typed(name, overrides[name], parameters[name])
            for name in overrides
            if name in parameters
        }
        parameters |= options
        chosen = configure(
            profile, **{name: parameters[name] for name in parameters if name in settings}
        )
        if not 0 <= parameters.get("seed", 0) < 2**31:
            raise NearsightError("seed must be from 0 to 2147483647.")
        if parameters.get("weights"):  # the notebooks run in another folder
            parameters["weights"] = str(expanded(parameters["weights"]).absolute())
            Encoder(chosen.encoder, weights=parameters["weights"])
        found = availability(parameters, chosen, data)
        parameters |= found.parameters
        notebook.left_out.extend(found.left_out)
        notebook.lacking.extend(found.lacking)
    return notebooks
