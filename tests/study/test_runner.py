import json
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from nearsight import NearsightError
from nearsight.study.plan import notebook_folder, plan, select
from nearsight.study.record import read_record
from nearsight.study.report import write_report
from nearsight.study.runner import run

PARAMETERS = 'profile = "demo"\ndata = ""\noutput = ""\nseed = 0\nflag = True'
CHAPTER = """import pandas as pd
from nearsight.study.chapter import Chapter
chapter = Chapter("01_good", profile, data, output, seed)
chapter.table(f"seed {seed}", pd.DataFrame({"flag": [flag]}), "A table.")
chapter.conclude("All is well.")"""


@pytest.fixture
def folder(tmp_path):
    sources = {"01_good": CHAPTER, "02_bad": "1 / 0", "03_killed": "import os; os._exit(9)"}
    for name, source in sources.items():
        parameters = new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]})
        cells = [new_markdown_cell(f"# {name}\n$$x^2$$"), parameters, new_code_cell(source)]
        metadata = {"kernelspec": {"name": "python3", "display_name": "", "language": "python"}}
        nbformat.write(new_notebook(cells=cells, metadata=metadata), tmp_path / f"{name}.ipynb")
    return tmp_path


def run_in(folder, names, **overrides):
    output = folder / "out"
    return run(plan(select(names, folder), "demo", folder, output, overrides), "demo", output)


def test_a_failure_names_its_cell_and_spares_the_rest(folder, capsys):
    assert not run_in(folder, [], flag="false")
    errors, index = capsys.readouterr().err, (folder / "out/index.html").read_text()
    assert "02_bad failed in cell 3 (1 / 0): ZeroDivisionError" in errors
    assert "03_killed failed in cell 3 (import os; os._exit(9)): its Python process died" in errors
    assert "All is well." in index and "ZeroDivisionError" in index
    assert (folder / "out/tables/01_seed-0.csv").read_text() == "flag\nFalse\n"
    with pytest.raises(NearsightError, match="incomplete"):
        write_report(folder / "out", folder / "docs", None)

    assert run_in(folder, ["good"], seed="3")
    assert [file.name for file in (folder / "out/tables").iterdir()] == ["01_seed-3.csv"]
    chapters = read_record(folder / "out")["chapters"]
    assert list(chapters) == ["01_good", "02_bad", "03_killed"]
    assert chapters["01_good"]["seeds"] == [3, 4]


def test_a_failed_rerun_keeps_the_earlier_results(folder):
    assert run_in(folder, ["good"])
    notebook = folder / "01_good.ipynb"
    notebook.write_text(notebook.read_text().replace("chapter.conclude", "chapter.misspelt"))
    assert not run_in(folder, ["good"], seed="3")
    assert [file.name for file in (folder / "out/tables").iterdir()] == ["01_seed-0.csv"]
    index = (folder / "out/index.html").read_text()
    assert "All is well." in index and "misspelt" in index
    assert (folder / "out/notebooks/01_good.failed.ipynb").exists()


def test_weights_are_checked_before_any_work(tmp_path):
    files = select(["2"], notebook_folder())
    for profile, message in (("demo", "Only vgg16"), ("paper", "No such file")):
        with pytest.raises(NearsightError, match=message):
            plan(files, profile, tmp_path, tmp_path, {"weights": str(tmp_path / "none.pth")})


def test_notebooks_have_several_names(folder):
    for name in ("02_bad", "2", "02", "Bad", "notebooks/02_bad.ipynb"):
        assert select([name], folder) == [folder / "02_bad.ipynb"]


@pytest.mark.parametrize(
    ("record", "message"),
    [({"format": 2}, "newer Nearsight"), ({"format": 1, "profile": "small"}, "holds a small run")],
)
def test_another_run_is_not_overwritten(record, message, folder):
    (folder / "out").mkdir()
    (folder / "out/record.json").write_text(json.dumps(record))
    with pytest.raises(NearsightError, match=message):
        run_in(folder, ["good"])


@pytest.mark.parametrize("file", select([], notebook_folder()), ids=lambda file: file.stem)
def test_committed_notebooks_are_clean_and_take_parameters(file):
    notebook = nbformat.read(file, as_version=4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    (planned,) = plan([file], "paper", Path(), Path(), {"seed": "4"})
    assert (planned.parameters["seed"], planned.parameters["profile"]) == (4, "paper")
