"""`docs/results.md` and its plots, from a run. Only numbers and plots leave the run's folder."""

import json
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError
from nearsight.datasets.text_files import read_lines
from nearsight.study.report.measurement import Measurement, describe
from nearsight.study.report.record import Record, is_run, read_run

_SIGNATURE = "`nearsight report` wrote this page"


def _text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|$]|<(?! ))", r"\\\1", text)


def markdown_table(
    columns: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[bool] = ()
) -> str:
    rule = ["--:" if right else "---" for right in numeric or [False] * len(columns)]
    lines = [map(_text, columns), rule, *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _find_runs(folder: Path) -> list[Path]:
    """The folder itself, or else the runs in it, as a sweep leaves them. 64 comes before 128."""
    if folder.suffix == ".ipynb":
        raise NearsightError(
            f"{folder} is a notebook. Run it with '-p output FOLDER', and report that folder."
        )
    if is_run(folder) or not folder.is_dir():
        return [folder]
    if runs := list(filter(is_run, folder.iterdir())):
        return sorted(runs, key=lambda run: re.sub(r"\d+", lambda n: n[0].zfill(12), run.name))
    raise NearsightError(
        f"{folder} holds no results. A notebook saves them only if its output parameter is set."
    )


def _finished_chapters(record: Record, run: Path) -> list[dict[str, Any]]:
    """Those with claims. If there are none, those with tables or figures."""
    chapters = list(record["chapters"].values())
    for chapter in chapters:
        if failure := chapter["failure"] or chapter.get("failed_rerun"):
            raise NearsightError(f"The run in {run} is incomplete: {failure}")
    if skipped := sorted(record.get("skipped", {}).keys() - record["chapters"].keys()):
        raise NearsightError(f"The run in {run} is incomplete: {', '.join(skipped)} lacked data.")
    for key in ("claims", "exhibits"):
        if found := [chapter for chapter in chapters if chapter.get(key)]:
            return found
    raise NearsightError(f"The run in {run} has no chapter with results.")


def write_report(folder: Path, docs: Path, benchmarks: Path | None) -> Path:
    records = {run: read_run(run) for run in _find_runs(folder)}
    chapters = [
        (run, chapter)
        for run, record in records.items()
        for chapter in _finished_chapters(record, run)
    ]
    page = docs / "results.md"
    if page.exists() and _SIGNATURE.encode() not in page.read_bytes():
        raise NearsightError(f"{page} is not an earlier report. Choose another --docs.")

    if folder in records and not any(chapter.get("by_hand") for _, chapter in chapters):
        profile = records[folder]["profile"]
        source = f"`python run_all.py --profile {profile}`; `make results` repeats both"
    else:
        source = "notebooks that were run with the parameters below"
    notices = " ".join(dict.fromkeys(chapter["settings"]["notice"] for _, chapter in chapters))
    blocks = [
        "# Results",
        f"{_SIGNATURE} from {source}. {notices} [Method](method.md) explains the verdicts, "
        "and [Data](data.md) describes and credits the datasets.",
    ]
    for run, chapter in chapters:
        blocks += _chapter(chapter, run, docs, run_name="" if run == folder else run.name)
    if benchmarks:
        blocks += _benchmarks(benchmarks)
    docs.mkdir(parents=True, exist_ok=True)
    page.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return page


def _chapter(chapter: dict[str, Any], run: Path, docs: Path, run_name: str) -> list[str]:
    """`run_name` tells the runs of a sweep apart, in the headings and the figures' names."""
    claims = [
        [
            c["text"],
            c["dataset"],
            c["measure"],
            "{ratio} ({low} to {high})".format(**c).removesuffix(" (– to –)"),
            c["needs"],
            c["verdict"],
        ]
        for c in chapter["claims"]
    ]
    absent = " and ".join(chapter.get("absent", []))
    blocks = [
        f"## {chapter['title']}" + f" ({_text(run_name)})" * bool(run_name),
        _text(chapter["finding"] + f" This run did without {absent}." * bool(absent)),
    ]
    if (run_name or chapter.get("by_hand")) and (used := chapter.get("used_parameters")):
        pairs = (f"{name} = {value}" for name, value in used.items() if value not in ("", None))
        blocks.append(_text(f"Parameters: {'; '.join(pairs)}."))
    if claims:
        headings = ["Claim", "Data", "Measure", "Ratio (95%)", "Needs", "Verdict"]
        blocks.append(markdown_table(headings, claims))
    for result in chapter["exhibits"]:
        blocks.append(_text(result["caption"]))
        if "file" in result:
            (docs / "figures").mkdir(parents=True, exist_ok=True)
            figure = run / result["file"]
            prefix = re.sub(r"[^\w.-]+", "-", run_name) + "_" * bool(run_name)
            shutil.copy(figure, docs / (copy := f"figures/{prefix}{figure.name}"))
            blocks.append(f"![{_text(figure.stem[3:].replace('-', ' '))}]({copy})")
        else:
            blocks.append(markdown_table(result["columns"], result["rows"], result["numeric"]))
    versions, seeds = chapter["versions"], ", ".join(map(str, chapter["seeds"]))
    encoders = " and ".join(chapter.get("encoders") or [chapter["settings"]["encoder"]])
    return [
        *blocks,
        f"Encoder {_text(encoders)}; seeds {seeds}; {chapter['hardware']['cpu']}; "
        f"Nearsight {versions['nearsight']}, torch {versions['torch']}, NumPy {versions['numpy']}.",
    ]


def _benchmarks(file: Path) -> list[str]:
    try:
        measurements = [Measurement(**json.loads(line)) for _, line in read_lines(file)]
        hardware = measurements[0].hardware
    except (json.JSONDecodeError, TypeError, IndexError) as error:
        raise NearsightError(f"{file} is not the output of 'nearsight bench --json'.") from error
    return [
        "## Benchmarks",
        f"`nearsight bench` on {hardware}. We and the peer take turns in one process, on the same "
        "input and threads. The ratio is the peer's figure over ours: the median over rounds, then "
        "the range. [Benchmarks](benchmarks.md) describes each case.",
        markdown_table(*describe(measurements)),
    ]
