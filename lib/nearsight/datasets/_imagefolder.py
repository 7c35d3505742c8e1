"""Recognise Hugging Face's imagefolder: a folder with a metadata table, or with one per split."""

from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight.datasets._columns import TableSource, has_text
from nearsight.datasets._formats import open_table
from nearsight.datasets._items import split_name
from nearsight.datasets.text_files import reading

METADATA_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def split_of_folder(name: str) -> str:
    """Return the split that a folder's name stands for, or an empty string."""
    return split if (split := split_name(name)) in ("train", "tune", "test") else ""


def metadata_tables(source: TableSource) -> list[Path]:
    """Return the tables of an imagefolder. Any other source has none."""
    subfolders = sorted([*source.path.glob("*/"), *source.path.glob("data/*/")])
    tables = []
    for folder in [source.path, *(path for path in subfolders if split_of_folder(path.name))]:
        found = [folder / name for name in METADATA_NAMES if _is_metadata(folder / name, source)]
        if len(found) > 1:
            raise NearsightError(
                f"{folder} has both {found[0].name} and {found[1].name}. Name the one to read."
            )
        tables += found
    return tables


def _is_metadata(file: Path, source: TableSource) -> bool:
    """A photo folder may hold an unrelated metadata.csv, which must not hide its photos."""
    if not file.is_file():
        return False
    try:
        names = open_table(file, lambda names: 2 * ("file_name" in names)).columns
    except NearsightError:
        # The table is taken if it looks right, so that reading it reports what is wrong.
        with reading(file), file.open("rb") as stream:
            return file.suffix == ".parquet" or b"file_name" in stream.read(4096)
    return bool(source.columns) or ("file_name" in names and has_text(names, {}))
