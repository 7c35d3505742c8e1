"""What every reader returns."""

from dataclasses import dataclass, field
from pathlib import Path

from nearsight._core.errors import NearsightError

_SYNONYMS = {
    "training": "train",
    "testing": "test",
    **dict.fromkeys(["tuning", "dev", "val", "valid", "validate", "validation"], "tune"),
}


def split_name(name: str) -> str:
    """`train`, `tune` or `test`, whatever a dataset calls it. Other names stay, in lower case."""
    name = name.strip().lower()
    return _SYNONYMS.get(name, name)


@dataclass(frozen=True, slots=True)
class Item:
    """One picture or clip, and what is known of it."""

    id: str
    file: Path
    captions: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """Items by split. The study learns on `train`, picks settings on `tune` and reports `test`.

    `absent` holds the items whose files this copy lacks, and `known_damaged` the ids of those that
    are damaged as published. `concepts` lists the labels, where a dataset does. Of a
    `validation_only` copy, which has no training split, everything serves as one.
    """

    name: str
    splits: dict[str, list[Item]]
    absent: list[Item] = field(default_factory=list)
    known_damaged: frozenset[str] = frozenset()
    concepts: tuple[str, ...] = ()
    validation_only: bool = False

    def split(self, name: str = "train") -> list[Item]:
        """The items of one split, or of `all`."""
        name = split_name(name)
        if name == "all" or (name == "train" and self.validation_only):
            return list({item.id: item for own in self.splits.values() for item in own}.values())
        if name not in self.splits:
            raise NearsightError(
                f"{self.name} has no split {name!r}. Choose from: {', '.join(self.splits)}, all."
            )
        return self.splits[name]
