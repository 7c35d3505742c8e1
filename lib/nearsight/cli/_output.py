"""Captions on standard output, each as soon as it is ready."""

import csv
import html
import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from itertools import groupby
from typing import Any

from nearsight._core.markup import spreadsheet_text
from nearsight.captioning import Caption, Cue
from nearsight.cli._options import printable
from nearsight.media.views import page_html

UNFAMILIAR = "the corpus has nothing like this picture"
CONFIDENCE_MEANS = "how familiar the picture is, not how likely the caption is to be right"
ONLY_FOR_VIEWS = ("frame", "corpus_frame", "shot")


def write_text(captions: Iterable[Caption]) -> None:
    for result in captions:
        nearest = ", ".join(f"{near.id} ({near.distance})" for near in result.neighbours[:3])
        lines = [f"{result.file}: {result.caption}"]
        if not result.confident:
            lines = [f"{result.file}: {UNFAMILIAR}", f"    best guess: {result.caption}"]
        if result.confidence is not None:
            lines.append(f"    confidence: {result.confidence:.2f} ({CONFIDENCE_MEANS})")
        if result.parts and len(result.parts) > 1:
            lines += [f'    "{p.text}" from {p.source}: {p.caption}' for p in result.parts]
        else:
            lines.append(f"    source: {result.source}")
        lines.append(f"    nearest: {nearest}")
        lines += [f"    or: {other}" for other in result.runners_up]
        print(*map(printable, lines), sep="\n", flush=True)


def _fields(caption: Caption) -> dict[str, Any]:
    """The caption's fields, without those that `paper` does not give."""
    fields = asdict(caption, dict_factory=lambda pairs: {k: v for k, v in pairs if v is not None})
    if caption.confidence is None:
        del fields["confident"]
    for neighbour in fields["neighbours"]:  # 300 captions a line would bury the answer
        del neighbour["caption"], neighbour["support"]
    return {name: value for name, value in fields.items() if name not in ONLY_FOR_VIEWS}


def write_json(captions: Iterable[Caption]) -> None:
    for result in captions:
        print(json.dumps(_fields(result)), flush=True)


def write_vtt(cues: Iterable[Cue]) -> None:
    """Consecutive shots with the same caption share a cue. An unfamiliar shot gets none."""

    def clock(seconds: float) -> str:
        minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
        return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"

    groups = groupby(cues, lambda cue: cue.caption.caption if cue.caption.confident else None)
    for number, (text, (*shots,)) in enumerate(groups):
        times = f"{clock(shots[0].start)} --> {clock(shots[-1].end)}"
        block = f"NOTE {clock(shots[0].start)} to {clock(shots[-1].end)}: {UNFAMILIAR}"
        if text is not None:
            block = f"{times}\n{html.escape(printable(' '.join(text.split())), quote=False)}"
        print("\n" if number else "WEBVTT\n\n", block, sep="", flush=True)


def write_csv(captions: Iterable[Caption], with_confidence: bool, with_parts: bool) -> None:
    table = csv.writer(sys.stdout, lineterminator="\n")
    columns = ["file", "caption", "source", "agreement", "neighbours", "distances", "runners_up"]
    table.writerow(
        columns
        + ["confidence", "confident"] * with_confidence
        + ["parts", "part_sources"] * with_parts
    )
    for result in captions:
        ids = "|".join(near.id for near in result.neighbours)
        distances = "|".join(str(near.distance) for near in result.neighbours)
        row = [
            result.file,
            result.caption,
            result.source,
            round(result.agreement, 3),
            ids,
            distances,
        ]
        row.append("|".join(result.runners_up))
        row += [round(result.confidence or 0, 3), result.confident] * with_confidence
        if result.parts:
            row += [
                "|".join(str(getattr(part, name)) for part in result.parts)
                for name in ("text", "source")
            ]
        table.writerow(map(spreadsheet_text, row))


def write_html(captions: Iterable[Caption], skipped: list[str]) -> None:
    """`skipped` grows while the captions are made. The page reads it after the last one."""
    sys.stdout.writelines(page_html("captions", captions, "Captions", skipped=skipped))
