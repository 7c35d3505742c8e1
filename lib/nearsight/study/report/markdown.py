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
from nearsight.study.report.record import read_record

_SIGNATURE = "`nearsight report` wrote this page"


def _text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|$]|<(?! ))", r"\\\1", text)


def markdown_table(
    columns: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[bool] = ()
) -> str:
    rule = ["--:" if right else "---" for right in numeric or [False] * len(columns)]
    lines = [map(_text, columns), rule, *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def write_report(run: Path, docs: Path, benchmarks: Path | None) -> Path:
    record = read_record(run)
    for chapter in record["chapters"].values():
        if failure := chapter["failure"] or chapter.get("failed_rerun"):
            raise NearsightError(f"The run in {run} is incomplete: {failure}")
    if skipped := sorted(record.get("skipped", {}).keys() - record["chapters"].keys()):
        raise NearsightError(f"The run in {run} is incomplete: {', '.join(skipped)} lacked data.")
    chapters = [chapter for chapter in record["chapters"].values() if chapter.get("claims")]
    if not chapters:
        raise NearsightError(f"The run in {run} has no chapter with results.")

    page = docs / "results.md"
    if page.exists() and _SIGNATURE.encode() not in page.read_bytes():
        raise NearsightError(f"{page} is not an earlier report. Choose another --docs.")

    profile, notice = record["profile"], chapters[0]["settings"]["notice"]
    blocks = [
        "# Results",
        f"{_SIGNATURE} from `python run_all.py --profile {profile}`; "
        f"`make results` repeats both. {notice} [Method](method.md) explains the verdicts, "
        "and [Data](data.md) describes and credits the datasets.",
    ]
    for chapter in chapters:
        blocks += _chapter(chapter, run, docs)
    if benchmarks:
        blocks += _benchmarks(benchmarks)
    docs.mkdir(parents=True, exist_ok=True)
    page.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return page


def _chapter(chapter: dict[str, Any], run: Path, docs: Path) -> list[str]:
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
        f"## {chapter['title']}",
        _text(chapter["finding"] + f" This run did without {absent}." * bool(absent)),
        markdown_table(["Claim", "Data", "Measure", "Ratio (95%)", "Needs", "Verdict"], claims),
    ]
    for result in chapter["exhibits"]:
        blocks.append(_text(result["caption"]))
        if "file" in result:
            (docs / "figures").mkdir(parents=True, exist_ok=True)
            shutil.copy(run / result["file"], docs / "figures")
            blocks.append(
                f"![{_text(Path(result['file']).stem[3:].replace('-', ' '))}]({result['file']})"
            )
        else:
            blocks.append(markdown_table(result["columns"], result["rows"], result["numeric"]))
    versions, seeds = chapter["versions"], ", ".join(map(str, chapter["seeds"]))
    encoders = " and ".join(chapter.get("encoders") or [chapter["settings"]["encoder"]])
    return [
        *blocks,
        f"Encoder {encoders}; seeds {seeds}; {chapter['hardware']['cpu']}; "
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
