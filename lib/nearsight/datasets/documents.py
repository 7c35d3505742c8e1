"""Collections to search, their topics, and their relevance judgements."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight.datasets._cells import captions_in, names_in, text_in, texts_in
from nearsight.datasets._items import split_name
from nearsight.datasets._rows import Row, read_rows
from nearsight.datasets.text_files import read_lines

LANGUAGES = ("en", "de", "fr")

Topics = dict[str, dict[str, str]]  # by id, then by language
Qrels = dict[str, dict[str, int]]  # by topic, then by document


@dataclass(frozen=True, slots=True)
class Document:
    """A picture and its `texts` by language: `en`, `de`, `fr`. Either may be absent.

    `name` is the file name to match queries with, if it is not the file's own.
    """

    id: str
    file: Path | None = None
    texts: Mapping[str, str] = field(default_factory=dict)
    name: str = ""


def _texts(row: Row) -> dict[str, str]:
    parts = {language: texts_in(row, language) for language in LANGUAGES}
    parts["en"] += captions_in(row) + names_in(row, "tags", "tag")
    return {language: "\n".join(own) for language, own in parts.items() if own}


def _each_row(table: Path, keys: tuple[str, ...], *passes: Callable[[Row], None]) -> None:
    for take, (number, row) in product(passes, read_rows(table, *keys)):
        try:
            take(row)
        except NearsightError as error:
            raise NearsightError(f"{table}, line {number}: {str(error).rstrip('.')}.") from None


def read_documents(table: Path) -> dict[str, list[Document]]:
    """By split. Rows with the same id, or else the same file, are one document."""
    folder, found = table.parent.resolve(), dict[str, tuple[str, Document]]()
    id_of: dict[Path, str] = {}

    def file_in(row: Row) -> tuple[str, Path | None]:
        if not (name := text_in(row, "file").replace("\\", "/")):
            return "", None
        return os.path.normpath(name), Path(os.path.normpath(folder / name))

    def note_id(row: Row) -> None:
        if (key := text_in(row, "id")) and (file := file_in(row)[1]):
            id_of.setdefault(file, key)

    def take(row: Row) -> None:
        name, file = file_in(row)
        if not (key := text_in(row, "id") or (file and id_of.setdefault(file, name))):
            raise NearsightError("the row has neither a file nor an id")
        above, earlier = found.get(key, ("", Document(key, file)))
        if file and earlier.file and file != earlier.file:
            raise NearsightError(f"the id {key!r} is also that of {earlier.file}")
        if (split := split_name(text_in(row, "split")) or above) != (above or split):
            raise NearsightError(f"{key} has the split {split!r}, and {above!r} above")
        texts = dict(earlier.texts)
        for language, text in _texts(row).items():
            texts[language] = f"{texts.get(language, '')}\n{text}".strip()
        found[key] = split, Document(key, file or earlier.file, texts)

    _each_row(table, ("file", "id"), note_id, take)
    splits: dict[str, list[Document]] = {}
    for split, document in found.values():
        splits.setdefault(split or "train", []).append(document)
    return splits


def read_topic_table(table: Path) -> Topics:
    topics: Topics = {}

    def take(row: Row) -> None:
        if not (key := text_in(row, "id")) or key in topics:
            raise NearsightError("each topic needs an id of its own")
        topics[key] = _texts(row)

    _each_row(table, ("id",), take)
    if not any(topics.values()):
        raise NearsightError(f"{table} has no topic in a column named {', '.join(LANGUAGES)}.")
    return topics


def read_qrels(file: Path) -> Qrels:
    """TREC's: a topic, a number that is not used, a document and a grade on each line."""
    qrels: Qrels = {}
    for number, line in read_lines(file):
        try:
            topic, _, document, grade = line.split()
            qrels.setdefault(topic, {})[document] = int(grade)
        except ValueError:
            raise NearsightError(f"{file}, line {number}: expected 'TOPIC 0 ID GRADE'.") from None
    return qrels


def joined(texts: Iterable[str | None]) -> str:
    return "\n".join(filter(None, (text.strip() for text in texts if text)))
