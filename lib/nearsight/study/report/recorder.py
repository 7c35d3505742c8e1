"""Saving a chapter's tables, figures and captions, and its entry for the record of the run."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from nearsight._core.markup import spreadsheet_text
from nearsight._core.paths import expanded
from nearsight._storage.atomic import atomic_write
from nearsight.datasets import Item
from nearsight.metrics import coco_results
from nearsight.study.report import environment


class Recorder:
    """It writes nothing if `output` is empty."""

    def __init__(self, name: str, output: str, settings: dict[str, Any], seeds: list[int]) -> None:
        self._name, self._output = name, expanded(output) if output else None
        self.record: dict[str, Any] = {
            "settings": settings,
            "seeds": seeds,
            "versions": environment.versions(),
            "hardware": environment.hardware(),
            "data": {},
            "files": [],
        }

    def table(self, name: str, table: pd.DataFrame) -> None:
        text = table.map(spreadsheet_text).to_csv(index=False, lineterminator="\n")
        self._save("tables", name, "csv", text.encode())

    def figure(self, name: str, png: bytes) -> str:
        """Returns the file's path within the output folder."""
        return self._save("figures", name, "png", png)

    def captions(self, name: str, items: Sequence[Item], captions: Sequence[str]) -> None:
        """Save captions in COCO's submission format."""
        text = coco_results([item.id for item in items], captions)
        self._save("captions", name, "json", text.encode())

    def item_scores(
        self, name: str, ids: Sequence[str], measure: str, scores: Mapping[tuple[str, int], Any]
    ) -> None:
        """Save a score for each item, by (method, repeat). The repeats are the run's seeds."""
        table = pd.concat(
            pd.DataFrame({"method": method, "repeat": repeat, "id": ids, measure: list(values)})
            for (method, repeat), values in scores.items()
        )
        text = table.map(spreadsheet_text).to_csv(index=False, lineterminator="\n")
        self._save("scores", name, "csv", text.encode())

    def write_record(self) -> None:
        """Leave the record for the runner, which moves it into `record.json`."""
        self._write(f"notebooks/{self._name}.json", json.dumps(self.record).encode())

    def _save(self, folder: str, name: str, suffix: str, content: bytes) -> str:
        slug = re.sub(r"\W+", "-", name.lower()).strip("-")
        self._write(file := f"{folder}/{self._name[:2]}_{slug}.{suffix}", content)
        self.record["files"].append(file)
        self.write_record()
        return file

    def _write(self, file: str, content: bytes) -> None:
        if self._output:
            (self._output / file).parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._output / file) as draft:
                draft.write_bytes(content)
