"""A notebook's link to the run: its settings and data come in, its exhibits and claims go out."""

import base64
import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from nearsight._core.markup import spreadsheet_text, templates
from nearsight._core.paths import expanded
from nearsight._storage.atomic import atomic_write
from nearsight._storage.fingerprint import digest
from nearsight.datasets import Dataset, Item
from nearsight.datasets.catalogue import is_present
from nearsight.datasets.demo import DEMOS
from nearsight.encoders import Encoder
from nearsight.metrics import coco_results
from nearsight.metrics.meteor import aligner
from nearsight.study.chapters.gmm_fisher_gpu.photos import workload
from nearsight.study.chapters.gmm_fisher_gpu.workload import Workload
from nearsight.study.report import environment
from nearsight.study.report.claims import Claim
from nearsight.study.report.style import as_png
from nearsight.study.runner.profiles import configure
from nearsight.study.splits import FRAMES, SPLITS, Clips, Part, Splits, encode, open_dataset


def slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower()).strip("-")


def as_text(value: object) -> str:
    """A cell of a table, as it is printed."""
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{1 if abs(value) >= 10 else 3}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _show(macro: str, *arguments: object) -> None:
    html = getattr(templates.get_template("exhibits.html").module, macro)(*arguments)
    style = templates.get_template("exhibits.css").render()
    display({"text/html": f"<style>{style}</style>{html}"}, raw=True)


