"""Read a plain folder of photos and clips, or a single file, with the text in their metadata."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from nearsight._core.checks import MAX_CAPTION_LENGTH
from nearsight._core.errors import NearsightError, UnreadableFile
from nearsight._core.progress import log
from nearsight.datasets._columns import Need, TableSource
from nearsight.datasets._imagefolder import metadata_tables
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets.catalogue import LAYOUTS, layouts_in
from nearsight.datasets.documents import LANGUAGES, Document, joined
from nearsight.media import Metadata
from nearsight.media.descriptions import metadata_of
from nearsight.media.files import MEDIA_SUFFIXES, walk
from nearsight.media.xmp import DEFAULT_LANGUAGE

# Most .txt and .json files in a photo folder describe one photo, so only these count as tables.
TABLE_NAME = re.compile(r"[^.].*\.(csv|tsv|jsonl|xlsx|parquet)|(captions|dataset_).*\.(txt|json)")

# For messages: the name of the field in a photo manager, and the name of the column in a table.
FIELD_NAMES = {
    "captions": ("description", "'caption'"),
    "labels": ("keywords", "'labels'"),
    "either": ("description or keywords", "'caption' or 'labels'"),
}


def is_table(source: TableSource) -> bool:
    """Return whether this is a table or an imagefolder. Only these have columns to name."""
    path = source.path
    if path.is_dir():
        found = not layouts_in(path) and bool(metadata_tables(source))
    else:
        found = path.suffix.lower() not in MEDIA_SUFFIXES
    if source.columns and not found:
        raise NearsightError(f"Columns can be named only for a table, and {path} is not one.")
    return found


def is_plain(path: Path) -> bool:
    """Return whether a source that is no table is a picture, a clip or a folder of them."""
    return not (path.is_dir() and layouts_in(path))


def files_in(path: Path, skip: Callable[[str], object]) -> list[Item]:
    """Return an item for each file. Its id is its path within the folder."""
    for table in [file for file in sorted(path.glob("*")) if TABLE_NAME.fullmatch(file.name)][:1]:
        log.warning("%s is not read. To use it, name it in place of its folder.", table)
    items = []
    for file_or_error in walk([path]):
        if isinstance(file_or_error, Path):
            name = file_or_error.relative_to(path if path.is_dir() else path.parent).as_posix()
            items.append(Item(name.encode(errors="replace").decode(), file_or_error))
        else:
            skip(str(file_or_error))
    return items


def read_folder(path: Path, need: Need | None) -> Dataset:
    """Read descriptions as captions and keywords as labels.

    Photos without the text that `need` names are left out; if it is None, all are kept. A file
    that cannot be opened is kept, so that it is later counted as a bad file.
    """
    files = files_in(path, lambda message: log.warning("Skipped %s", message))
    usable, damaged = [], []
    for file, metadata in _with_metadata(files):
        if isinstance(metadata, UnreadableFile):
            if not path.is_dir():
                raise metadata
            log.warning("No metadata could be read from %s.", metadata)
            damaged.append(file)
            continue
        item = Item(file.id, file.file, _captions(file.file, metadata), metadata.keywords)
        if not need or (item.captions and need != "labels") or (item.labels and need != "captions"):
            usable.append(item)
    if not need and not files:
        raise NearsightError(
            f"{path} holds no pictures or clips, and is not in a published layout "
            f"({', '.join(LAYOUTS)})."
        )
    field_name, column = FIELD_NAMES[need or "either"]
    if need and not usable:
        raise NearsightError(
            f"Found no {field_name} in {path}. Add some in a photo manager and have it save them "
            f"as XMP or IPTC; or name a table with a 'file' and a {column} column, or a dataset "
            f"in a published layout ({', '.join(LAYOUTS)})."
        )
    if n_left_out := len(files) - len(usable) - len(damaged):
        log.warning(
            f"Left out {n_left_out:,} of the {len(files):,} files in {path}: no {field_name}."
        )
    uncaptioned_ids = frozenset(item.id for item in usable if not item.captions)
    return Dataset(str(path), {"train": usable + damaged}, known_damaged=uncaptioned_ids)


def folder_documents(path: Path, skip: Callable[[str], object]) -> list[Document]:
    """Return a document for every file, even without text. Damage is reported when decoding."""
    return [
        Document(
            item.id,
            item.file.absolute(),
            _texts(metadata if isinstance(metadata, Metadata) else Metadata()),
        )
        for item, metadata in _with_metadata(files_in(path, skip))
    ]


def _with_metadata(items: list[Item]) -> Iterator[tuple[Item, Metadata | UnreadableFile]]:
    return zip(items, metadata_of([item.file for item in items]), strict=True)


def _captions(file: Path, metadata: Metadata) -> tuple[str, ...]:
    if len(metadata.description) > MAX_CAPTION_LENGTH:
        log.warning(f"{file}: a description above {MAX_CAPTION_LENGTH:,} characters is no caption.")
        return ()
    return (metadata.description,) if metadata.description else ()


def _texts(metadata: Metadata) -> dict[str, str]:
    """Group the text by language. Keywords and unsupported languages count as English.

    The default description is skipped if it repeats one that has a language tag, as it often does.
    """
    tagged = {tag: text for tag, text in metadata.descriptions.items() if tag != DEFAULT_LANGUAGE}
    parts = {"en": [] if metadata.description in tagged.values() else [metadata.description]}
    for tag, text in tagged.items():
        language = tag.split("-")[0]
        parts.setdefault(language if language in LANGUAGES else "en", []).append(text)
    parts["en"] += metadata.keywords
    return {language: joined(dict.fromkeys(texts)) for language, texts in parts.items()}
