"""Turn any source that a command or a program names into one list of items."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from nearsight._core.checks import as_list, check_caption
from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight._core.progress import log
from nearsight.datasets._columns import Need, TableSource
from nearsight.datasets._folder import files_in, is_plain, is_table, read_folder
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets._table import read_table
from nearsight.datasets.catalogue import read_published

MISSING_VALUES = ("None", "nan", "<NA>")

Source = str | Path | TableSource | Dataset | Item | Iterable[Item]


def load_dataset(source: str | Path, *, columns: Mapping[str, str] | None = None) -> Dataset:
    """Read a table, a folder of photos or a published dataset. No picture or clip is decoded.

    Parameters
    ----------
    source : str or Path
        One of these:

        - A table in CSV, TSV, JSON, JSON Lines, Excel or Parquet. It has a `file` column, and
          optionally `caption`, `labels`, `tags`, `id` and `split`. Other usual names, such as
          `image` and `text`, work too. Rows with the same file are one item.
        - A Hugging Face imagefolder.
        - A folder that holds COCO, Flickr8k, MSVD, MSR-VTT, MIRFLICKR or ImageCLEF 2011 in its
          published layout.
        - Any other folder of photos and clips, or a single one. Every file is an item. Its
          description is its caption, and its keywords are its labels.
    columns : mapping of str to str, optional
        For a table, the column that has each role. The roles are `"file"`, `"caption"`,
        `"labels"`, `"tags"`, `"id"` and `"split"`. A role that is left out is found by its name.

    Returns
    -------
    Dataset
        The items by split, with absolute paths. Items without a split are in `train`.

    Raises
    ------
    NearsightError
        If the source is missing, malformed or too large, or if it is not clear which column or
        which file is meant.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("pets.csv").write_text('''file,caption,german
    ... dog.jpg,A dog runs,Ein Hund rennt
    ... dog.jpg,A puppy,Ein Welpe
    ... cat.jpg,A cat,Eine Katze''')
    >>> [(item.id, item.captions) for item in load_dataset("pets.csv").split("train")]
    [('dog.jpg', ('A dog runs', 'A puppy')), ('cat.jpg', ('A cat',))]
    >>> load_dataset("pets.csv", columns={"caption": "german"}).split("train")[1].captions
    ('Eine Katze',)
    """
    named = named_source(with_columns(source, columns))
    if is_table(named):
        return read_table(named, "either")
    path = named.path.absolute()
    return read_folder(path, None) if is_plain(path) else read_published(path)


def with_columns(path: str | Path, columns: Mapping[str, str] | None) -> str | Path | TableSource:
    """Return a source that reads a table with these columns, which map roles to column names."""
    return TableSource(expanded(path), columns) if columns else path


def named_source(source: str | Path | TableSource) -> TableSource:
    """Return a path in the same form as a path with columns."""
    return source if isinstance(source, TableSource) else TableSource(expanded(source), {})


def items_of(
    source: Source, split: str | None, need: Need = "either"
) -> tuple[Dataset, list[Item]]:
    """Return a source's dataset and the items of one split.

    If `split` is None, this is `test` if the source has it, and otherwise all items. From a plain
    folder, only the photos that have the text named by `need` are returned.
    """
    if isinstance(source, str | Path | TableSource):
        named = named_source(source)
        if is_table(named):
            source = read_table(named, need)
        elif is_plain(named.path):
            source = read_folder(named.path, need)
        else:
            source = read_published(named.path)
    if not isinstance(source, Dataset):
        items = [source] if isinstance(source, Item) else source
        return Dataset("The source", {}), list(map(_checked, items))
    as_list(source.concepts, "A dataset's concepts")
    return source, list(map(_checked, chosen_split(source, split)))


def chosen_split(dataset: Dataset, split: str | None) -> list[Item]:
    """Return the items of one split, with a warning if that leaves others out."""
    split = split or ("test" if "test" in dataset.splits else "all")
    items = dataset.split(split)
    if len(items) < len(dataset.split("all")):
        counts = ", ".join(
            f"{name} {len(split_items):,}" for name, split_items in dataset.splits.items()
        )
        log.warning(f"Taking the split {split} of {dataset.name}, which has: {counts}.")
    return items


def items_or_files(source: Source, split: str | None, skip: Callable[[str], object]) -> list[Item]:
    """Return a source's items or, for a plain folder, all of its files without any text.

    The keywords of a plain folder are not read, because they are the labels that a model predicts.
    """
    if isinstance(source, str | Path | TableSource):
        named = named_source(source)
        if not is_table(named) and is_plain(named.path):
            return files_in(named.path, skip)
    return items_of(source, split, "labels")[1]


def _checked(item: Item) -> Item:
    """Validate an item that a program made, and normalise it like one from a table."""
    if not isinstance(item, Item):
        raise NearsightError(f"A source is a table, a dataset or Items, not {item!r}.")
    # A copy of each path would double the memory of a large table.
    is_absolute = isinstance(item.file, Path) and item.file.is_absolute()
    return replace(
        item,
        id=str(item.id).encode(errors="replace").decode(),
        file=item.file if is_absolute else expanded(item.file).absolute(),
        captions=tuple(map(check_caption, present(item.captions))),
        labels=names(item.labels),
        tags=names(item.tags),
    )


def present(values: object) -> list[str]:
    """Convert one value or several to texts, without the missing ones: None, NaN and blanks."""
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    candidates = as_list(values, "Texts", "a text or a list of texts") if is_list else [values]
    if records := [value for value in candidates if isinstance(value, Mapping)]:
        raise NearsightError(f"Expected a text, not {records[0]!r:.80}.")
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
