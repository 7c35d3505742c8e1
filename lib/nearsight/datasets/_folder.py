"""A plain folder of photos and clips, or one of them, with the text that they carry."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from nearsight._core.checks import MAX_CAPTION_LENGTH
from nearsight._core.errors import NearsightError, UnreadableFile
from nearsight._core.progress import log, progress
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets.catalogue import LAYOUTS, layouts_in
from nearsight.datasets.documents import LANGUAGES, Document, joined
from nearsight.media._metadata import Metadata, read_metadata
from nearsight.media.files import MEDIA_SUFFIXES, walk
from nearsight.media.xmp import DEFAULT

TABLES = (".csv", ".tsv", ".jsonl")

Need = Literal["captions", "labels", "either"]
WORDS = {  # what a photo manager calls it, and what a table does
    "captions": ("description", "'caption'"),
    "labels": ("keywords", "'labels'"),
    "either": ("description or keywords", "'caption' or 'labels'"),
}


def is_plain(path: Path) -> bool:
    return not layouts_in(path) if path.is_dir() else path.suffix.lower() in MEDIA_SUFFIXES


def files_in(path: Path, skip: Callable[[str], object]) -> list[Item]:
    """An item's id is its path within the folder."""
    for table in [own for own in sorted(path.glob("*")) if own.suffix in TABLES][:1]:
        log.warning("%s is not read. To use it, name it in place of its folder.", table)
    items = []
    for found in walk([path]):
        if isinstance(found, Path):
            name = found.relative_to(path if path.is_dir() else path.parent).as_posix()
            items.append(Item(name.encode(errors="replace").decode(), found))
        else:
            skip(str(found))
    return items


def read_folder(path: Path, need: Need) -> Dataset:
    """Descriptions are captions, and keywords labels. Photos without what is needed are left out.

    One that cannot be opened stays, so that it counts as a bad file of the batch.
    """
    files = files_in(path, lambda message: log.warning("Skipped %s", message))
    usable, damaged = [], []
    for file, found in _with_metadata(files):
        if isinstance(found, UnreadableFile):
            if not path.is_dir():
                raise found
            log.warning("No metadata could be read from %s.", found)
            damaged.append(file)
            continue
        item = Item(file.id, file.file, _captions(file.file, found), found.keywords)
        if (item.captions and need != "labels") or (item.labels and need != "captions"):
            usable.append(item)
    text, column = WORDS[need]
    if not usable:
        raise NearsightError(
            f"Found no {text} in {path}. Add some in a photo manager and have it save them as XMP "
            f"or IPTC; or name a table with a 'file' and a {column} column, or a dataset in a "
            f"published layout ({', '.join(LAYOUTS)})."
        )
    if lacking := len(files) - len(usable) - len(damaged):
        log.warning(f"Left out {lacking:,} of the {len(files):,} files in {path}: no {text}.")
    undescribed = frozenset(item.id for item in usable if not item.captions)
    return Dataset(str(path), {"train": usable + damaged}, known_damaged=undescribed)


def folder_documents(path: Path, skip: Callable[[str], object]) -> list[Document]:
    """Every file, with text or without. A damaged one is named when it is decoded."""
    return [
        Document(
            item.id,
            item.file.absolute(),
            _texts(found if isinstance(found, Metadata) else Metadata()),
        )
        for item, found in _with_metadata(files_in(path, skip))
    ]


def _with_metadata(items: list[Item]) -> Iterator[tuple[Item, Metadata | UnreadableFile]]:
    with progress(len(items), "Reading metadata", "files") as bar:
        for item in items:
            try:
                yield item, read_metadata(item.file)
            except UnreadableFile as error:
                yield item, error
            bar.update()


def _captions(file: Path, metadata: Metadata) -> tuple[str, ...]:
    if len(metadata.description) > MAX_CAPTION_LENGTH:
        log.warning(f"{file}: a description above {MAX_CAPTION_LENGTH:,} characters is no caption.")
        return ()
    return (metadata.description,) if metadata.description else ()


def _texts(metadata: Metadata) -> dict[str, str]:
    """Keywords and other languages count as English. The default mostly repeats a tagged text."""
    tagged = {tag: text for tag, text in metadata.descriptions.items() if tag != DEFAULT}
    parts = {"en": [] if metadata.description in tagged.values() else [metadata.description]}
    for tag, text in tagged.items():
        language = tag.split("-")[0]
        parts.setdefault(language if language in LANGUAGES else "en", []).append(text)
    parts["en"] += metadata.keywords
    return {language: joined(dict.fromkeys(own)) for language, own in parts.items()}
