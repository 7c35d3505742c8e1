"""What commands and programs name as a source, as one list of items."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from nearsight._checks import check_caption
from nearsight._errors import NearsightError
from nearsight._paths import expanded
from nearsight._progress import log
from nearsight.datasets._catalogue import layouts_in, load_dataset
from nearsight.datasets._items import Dataset, Item
from nearsight.media._files import MEDIA_SUFFIXES, walk

ABSENT = ("None", "nan", "<NA>")
TABLES = (".csv", ".tsv", ".jsonl")

Source = str | Path | Dataset | Item | Iterable[Item]


def items_of(source: Source, split: str | None) -> tuple[Dataset, list[Item]]:
    """No split means `test` where there is one, and else everything."""
    source = load_dataset(source) if isinstance(source, str | Path) else source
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
    """A picture, or a plain folder of them, is a source too."""
    if isinstance(source, str | Path):
        path = expanded(source)
        if not layouts_in(path) if path.is_dir() else path.suffix.lower() in MEDIA_SUFFIXES:
            for table in [own for own in sorted(path.glob("*")) if own.suffix in TABLES][:1]:
                log.warning("%s is not read. To use it, name it in place of its folder.", table)
            items = []
            for found in walk([path]):
                if isinstance(found, Path):
                    name = found.relative_to(path if path.is_dir() else path.parent).as_posix()
                    items.append(replace(_checked(Item(name, found)), file=found))
                else:
                    skip(str(found))
            return items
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
