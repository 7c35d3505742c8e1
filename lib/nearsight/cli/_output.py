"""Captions on standard output, each as soon as it is ready."""

import csv
import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from functools import lru_cache, partial

from nearsight._markup import picture_or_blank, spreadsheet_text, templates
from nearsight.captioning import Caption
from nearsight.cli._options import printable

SHOWN = 5  # neighbours; JSON has them all


def write_text(captions: Iterable[Caption]) -> None:
    for each in captions:
        nearest = ", ".join(f"{one.id} ({one.distance})" for one in each.neighbours[:3])
        lines = [f"{each.file}: {each.caption}", f"    nearest: {nearest}"]
        lines += [f"    or: {other}" for other in each.runners_up]
        print(*map(printable, lines), sep="\n", flush=True)


def write_json(captions: Iterable[Caption]) -> None:
    for each in captions:
        print(json.dumps(asdict(each)), flush=True)


def write_csv(captions: Iterable[Caption]) -> None:
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(
        ["file", "caption", "source", "agreement", "neighbours", "distances", "runners_up"]
    )
    for each in captions:
        ids = "|".join(one.id for one in each.neighbours)
        distances = "|".join(str(one.distance) for one in each.neighbours)
        row = [each.file, each.caption, each.source, round(each.agreement, 3), ids, distances]
        table.writerow(map(spreadsheet_text, [*row, "|".join(each.runners_up)]))


def write_html(captions: Iterable[Caption], frame: str) -> None:
    picture = lru_cache(4096)(
        partial(picture_or_blank, frame="first" if frame == "first" else "middle")
    )
    page = templates.get_template("contact_sheet.html")
    sys.stdout.writelines(
        page.generate(title="Captions", captions=captions, picture=picture, shown=SHOWN)
    )
