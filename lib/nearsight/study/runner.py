"""Running notebooks through papermill, one kernel each, into a folder of results."""

import json
import logging
import sys
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError

from nearsight._errors import NearsightError
from nearsight.study.plan import Notebook
from nearsight.study.record import new_record, read_record, write_record
from nearsight.study.site import FILE_FOLDERS, write_site


def run(notebooks: Sequence[Notebook], profile: str, output: Path) -> bool:
    """Whether all succeeded. The site is rewritten after each, and keeps the other chapters."""
    record = read_record(output) if (output / "record.json").exists() else new_record(profile)
    if record["profile"] != profile:
        raise NearsightError(f"{output} holds a {record['profile']} run. Choose another --output.")
    (output / "notebooks").mkdir(parents=True, exist_ok=True)
    for place, notebook in enumerate(notebooks, start=1):
        print(f"[{place}/{len(notebooks)}] {notebook.name}", file=sys.stderr)
        _forget(record["chapters"].pop(notebook.name, {}), output)
        write_record(output, record)
        chapter = record["chapters"][notebook.name] = _execute(notebook, output)
        write_record(output, record)
        write_site(output, record)
        print(
            f"      {chapter['failure'] or 'done in {seconds} s'.format(**chapter)}",
            file=sys.stderr,
        )
    return not any(record["chapters"][notebook.name]["failure"] for notebook in notebooks)


def _forget(chapter: dict[str, Any], output: Path) -> None:
    """Remove the files of a chapter's last run, which the next may not all replace."""
    for folder in FILE_FOLDERS:
        for file in (output / folder).glob("*"):
            if f"{folder}/{file.name}" in chapter.get("files", []):
                file.unlink()


def _execute(notebook: Notebook, output: Path) -> dict[str, Any]:
    executed = output.absolute() / "notebooks" / notebook.file.name
    summary = executed.with_suffix(".json")  # where `Chapter` leaves what it has to record
    summary.unlink(missing_ok=True)
    started, clock, failure = datetime.now(UTC), time.perf_counter(), ""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # it would repeat every warning
    try:
        papermill.execute_notebook(
            notebook.file,
            executed,
            notebook.parameters,
            kernel_name="python3",
            cwd=notebook.file.parent,
            progress_bar={"desc": "      cells", "leave": False},
            stderr_file=sys.stderr,
            extra_arguments=["--log-level=ERROR"],
        )
    except papermill.PapermillExecutionError as error:
        ours = error.ename in ("NearsightError", "UnreadableFile")
        failure = _failure(executed, error.evalue if ours else f"{error.ename}: {error.evalue}")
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
    }
    if summary.exists():
        chapter |= json.loads(summary.read_text())
        summary.unlink()
    return chapter


def _last_started(executed: Path) -> tuple[int, str, str]:
    """The number in the source notebook, first line and status of the last cell that began."""
    added = {"injected-parameters", "papermill-error-cell-tag"}
    cells = nbformat.read(executed, as_version=4).cells
    own = [cell for cell in cells if not added & set(cell.metadata.get("tags", []))]
    begun = [cell for cell in own if cell.metadata.papermill.status != "pending"] or own[:1]
    return len(begun), begun[-1].source.partition("\n")[0], begun[-1].metadata.papermill.status


def _failure(executed: Path, cause: str) -> str:
    number, first_line, _ = _last_started(executed)
    return f"{executed.stem} failed in cell {number} ({first_line}): {cause}"
