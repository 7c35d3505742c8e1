"""Turn any source that a command or a program names into one list of items."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from nearsight._core.checks import check_caption
from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight._core.progress import log
from nearsight.datasets._folder import Need, files_in, is_plain, read_folder
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets.catalogue import load_dataset

MISSING_VALUES = ("None", "nan", "<NA>")

Source = str | Path | Dataset | Item | Iterable[Item]


def items_of(
    source: Source, split: str | None, need: Need = "either"
) -> tuple[Dataset, list[Item]]:
    """Return a source's dataset and the items of one split.

    If `split` is None, this is `test` if the source has it, and otherwise all items. From a plain
    folder, only the photos that have the text named by `need` are returned.
    """
    if isinstance(source, str | Path):
        path = expanded(source)
        source = read_folder(path, need) if is_plain(path) else load_dataset(path)
    if not isinstance(source, Dataset):
        items = [source] if isinstance(source, Item) else source
        return Dataset("The source", {}), list(map(_checked, items))
    split = split or ("test" if "test" in source.splits else "all")
    items = source.split(split)
    if len(items) < len(source.split("all")):
        counts = ", ".join(
            f"{name} {len(split_items):,}" for name, split_items in source.splits.items()
        )
        log.warning(f"Taking the split {split} of {source.name}, which has: {counts}.")
    return source, list(map(_checked, items))


def items_or_files(source: Source, split: str | None, skip: Callable[[str], object]) -> list[Item]:
    """Return a source's items or, for a plain folder, all of its files without any text.

    The keywords of a plain folder are not read, because they are the labels that a model predicts.
    """
    if isinstance(source, str | Path) and is_plain(expanded(source)):
        return files_in(expanded(source), skip)
    return items_of(source, split)[1]


def _checked(item: Item) -> Item:
    """Validate an item that a program made, and normalise it like one from a table."""
    if not isinstance(item, Item):
        raise NearsightError(f"A source is a table, a dataset or Items, not {item!r}.")
    return replace(
        item,
        id=str(item.id).encode(errors="replace").decode(),
        file=expanded(item.file).absolute(),
        captions=tuple(map(check_caption, present(item.captions))),
        labels=names(item.labels),
        tags=names(item.tags),
    )


def present(values: object) -> list[str]:
    """Convert one value or several to texts, without the missing ones: None, NaN and blanks."""
    candidates = (
        values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )
    return [
        str(value)
        for value in candidates
        if (isinstance(value, str) or str(value) not in MISSING_VALUES) and str(value).strip()
    ]


def names(values: object) -> tuple[str, ...]:
    """Convert one value or several to labels or tags, which are separated by `|`."""
    return tuple(
        part.strip() for text in present(values) for part in text.split("|") if part.strip()
    )
