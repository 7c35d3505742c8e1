"""The captioned items that an estimator reads: arrays in memory, or the tables of a corpus.

An item's number is its *slot*. For arrays that is its row. A corpus has gaps where items were
removed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nearsight._core.checks import texts_per_item
from nearsight._core.errors import NearsightError
from nearsight.captioning.words import as_lines

Texts = Sequence[Sequence[str]]


@dataclass(frozen=True, slots=True)
class Entry:
    """An item's captions, as written and as `lines` of plain words. A stored one has a name."""

    captions: list[str]
    lines: bytes
    id: str = ""
    file: str = ""


class Items(Protocol):
    @property
    def size(self) -> tuple[int, int]:
        """The number of items, and of their captions."""

    def slots(self) -> np.ndarray:
        """All slots, in ascending order."""

    def sample(self, size: int) -> list[int]:
        """Up to `size` slots, in ascending order and evenly spread."""

    def features(self, slots: Iterable[int]) -> np.ndarray: ...
    def lines(self, slots: Iterable[int]) -> list[bytes]: ...
    def entry(self, slot: int) -> Entry: ...
    def captions_and_categories(self, slots: Iterable[int]) -> tuple[Texts, Texts]: ...


def evenly_spread(slots: np.ndarray, size: int) -> list[int]:
    size = min(size, len(slots))
    return list(slots[np.arange(size) * len(slots) // size].tolist())


class ArrayItems:
    """The arguments of `fit`."""

    def __init__(self, features: np.ndarray, captions: Texts, categories: Texts | None) -> None:
        self._features = features
        texts = texts_per_item(captions, "captions", len(features))
        if [] in texts:
            raise NearsightError(f"Row {texts.index([])} has no caption.")
        self._entries = [Entry(item, as_lines(item)) for item in texts]
        self._categories = (
            [[]] * len(features)
            if categories is None
            else texts_per_item(categories, "categories", len(features))
        )
        self.size = len(texts), sum(map(len, texts))

    def forget_features(self) -> None:
        self._features = self._features[:0].copy()

    def slots(self) -> np.ndarray:
        return np.arange(len(self._entries))

    def sample(self, size: int) -> list[int]:
        return evenly_spread(self.slots(), size)

    def features(self, slots: Iterable[int]) -> np.ndarray:
        return self._features[list(slots)]

    def lines(self, slots: Iterable[int]) -> list[bytes]:
        return [self._entries[slot].lines for slot in slots]

    def entry(self, slot: int) -> Entry:
        return self._entries[slot]

    def captions_and_categories(self, slots: Iterable[int]) -> tuple[Texts, Texts]:
        slots = list(slots)
        return [self._entries[s].captions for s in slots], [self._categories[s] for s in slots]
