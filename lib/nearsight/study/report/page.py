"""Showing a chapter's tables, figures and claims in its notebook."""

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from nearsight._core.markup import templates
from nearsight.datasets import Item
from nearsight.study.report.cells import as_text, printed_table
from nearsight.study.report.claims import Claim
from nearsight.study.report.gallery import Grid, Row, picture_of, strip
from nearsight.study.report.recorder import Recorder
from nearsight.study.report.style import as_png


class Page:
    """Shows each result, and hands it to the `recorder` to be saved."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._published: dict[str, dict[str, Any]] = {}

    def note(self, text: str) -> None:
        _show("note", text)

    def gallery(self, rows: Sequence[Row]) -> None:
        """Pictures and captions. They belong to their datasets, so they are never published."""
        _show("gallery", rows)

    def neighbours(
        self, query: Item, lines: dict[str, str], found: Mapping[str, Sequence[Item]]
    ) -> None:
        """One picture with labelled lines of text, and labelled strips of other pictures."""
        strips = {label: strip(items) for label, items in found.items()}
        self.gallery([Row(picture_of(query), lines, strips)])

    def grids(self, grids: Sequence[Grid]) -> None:
        """Search results, which are never published either."""
        _show("grids", grids)

    def table(
        self, name: str, table: pd.DataFrame, caption: str, keys: Collection[str] = ()
    ) -> None:
        """`keys` names columns of numbers that are settings, not results: see `tidy_table`."""
        self.recorder.table(name, table, caption, keys)
        self._published[f"table {name}"] = shown = printed_table(table, caption)
        _show("table", shown)

    def figure(self, name: str, figure: Figure, caption: str, publish: bool = True) -> None:
        """`publish=False` keeps a figure out of the docs, as one that shows a photo must be."""
        file = self.recorder.figure(name, png := as_png(figure), figure)
        if publish:
            self._published[f"figure {name}"] = {"caption": caption, "file": file}
        _show("figure", base64.b64encode(png).decode(), caption)

    def conclude(self, finding: str, claims: Sequence[Claim] = ()) -> None:
        record = self.recorder.record
        record["finding"], record["exhibits"] = finding, list(self._published.values())
        record["claims"] = [
            asdict(claim) | {key: as_text(getattr(claim, key)) for key in ("ratio", "low", "high")}
            for claim in claims
        ]
        if claims:
            self.recorder.claims(claims)
        self.recorder.write_record()
        _show("conclusion", record)


def _show(macro: str, *arguments: object) -> None:
    html = getattr(templates.get_template("results.html").module, macro)(*arguments)
    style = templates.get_template("results.css").render()
    display({"text/html": f"<style>{style}</style>{html}"}, raw=True)
