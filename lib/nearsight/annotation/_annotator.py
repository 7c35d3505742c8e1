"""Photos in, concepts out, by a stored model."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.special import expit

from nearsight._core.errors import NearsightError, UnreadableFile, choose
from nearsight._core.paths import expanded
from nearsight._core.progress import SkipReport, progress
from nearsight._core.threads import spans
from nearsight._storage.artifacts import model_store
from nearsight.annotation._deep import Deep
from nearsight.annotation._svm import KernelWeightedSVM
from nearsight.annotation._tags import Tags, report_unsplit
from nearsight.annotation._thresholds import RULES
from nearsight.annotation._visual import SHARD, Visual
from nearsight.datasets import Item
from nearsight.datasets.sources import Source, items_or_files, names
from nearsight.encoders.stored import matching_encoder
from nearsight.media.photos import load_photo


@dataclass(frozen=True)
class Annotation:
    """A file's `scores` for every concept, from 0 to 1, and its `labels`, the likeliest first."""

    file: str
    scores: dict[str, float]
    labels: list[str]


class Annotator:
    """Gives photos the `concepts` of a model that `train_annotator` made.

    `threshold` is `f`, for the best F-measure, or `frequency`, to give each concept about as often
    as in training. With `tags=False` photos are judged by their pixels alone. So is a photo without
    a known tag, unless the model has learned from untagged photos too.
    """

    def __init__(
        self, model: str | Path, *, threshold: str = "f", tags: bool = True, device: str = "auto"
    ) -> None:
        choose(RULES, threshold, "threshold")
        self._shelf, self._threshold = model_store(model), threshold
        folder, facts = self._shelf.read()
        with self._shelf.checked():
            self.concepts: list[str] = facts["concepts"]
            if facts["method"] == "best":
                self._deep = Deep(np.load(folder / "deep.npy"))
                self._encoder = matching_encoder(facts, None, "model", device)
                self._look = self._look_deep
            else:
                self._visual = Visual(folder, facts["photos"], device)
                self._look = self._look_at_patches
            self._tags = Tags(json.loads((folder / "tags.json").read_bytes()))
            self._svms = {name: KernelWeightedSVM() for name in ("visual", "tagged")}
            for key, array in load_file(folder / "svm.safetensors").items():
                name, part = key.split(".")
                setattr(self._svms[name], part, array)
        self._uses_tags = tags and bool(self._tags)
        self._knows_untagged = self._tags.has_untagged()

    def annotate(self, file: str | Path, tags: str | Iterable[str] = ()) -> Annotation:
        """One photo. One that cannot be read raises `NearsightError`."""
        item = Item("", expanded(file), tags=names(tags))
        self._check_tags([item])
        visual, skipped = self._look([item.file])
        if skipped:
            raise NearsightError(skipped[0])
        return self._annotations([item], visual)[0]

    def annotate_all(
        self,
        source: Source,
        *,
        split: str | None = None,
        on_skip: Callable[[str], object] = lambda message: None,
    ) -> Iterator[Annotation]:
        """A folder of photos, a table, a dataset or `Item`s; by default its test split, or all.

        A bad file is named in a warning, and to `on_skip`.
        """
        skip = SkipReport(on_skip)
        items = items_or_files(source, split, skip)
        self._check_tags(items)
        with progress(len(items), "Annotating", "photos") as bar:
            for span in spans(len(items), SHARD):
                visual, skipped = self._look([item.file for item in items[span]])
                for message in skipped.values():
                    skip(message)
                kept = [item for place, item in enumerate(items[span]) if place not in skipped]
                annotations = self._annotations(kept, visual) if kept else []
                bar.clear()
                yield from annotations
                bar.update(span.stop - span.start)

    def _check_tags(self, items: list[Item]) -> None:
        if self._uses_tags:
            tags = (tag for item in items for tag in item.tags)
            report_unsplit((tag for tag in tags if not self._tags.knows_any([tag])), "tag")

    def _look_deep(self, files: list[Path]) -> tuple[np.ndarray, dict[int, str]]:
        """Distances (kernels, readable files, T), and what is wrong with the others, by place."""
        encoded = self._encoder._encode(files, "key", lambda done: None)
        return self._deep.distances(encoded.features), encoded.skipped

    def _look_at_patches(self, files: list[Path]) -> tuple[np.ndarray, dict[int, str]]:
        pictures, skipped = [], {}
        for place, file in enumerate(files):
            try:
                pictures.append(load_photo(file))
            except UnreadableFile as error:
                skipped[place] = str(error)
        if not pictures:
            return np.empty(0), skipped
        shard = self._visual.shard(pictures)
        with self._shelf.checked():
            return self._visual.distances(shard), skipped

    def _annotations(self, items: list[Item], visual: np.ndarray) -> list[Annotation]:
        distances = np.concatenate([visual, [self._tags.distances([item.tags for item in items])]])
        annotations = []
        for place, item in enumerate(items):
            familiar = self._knows_untagged or self._tags.knows_any(item.tags)
            svm = self._svms["tagged" if self._uses_tags and familiar else "visual"]
            (scores,) = svm.decision_function(list(distances[:, place : place + 1]))
            given = svm._labels(scores, self._threshold)
            labels = [self.concepts[c] for c in np.argsort(-scores, kind="stable") if given[c]]
            by_name = dict(zip(self.concepts, expit(scores).tolist(), strict=True))
            annotations.append(Annotation(str(item.file), by_name, labels))
        return annotations
