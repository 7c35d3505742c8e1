"""Running notebooks through papermill, one kernel each, into a folder of results."""

import json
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
from nbclient.exceptions import DeadKernelError

from nearsight._errors import NearsightError
from nearsight.study.plan import Notebook
from nearsight.study.record import new_record, read_record, write_record
from nearsight.study.site import FILE_FOLDERS, write_site


def run(notebooks: Sequence[Notebook], profile: str, output: Path) -> bool:
    """Whether all succeeded. The site is rewritten after each. A failure replaces no results."""
    record = read_record(output) if (output / "record.json").exists() else new_record(profile)
    if record["profile"] != profile:
        raise NearsightError(f"{output} holds a {record['profile']} run. Choose another --output.")
    (output / "notebooks").mkdir(parents=True, exist_ok=True)
    succeeded = True
    for place, notebook in enumerate(notebooks, start=1):
        print(f"[{place}/{len(notebooks)}] {notebook.name}", file=sys.stderr)
        earlier = record["chapters"].get(notebook.name, {})
        with TemporaryDirectory(prefix=".running-", dir=output.absolute()) as stage:
            chapter = _execute(notebook, Path(stage))
            if chapter["failure"] and earlier and not earlier["failure"]:
                earlier["failed_rerun"] = chapter["failure"]
                executed = Path(stage, "notebooks", notebook.file.name)
                executed.replace(output / "notebooks" / f"{notebook.name}.failed.ipynb")
            else:
                _forget(notebook.name, earlier, output)
                for file in list(Path(stage).glob("*/*")):
                    (output / file.parent.name).mkdir(exist_ok=True)
                    file.replace(output / file.relative_to(stage))
                record["chapters"][notebook.name] = chapter
        write_record(output, record)
        write_site(output, record)
        outcome = chapter["failure"] or f"done in {chapter['seconds']} s"
        print(f"      {outcome}", file=sys.stderr)
        succeeded &= not chapter["failure"]
    return succeeded


def _forget(name: str, chapter: dict[str, Any], output: Path) -> None:
    """Remove the files of a chapter's last run, which the next may not all replace."""
    (output / "notebooks" / f"{name}.failed.ipynb").unlink(missing_ok=True)
    for folder in FILE_FOLDERS:
        for file in (output / folder).glob("*"):
            if f"{folder}/{file.name}" in chapter.get("files", []):
                file.unlink()


def _execute(notebook: Notebook, output: Path) -> dict[str, Any]:
    executed = output / "notebooks" / notebook.file.name
    executed.parent.mkdir()
    summary = executed.with_suffix(".json")  # where `Chapter` leaves what it has to record
    started, clock, failure = datetime.now(UTC), time.perf_counter(), ""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # it would repeat every warning
    try:
        papermill.execute_notebook(
            notebook.file,
            executed,
            notebook.parameters | {"output": str(output)},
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
