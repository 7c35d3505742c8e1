"""What commands and programs name as a source, as one list of items."""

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

ABSENT = ("None", "nan", "<NA>")

Source = str | Path | Dataset | Item | Iterable[Item]


def items_of(
    source: Source, split: str | None, need: Need = "either"
) -> tuple[Dataset, list[Item]]:
    """No split means `test` where there is one, and else everything.

    Of a plain folder, only the photos that have what the caller will `need`.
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
        counts = ", ".join(f"{name} {len(own):,}" for name, own in source.splits.items())
        log.warning(f"Taking the split {split} of {source.name}, which has: {counts}.")
    return source, list(map(_checked, items))


def items_or_files(source: Source, split: str | None, skip: Callable[[str], object]) -> list[Item]:
    """Of a plain folder every file, and no keywords: they are the labels that a model learnt."""
    if isinstance(source, str | Path) and is_plain(expanded(source)):
        return files_in(expanded(source), skip)
    return items_of(source, split)[1]


def _checked(item: Item) -> Item:
    """An item as a table would give it, even if a program made it."""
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
    """One value or several, as texts. None, NaN and blanks are absent, as in a data frame."""
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [
        str(own)
        for own in several
        if (isinstance(own, str) or str(own) not in ABSENT) and str(own).strip()
    ]


def names(values: object) -> tuple[str, ...]:
    return tuple(
        part.strip() for text in present(values) for part in text.split("|") if part.strip()
    )
