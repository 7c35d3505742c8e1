"""Photos in, concepts out, by a stored model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from nearsight._core.checks import renamed
from nearsight._core.errors import NearsightError, UnreadableFile
from nearsight._core.paths import expanded
from nearsight._core.progress import OnSkip, SkipReport, ignore, progress
from nearsight._core.wording import counted, shortened
from nearsight._storage.artifacts import model_store
from nearsight.annotation._model_files import read_annotator
from nearsight.annotation._pooling import shard_spans
from nearsight.annotation._thresholds import rule_column
from nearsight.annotation.labelled import warn_of_separators
from nearsight.datasets import Item
from nearsight.datasets.sources import Source, items_or_files, names
from nearsight.encoders.stored import EncoderLike, encode_quietly, optional_encoder
from nearsight.media.photos import load_photo
from nearsight.media.views import ResultList, cell_html


@dataclass(frozen=True)
class Annotation:
    """The concepts of one photo.

    Attributes
    ----------
    file : str
        The photo.
    scores : dict
        For every concept, a score from 0 to 1. It is not a calibrated probability.
    labels : list of str
        The concepts whose scores pass their thresholds, the highest first.
    """

    file: str
    scores: dict[str, float]
    labels: list[str]

    def __repr__(self) -> str:
        labels = shortened(", ".join(self.labels) or "none")
        return f"<Annotation of {self.file!r}: {labels} ({counted(len(self.scores), 'score')})>"

    def _repr_html_(self) -> str:
        return cell_html("annotations", [self])


class Annotator:
    """Give photos the concepts of a stored model, as `nearsight annotate predict` does.

    If the model is changed meanwhile, it answers by the old one or by the new one.

    Parameters
    ----------
    model : str or Path
        The folder that `build_model` made.
    threshold : str, default="f"
        The old name of `threshold_rule`.
    tags : bool, default=True
        False judges photos by their pixels alone. So is a photo without a known tag, unless the
        model has learned from untagged photos too.
    device : {"auto", "cpu", "cuda", "mps"}, default="auto"
        Where to compute.
    threshold_rule : {"f", "frequency"} or None, default=None
        The best F-measure, or each concept about as often as in training. None means "f".
    encoder : str, Path, callable, Encoder or None, default=None
        It must be the model's encoder. A function must be passed again. A features file may be
        another one, with the new rows.
    precision : {"exact", "fast"} or None, default=None
        For encoding the queries. None takes the model's precision.

    Attributes
    ----------
    concepts : list of str
        The names of the concepts.
    estimator : KernelAnnotator
        The fitted estimator. Its columns are the `concepts`.

    Examples
    --------
    >>> from PIL import Image
    >>> from nearsight.annotation import build_model
    >>> from nearsight.datasets import Item
    >>> items = []
    >>> for n in range(12):
    ...     colour = (140 + 10 * n, 0, 0) if n % 2 else (0, 0, 140 + 10 * n)
    ...     Image.new("RGB", (64, 64), colour).save(f"{n}.png")
    ...     items.append(Item(str(n), f"{n}.png", labels=("red" if n % 2 else "blue",)))
    >>> build_model("my-model", items, encoder="resnet18").concepts
    {'blue': 6, 'red': 6}
    >>> Annotator("my-model").annotate("5.png").labels
    ['red']
    """

    def __init__(
        self,
        model: str | Path,
        *,
        threshold: str = "f",
        tags: bool = True,
        device: str = "auto",
        threshold_rule: str | None = None,
        encoder: EncoderLike | None = None,
        precision: str | None = None,
    ) -> None:
        rule_column(rule := renamed("threshold_rule", threshold_rule, "threshold", threshold, "f"))
        self._store, self._device = model_store(expanded(model).absolute()), device
        self._asked_encoder, self._precision = encoder, precision
        self._store.open(partial(self._load, rule, tags))

    def _load(self, rule: str | None, use_tags: bool, data: Path, metadata: dict[str, Any]) -> None:
        estimator = read_annotator(self._store, data, metadata, self._device)
        estimator.set_params(threshold_rule=rule, use_tags=use_tags)
        self._encoder = optional_encoder(
            metadata, self._asked_encoder, "model", self._device, self._precision
        )
        self._data, self.estimator = data, estimator
        self.concepts: list[str] = metadata["concepts"]

    def annotate(self, file: str | Path, tags: str | Iterable[str] = ()) -> Annotation:
        """Annotate one photo.

        Parameters
        ----------
        file : str or Path
            The photo. If it cannot be read, `NearsightError` is raised.
        tags : str or iterable of str, default=()
            Its tags. One text may hold several, separated by `|`.

        Returns
        -------
        Annotation
        """
        item = Item("", expanded(file), tags=names(tags))
        self._check_tags([item])
        annotations, skipped = self._annotate([item])
        if skipped:
            raise NearsightError(skipped[0])
        return annotations[0]

    def annotate_all(
        self, source: Source, *, split: str | None = None, on_skip: OnSkip = ignore
    ) -> Iterator[Annotation]:
        """Annotate many photos. A file that cannot be read is skipped, with a warning.

        Parameters
        ----------
        source : str, Path, Dataset or iterable of Item
            A photo, a folder of photos, a table, a dataset's folder, or the items themselves.
        split : str or None, default=None
            The split to take. None is "test" if there is one, and else "all".
        on_skip : callable, optional
            Called with the message for each skipped file.

        Yields
        ------
        Annotation
        """
        skip = SkipReport(on_skip)
        items = items_or_files(source, split, skip)
        self._check_tags(items)
        with progress(len(items), "Annotating", "photos") as bar:
            for span in shard_spans(len(items)):
                annotations, skipped = self._annotate(items[span])
                for message in skipped.values():
                    skip(message)
                bar.clear()
                yield from annotations
                bar.update(span.stop - span.start)

    def contact_sheet(self, source: Source, *, split: str | None = None) -> list[Annotation]:
        """Annotate many photos, for a notebook to show as `annotate predict --html` does.

        Parameters
        ----------
        source : str, Path, Dataset or iterable of Item
            As for `annotate_all`.
        split : str or None, default=None
            As for `annotate_all`.

        Returns
        -------
        list of Annotation
            As a cell's value, it shows the first 20, and the skipped files.
        """
        skipped: list[str] = []
        annotations = self.annotate_all(source, split=split, on_skip=skipped.append)
        return ResultList(annotations, "annotations", skipped=skipped)

    def _annotate(self, items: list[Item]) -> tuple[list[Annotation], dict[int, str]]:
        """`paper` reads vectors for each batch, and a writer may have removed their files."""
        while True:
            data = self._data
            try:
                inputs, skipped = self._read([item.file for item in items])
                kept = [item for row, item in enumerate(items) if row not in skipped]
                return self._annotations(kept, inputs) if kept else [], skipped
            except NearsightError:
                if not self._store.has_replaced(data):
                    raise
            settings = self.estimator.threshold_rule, self.estimator.use_tags
            self._store.open(partial(self._load, *settings))

    def _check_tags(self, items: list[Item]) -> None:
        if self.estimator.use_tags and (known := self.estimator._tags):
            tags = (tag for item in items for tag in item.tags)
            warn_of_separators((tag for tag in tags if not known.knows_any([tag])), "tag")

    def _read(self, files: list[Path]) -> tuple[Any, dict[int, str]]:
        """The estimator's X for the readable files, and what is wrong with the others, by row."""
        if self._encoder:
            encoded = encode_quietly(self._encoder, files, "key")
            return encoded.features.astype(np.float16), encoded.skipped  # as a model stores them
        pictures, skipped = [], {}
        for row, file in enumerate(files):
            try:
                pictures.append(load_photo(file))
            except UnreadableFile as error:
                skipped[row] = str(error)
        return pictures, skipped

    def _annotations(self, items: list[Item], inputs: Any) -> list[Annotation]:
        results = self.estimator._scores_and_labels(inputs, [item.tags for item in items])
        return [
            Annotation(
                str(item.file),
                dict(zip(self.concepts, expit(scores).tolist(), strict=True)),
                [self.concepts[c] for c in np.argsort(-scores, kind="stable") if is_given[c]],
            )
            for item, scores, is_given in zip(items, *results, strict=True)
        ]
