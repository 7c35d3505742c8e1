"""The types that every dataset reader returns."""

from dataclasses import dataclass, field
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight._core.wording import counted, shortened
from nearsight.media.views import N_SAMPLES, ResultList, cell_html

_SYNONYMS = {
    "training": "train",
    "testing": "test",
    **dict.fromkeys(["tuning", "dev", "val", "valid", "validate", "validation"], "tune"),
}


def split_name(name: str) -> str:
    """Map a dataset's name for a split to `train`, `tune` or `test`, or else to lower case."""
    name = name.strip().lower()
    return _SYNONYMS.get(name, name)


@dataclass(frozen=True, slots=True)
class Item:
    """One picture or clip, with its captions, labels and tags.

    Parameters
    ----------
    id : str
        A name that is unique in the dataset.
    file : Path
        The picture or clip.
    captions : tuple of str, default=()
        The sentences that describe it.
    labels : tuple of str, default=()
        The concepts that it shows.
    tags : tuple of str, default=()
        Free words that people attached to it.

    Attributes
    ----------
    id : str
        A name that is unique in the dataset.
    file : Path
        The picture or clip. It is not opened when the item is made.
    captions : tuple of str
        The sentences that describe it.
    labels : tuple of str
        The concepts that it shows. Annotation and supervised hashing learn from these.
    tags : tuple of str
        Free words that people attached to it, as on Flickr. They are input, not ground truth.

    Examples
    --------
    >>> from pathlib import Path
    >>> item = Item("dog-1", Path("dog.jpg"), captions=("A dog runs",), labels=("dog",))
    >>> item.captions, item.tags
    (('A dog runs',), ())
    """

    id: str
    file: Path
    captions: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    def __repr__(self) -> str:
        texts = {"caption": self.captions, "label": self.labels, "tag": self.tags}
        counts = [counted(len(values), noun) for noun, values in texts.items() if values]
        return f"<Item {shortened(self.id)!r}: {', '.join([repr(str(self.file)), *counts])}>"

    def _repr_html_(self) -> str:
        return cell_html("item", [self])


@dataclass(frozen=True)
class Dataset:
    """Items grouped into splits, as `load_dataset` returns them.

    The study learns on `train`, chooses settings on `tune` and reports results on `test`.

    Parameters
    ----------
    name : str
        The name to show in messages and results.
    splits : dict of str to list of Item
        The items of each split.
    absent : list of Item, default=[]
        The items whose files this copy lacks.
    known_damaged : frozenset of str, default=frozenset()
        The ids of the items that are damaged in the published dataset.
    concepts : tuple of str, default=()
        All the labels, if the dataset lists them.
    validation_only : bool, default=False
        Whether this copy has only validation data.

    Attributes
    ----------
    name : str
        The name to show in messages and results.
    splits : dict of str to list of Item
        The items of each split. Splits may overlap: in MSVD, `tune` is part of `train`.
    absent : list of Item
        The items whose files this copy lacks. They are in no split.
    known_damaged : frozenset of str
        The ids of the items that are damaged in the published dataset.
    concepts : tuple of str
        All the labels, if the dataset lists them. Otherwise it is empty.
    validation_only : bool
        Whether this copy has only validation data. If so, `split("train")` returns all items.

    Examples
    --------
    >>> from pathlib import Path
    >>> from nearsight.datasets import Item
    >>> dog, cat = Item("dog", Path("dog.jpg")), Item("cat", Path("cat.jpg"))
    >>> dataset = Dataset("Pets", {"train": [dog], "test": [cat]})
    >>> [item.id for item in dataset.split("all")]
    ['dog', 'cat']
    """

    name: str
    splits: dict[str, list[Item]]
    absent: list[Item] = field(default_factory=list)
    known_damaged: frozenset[str] = frozenset()
    concepts: tuple[str, ...] = ()
    validation_only: bool = False

    def __post_init__(self) -> None:
        splits = {name: ResultList(items, "items") for name, items in self.splits.items()}
        object.__setattr__(self, "splits", splits)
        object.__setattr__(self, "absent", ResultList(self.absent, "items"))

    def __repr__(self) -> str:
        sizes = [f"{len(items):,} {name}" for name, items in self.splits.items()]
        sizes += [f"{len(self.absent):,} absent"] * bool(self.absent)
        return f"<Dataset {shortened(self.name)!r}: {shortened(', '.join(sizes) or 'empty')}>"

    def _repr_html_(self) -> str:
        items = self.split("all")
        samples = items[:: max(1, len(items) // N_SAMPLES)][:N_SAMPLES]
        return cell_html("dataset", samples, dataset=self)

    def split(self, name: str = "train") -> list[Item]:
        """Return the items of one split.

        Parameters
        ----------
        name : str, default="train"
            The name of a split, or `"all"` for every item once. Case is ignored, and common
            synonyms work: `"val"`, `"dev"` and `"validation"` all mean `"tune"`.

        Returns
        -------
        list of Item
            The items, in the order of the dataset.

        Raises
        ------
        NearsightError
            If the dataset has no such split.
        """
        name = split_name(name)
        if name == "all" or (name == "train" and self.validation_only):
            items_by_id = {item.id: item for items in self.splits.values() for item in items}
            return ResultList(items_by_id.values(), "items")
        if name not in self.splits:
            raise NearsightError(
                f"{self.name} has no split {name!r}. Choose from: {', '.join(self.splits)}, all."
            )
        return self.splits[name]
