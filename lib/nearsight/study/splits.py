"""Datasets as the experiments see them: three splits of items with their features."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from nearsight._cache import digest
from nearsight._errors import NearsightError
from nearsight._progress import log
from nearsight.captioning._labels import training_labels
from nearsight.captioning._words import as_lines
from nearsight.datasets import Dataset, Item, load_dataset
from nearsight.datasets._catalogue import locate
from nearsight.datasets._demo import DEMOS, demo_dataset
from nearsight.encoders import Encoder

SPLITS = ("train", "tune", "test")


@dataclass(frozen=True)
class Part:
    """Captioned items, and a row of features for each."""

    items: list[Item]
    features: np.ndarray

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def references(self) -> list[tuple[str, ...]]:
        return [item.captions for item in self.items]

    @cached_property
    def lines(self) -> list[bytes]:
        """Each item's captions, ready for consensus."""
        return [as_lines(captions) for captions in self.references]

    @cached_property
    def labels(self) -> np.ndarray:
        return training_labels([item.labels for item in self.items], self.references)

    @cached_property
    def key(self) -> str:
        return digest(self.features, self.references, [item.labels for item in self.items])


@dataclass(frozen=True)
class Splits:
    name: str
    train: Part
    tune: Part
    test: Part


def open_dataset(name: str, data: Path) -> Dataset:
    """A dataset's captioned items. One that has only a training split is divided 70/15/15."""
    dataset = demo_dataset(name) if name in DEMOS else load_dataset(locate(name, data))
    splits = {
        split: [item for item in items if item.captions] for split, items in dataset.splits.items()
    }
    if lacking := len(dataset.split("all")) - sum(map(len, splits.values())):
        log.warning("%s: %d items have no caption and are left out.", dataset.name, lacking)
    if list(splits) == ["train"]:
        items = sorted(splits["train"], key=lambda item: digest(item.id))
        held = len(items) * 15 // 100
        splits = {"train": items[2 * held :], "tune": items[:held], "test": items[held : 2 * held]}
    for split in SPLITS:
        if len(splits.get(split, [])) < 2:
            raise NearsightError(
                f"The study needs at least two captioned items in each of {', '.join(SPLITS)}; "
                f"{dataset.name} has {len(splits.get(split, []))} in {split}."
            )
    return Dataset(dataset.name, splits)


def encode(items: list[Item], encoder: Encoder) -> tuple[Part, list[str]]:
    """The items that can be read, and what is wrong with the others."""
    encoded = encoder.encode(item.file for item in items)
    if not encoded.kept:
        raise NearsightError(f"None of {len(items)} files can be read. First: {encoded.skipped[0]}")
    part = Part([items[position] for position in encoded.kept], encoded.features)
    return part, list(encoded.skipped.values())
