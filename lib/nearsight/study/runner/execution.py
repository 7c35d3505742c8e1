"""Running notebooks through papermill, one kernel each, into a folder of results."""

import logging
import sys
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from nearsight._core.errors import NearsightError
from nearsight.study.report.record import (
    Record,
    new_record,
    read_chapter,
    read_record,
    write_record,
)
from nearsight.study.report.site import FILE_FOLDERS, foreign_files, write_site
from nearsight.study.runner.interruption import Interruption
from nearsight.study.runner.plan import Notebook
from nearsight.study.runner.profiles import PROFILES

# Python's last garbage collection takes seconds once torch is loaded.
QUICK_EXIT = "import atexit, gc; atexit.register(gc.freeze)"


class _ThisPython(AsyncKernelManager):
    """A user's own kernel called python3 may belong to an environment without Nearsight."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **settings)


def run(notebooks: Sequence[Notebook], profile: str, output: Path) -> bool:
    """Whether some ran and none failed. The site is rewritten after each.

    A notebook that fails, is interrupted or is skipped for want of data replaces no results.
    """
    record = read_record(output) if (output / "record.json").exists() else new_record(profile)
    if record["profile"] != profile:
        raise NearsightError(f"{output} holds a {record['profile']} run. Choose another --output.")
    if foreign := foreign_files(output, [notebook.name for notebook in notebooks], record):
        raise NearsightError(
            f"The results would replace {foreign[0]}, which no earlier run wrote. Choose another "
            "--output."
        )
    (output / "notebooks").mkdir(parents=True, exist_ok=True)
    skipped, failures = record.setdefault("skipped", {}), []
    for number, notebook in enumerate(notebooks, start=1):
        print(f"[{number}/{len(notebooks)}] {notebook.name}", file=sys.stderr)
        with Interruption() as interruption:
            if notebook.lacking:
                skipped[notebook.name] = {"title": notebook.title, "reasons": notebook.lacking}
                _say("Skipped:", *notebook.lacking)
            else:
                _say(*notebook.left_out)
                chapter = _run_one(notebook, record, output, interruption)
                skipped.pop(notebook.name, None)
                failures.append(chapter["failure"])
                _say(chapter["failure"] or f"done in {chapter['seconds']} s")
            write_record(output, record)
            write_site(output, record, PROFILES[profile].notice)
    if names := [notebook.name for notebook in notebooks if notebook.lacking]:
        print(f"Skipped for want of data: {', '.join(names)}.", file=sys.stderr)
    return bool(failures) and not any(failures)


def _say(*lines: str) -> None:
    sys.stderr.writelines(f"      {line}\n" for line in lines)


def _run_one(
    notebook: Notebook, record: Record, output: Path, interruption: Interruption
) -> dict[str, Any]:
    earlier = record["chapters"].get(notebook.name, {})
    with TemporaryDirectory(prefix=".running-", dir=output.absolute()) as stage:
        chapter = _execute(notebook, Path(stage), interruption)
        interruption.check()
        if chapter["failure"] and earlier and not earlier["failure"]:
            earlier["failed_rerun"] = chapter["failure"]
            executed = Path(stage, "notebooks", notebook.file.name)
            executed.replace(output / "notebooks" / f"{notebook.name}.failed.ipynb")
        else:
            _remove_files(notebook.name, earlier, output)
            for file in list(Path(stage).glob("*/*")):
                (output / file.parent.name).mkdir(exist_ok=True)
                file.replace(output / file.relative_to(stage))
            record["chapters"][notebook.name] = chapter
    return chapter


def _remove_files(name: str, chapter: dict[str, Any], output: Path) -> None:
    """Remove the files of a chapter's last run, which the next may not all replace."""
    (output / "notebooks" / f"{name}.failed.ipynb").unlink(missing_ok=True)
    files = list(chapter.get("files", []))
    if (run_by_hand := output / "notebooks" / f"{name}.json").exists():
        files += read_chapter(run_by_hand)["files"]
        run_by_hand.unlink()
    for folder in FILE_FOLDERS:
        for file in (output / folder).glob("*"):
            if f"{folder}/{file.name}" in files:
                file.unlink()


def _execute(notebook: Notebook, output: Path, interruption: Interruption) -> dict[str, Any]:
    executed = output / "notebooks" / notebook.file.name
    executed.parent.mkdir()
    summary = executed.with_suffix(".json")  # where the `Recorder` leaves its record
    started, clock, failure = datetime.now(UTC), time.perf_counter(), ""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # it would repeat every warning
    # The kernel starts beside the notebook, but `module:name` may be in the user's folder.
    startup = f"{QUICK_EXIT}; import sys; sys.path.append({str(Path.cwd())!r})"
    try:
        papermill.execute_notebook(
            notebook.file,
            executed,
            notebook.parameters | {"output": str(output)},
            kernel_name="python3",
            cwd=notebook.file.parent,
            progress_bar={"desc": "      cells", "leave": False},
            stderr_file=interruption,
            on_cell_start=interruption.check,
            kernel_manager_class=_ThisPython,
            extra_arguments=["--log-level=ERROR", f"--IPKernelApp.exec_lines={startup}"],
        )
    except papermill.PapermillExecutionError as error:
        is_ours = error.ename in ("NearsightError", "UnreadableFile")
        failure = _failure(executed, error.evalue if is_ours else f"{error.ename}: {error.evalue}")
    except DeadKernelError:
        failure = _failure(executed, "its Python process died, perhaps for want of memory.")
    if not failure and _last_started(executed)[2] != "completed":
        raise KeyboardInterrupt  # papermill swallows it
    chapter = {
        "title": notebook.title,
        "failure": failure,
        "started": started.isoformat(timespec="seconds"),
        "seconds": round(time.perf_counter() - clock),
        "parameters": notebook.parameters,
        "left_out": notebook.left_out,
    }
    if summary.exists():
        chapter |= read_chapter(summary) | {"title": notebook.title}
        summary.unlink()
    return chapter


def _last_started(executed: Path) -> tuple[int, str, str]:
    """The number in the source notebook, first line and status of the last cell that began."""
    added = {"injected-parameters", "papermill-error-cell-tag"}
    cells = nbformat.read(executed, as_version=4).cells
    original = [cell for cell in cells if not added & set(cell.metadata.get("tags", []))]
    begun = [cell for cell in original if cell.metadata.papermill.status != "pending"] or original[
        :1
    ]
    return len(begun), begun[-1].source.partition("\n")[0], begun[-1].metadata.papermill.status


def _failure(executed: Path, cause: str) -> str:
    number, first_line, _ = _last_started(executed)
    return f"{executed.stem} failed in cell {number} ({first_line}): {cause}"