class Chapter:
    """Shows each exhibit in the notebook and, if `output` names a folder, saves it there too."""

    def __init__(
        self,
        name: str,
        profile: str,
        data: str,
        output: str,
        seed: int,
        weights: str = "",
        **overrides: Any,
    ) -> None:
        self.name = name
        self.profile = configure(profile, **overrides)
        self.seeds = list(range(seed, seed + self.profile.n_seeds))
        self.data, self._weights = expanded(data), weights or None
        self._output = expanded(output) if output else None
        self._exhibits: dict[str, dict[str, Any]] = {}
        self._used: dict[str, dict[str, Any]] = {}
        self._record: dict[str, Any] = {
            "settings": asdict(self.profile),
            "seeds": self.seeds,
            "versions": environment.versions(),
            "hardware": environment.hardware(),
            "data": self._used,
            "files": [],
        }
        self.note(self.profile.notice)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.profile.encoder, weights=self._weights)

    @cached_property
    def best_encoder(self) -> Encoder:
        if self.profile.best_encoder == self.profile.encoder:
            return self.encoder
        self._record["encoders"] = [self.profile.encoder, self.profile.best_encoder]
        return Encoder(self.profile.best_encoder)

    def prepare_to_score(self) -> None:
        """METEOR takes ten seconds to load. Call this early, unless something is timed then."""
        aligner.prepare()

    def has(self, *names: str) -> bool:
        """Whether any of these datasets is there. If not, the page and the report say so."""
        if any(name in DEMOS or is_present(name, self.data) for name in names):
            return True
        self._record.setdefault("absent", []).append(names[0])
        self.note(f"{names[0]} is not under the data folder, and is left out.")
        return False

    def datasets(self) -> list[Dataset]:
        """The profile's photo datasets."""
        return [open_dataset(name, self.data) for name in self.profile.datasets]

    def photos(self) -> list[Splits]:
        """The profile's photo datasets, encoded."""
        return [
            Splits(each.name, *(self.encode(f"{each.name}, {s}", each.split(s)) for s in SPLITS))
            for each in self.datasets()
        ]

    def clips(self) -> list[Clips]:
        """The profile's clip datasets, encoded."""
        names, splits = self.profile.clip_datasets, ("train", "test")
        datasets = [open_dataset(name, self.data, splits) for name in names]
        return [
            Clips(each, *(self._by_frame(each, split) for split in splits)) for each in datasets
        ]

    def _by_frame(self, dataset: Dataset, split: str) -> dict[str, Part]:
        parts = {
            frame: self.encode(
                f"{dataset.name}, {split}, {frame} frame", dataset.split(split), frame
            )
            for frame in FRAMES
        }
        readable = set.intersection(*({item.id for item in own.items} for own in parts.values()))
        return {frame: part.only(readable) for frame, part in parts.items()}

    def image_corpora(self) -> dict[str, Part]:
        """The profile's image corpora, encoded. One that is absent is noted, unless all are."""
        names = self.profile.image_corpora
        present = [name for name in names if name in DEMOS or (self.data / name).exists()] or names
        for name in (name for name in names if name not in present):
            self.note(f"The image corpus {name} is not under the data folder, and is left out.")
        datasets = [open_dataset(name, self.data, needed=()) for name in present]
        titles = [each.name.removesuffix("/captions.csv") for each in datasets]
        return {
            title: self.encode(f"{title}, all", each.split("all"))
            for title, each in zip(titles, datasets, strict=True)
        }

    def workload(self) -> Workload:
        """The profile's full-size photos, described. Without any, generated pictures."""
        folder = self.data / self.profile.photos if self.profile.photos else None
        work = workload(folder, self.profile.n_photos, self.seeds[0])
        self.record_data(work.name, len(work.sets), digest(*map(np.asarray, work.pictures)))
        if "generated" in work.name and folder:
            self.note(
                f"There are no photos in {self.profile.photos}, so this page uses {work.name}."
            )
        return work

    def encode(self, name: str, items: list[Item], frame: str = "middle") -> Part:
        """Encode some items, and enter them in the record under `name`."""
        part, skipped = encode(items, self.encoder, frame)
        self.record_data(
            name, len(part), part.key, skipped, captions=sum(map(len, part.references))
        )
        return part

    def record_data(
        self, name: str, items: int, key: str, skipped: Sequence[str] = (), **counts: int
    ) -> None:
        self._used[name] = {"items": items, **counts, "digest": key, "skipped": skipped}
        if skipped:
            more = f", and {len(skipped) - 3} more in the record" if len(skipped) > 3 else ""
            self.note(f"{name}: skipped {'; '.join(skipped[:3])}{more}.")

    def note(self, text: str) -> None:
        _show("note", text)

    def gallery(self, rows: Sequence[object]) -> None:
        """Pictures and captions. They belong to their datasets, so they are never published."""
        _show("gallery", rows)

    def grids(self, grids: Sequence[object]) -> None:
        """Search results, which are never published either."""
        _show("grids", grids)

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        text = table.map(spreadsheet_text).to_csv(index=False, lineterminator="\n")
        self._save(f"tables/{self.name[:2]}_{slug(name)}.csv", text.encode())

    def table(self, name: str, table: pd.DataFrame, caption: str, publish: bool = True) -> None:
        """`publish=False` keeps a table out of the docs, as one that quotes a dataset must be."""
        self.save_table(name, table)
        exhibit = {
            "caption": caption,
            "columns": [str(column) for column in table.columns],
            "numeric": [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes],
            "rows": [[as_text(cell) for cell in row] for row in table.itertuples(index=False)],
        }
        if publish:
            self._exhibits[f"table {name}"] = exhibit
        _show("table", exhibit)

    def figure(self, name: str, figure: Figure, caption: str, publish: bool = True) -> None:
        """`publish=False` keeps a figure out of the docs, as one that shows a photo must be."""
        file, png = f"figures/{self.name[:2]}_{slug(name)}.png", as_png(figure)
        self._save(file, png)
        if publish:
            self._exhibits[f"figure {name}"] = {"caption": caption, "file": file}
        _show("figure", base64.b64encode(png).decode(), caption)

    def export(self, name: str, items: Sequence[Item], captions: Sequence[str]) -> None:
        """Save captions in COCO's submission format."""
        text = coco_results([item.id for item in items], captions)
        self._save(f"captions/{self.name[:2]}_{slug(name)}.json", text.encode())

    def conclude(self, finding: str, claims: Sequence[Claim] = ()) -> None:
        self._record["finding"] = finding
        self._record["exhibits"] = list(self._exhibits.values())
        self._record["claims"] = [
            asdict(claim) | {key: as_text(getattr(claim, key)) for key in ("ratio", "low", "high")}
            for claim in claims
        ]
        if claims:
            self.save_table("claims", pd.DataFrame(map(asdict, claims)))
        self._leave_record()
        _show("conclusion", self._record)

    def _save(self, name: str, content: bytes) -> None:
        self._write(name, content)
        self._record["files"].append(name)
        self._leave_record()

    def _leave_record(self) -> None:
        """For the runner, which moves it into `record.json`."""
        self._write(f"notebooks/{self.name}.json", json.dumps(self._record).encode())

    def _write(self, name: str, content: bytes) -> None:
        if self._output:
            (self._output / name).parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._output / name) as draft:
                draft.write_bytes(content)
