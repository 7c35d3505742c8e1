"""Datasets as the experiments see them: three splits of items with their features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from nearsight._core.errors import NearsightError
from nearsight._core.progress import log
from nearsight._storage.fingerprint import digest
from nearsight.datasets import Dataset, Item, load_dataset
from nearsight.datasets.catalogue import locate
from nearsight.datasets.demo import DEMOS, demo_dataset
from nearsight.encoders import Encoder

SPLITS = ("train", "tune", "test")
FRAMES = ("first", "middle")


@dataclass(frozen=True)
class Part:
    """Captioned items, and a row of features for each."""

    items: list[Item]
    features: np.ndarray

    def __len__(self) -> int:
        return len(self.items)

    def __add__(self, other: "Part") -> "Part":
        return Part(self.items + other.items, np.vstack([self.features, other.features]))

    def only(self, ids: set[str]) -> "Part":
        rows = [row for row, item in enumerate(self.items) if item.id in ids]
        return Part([self.items[row] for row in rows], self.features[rows])

    @cached_property
    def references(self) -> list[tuple[str, ...]]:
        return [item.captions for item in self.items]

    @cached_property
    def categories(self) -> list[tuple[str, ...]]:
        return [item.labels for item in self.items]

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.features, self.references, self.categories)

    def __nearsight_key__(self) -> str:
        return self.fingerprint


@dataclass(frozen=True)
class Splits:
    name: str
    train: Part
    tune: Part
    test: Part


@dataclass(frozen=True)
class Clips:
    """A dataset of clips, encoded by each of `FRAMES`. Every frame has the same clips."""

    dataset: Dataset
    train: dict[str, Part]
    test: dict[str, Part]

    @property
    def name(self) -> str:
        return self.dataset.name


def open_dataset(
    name: str, data: Path, needed: Sequence[str] = SPLITS, captioned: bool = True
) -> Dataset:
    """If a dataset lacks splits and some are needed, it is cut 70/15/15."""
    dataset = demo_dataset(name) if name in DEMOS else load_dataset(locate(name, data))
    splits = {
        split: [item for item in items if item.captions or not captioned]
        for split, items in dataset.splits.items()
    }
    if captioned and (n_uncaptioned := sum(not item.captions for item in dataset.split("all"))):
        log.warning("%s: %d items have no caption and are left out.", dataset.name, n_uncaptioned)
    if needed and (list(splits) == ["train"] or dataset.validation_only):
        items = sorted(chain(*splits.values()), key=lambda item: digest(item.id))
        n_held_out = len(items) * 15 // 100
        splits = {
            "train": items[2 * n_held_out :],
            "tune": items[:n_held_out],
            "test": items[n_held_out : 2 * n_held_out],
        }
    for split in needed:
        if len(splits.get(split, [])) < 2:
            raise NearsightError(
                f"The study needs at least two usable items in each of {', '.join(needed)}; "
                f"{dataset.name} has {len(splits.get(split, []))} in {split}."
            )
    return replace(dataset, splits=splits, validation_only=False)


def encode(items: list[Item], encoder: Encoder, frame: str = "middle") -> tuple[Part, list[str]]:
    """The items that can be read, and what is wrong with the others."""
    encoded = encoder.encode((item.file for item in items), frame)
    if not encoded.kept:
        raise NearsightError(
            f"None of {len(items)} files can be read. {encoded.skipped.get(0, '')}"
        )
    part = Part([items[position] for position in encoded.kept], encoded.features)
    return part, list(encoded.skipped.values())
