"""Read the documents of a search collection, its topics, and its relevance judgements."""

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

Topics = dict[str, dict[str, str]]  # topics[id][language] is the text of a query.
Qrels = dict[str, dict[str, int]]  # qrels[topic][document] is a grade of relevance.


@dataclass(frozen=True, slots=True)
class Document:
    """One entry of a search collection: a picture, its text in up to three languages, or both.

    Parameters
    ----------
    id : str
        A name that is unique in the collection.
    file : Path or None, default=None
        The picture or clip, if there is one.
    texts : mapping of str to str, default={}
        The text in each language. The keys may be `en`, `de` and `fr`.
    name : str, default=""
        The file name to match queries against, if it differs from the name of `file`.

    Attributes
    ----------
    id : str
        A name that is unique in the collection.
    file : Path or None
        The picture or clip, or None for a document that is only text.
    texts : mapping of str to str
        The text in each language. It is empty for a document that is only a picture.
    name : str
        The file name to match queries against. If it is empty, the name of `file` is used.

    Examples
    --------
    >>> document = Document("kite-1", texts={"en": "A red kite", "de": "Ein roter Drachen"})
    >>> document.texts["de"]
    'Ein roter Drachen'
    """

    id: str
    file: Path | None = None
    texts: Mapping[str, str] = field(default_factory=dict)
    name: str = ""


def _texts(row: Row) -> dict[str, str]:
    parts = {language: texts_in(row, language) for language in LANGUAGES}
    parts["en"] += captions_in(row) + names_in(row, "tags", "tag")
    return {language: "\n".join(texts) for language, texts in parts.items() if texts}


def _process_rows(
    table: Path, key_columns: tuple[str, ...], *passes: Callable[[Row], None]
) -> None:
    for process, (line_number, row) in product(passes, read_rows(table, *key_columns)):
        try:
            process(row)
        except NearsightError as error:
            raise NearsightError(
                f"{table}, line {line_number}: {str(error).rstrip('.')}."
            ) from None


def read_documents(table: Path) -> dict[str, list[Document]]:
    """Return the documents by split. Rows with the same id, or else file, are one document."""
    folder, documents = table.parent.resolve(), dict[str, tuple[str, Document]]()
    id_by_file: dict[Path, str] = {}

    def file_in(row: Row) -> tuple[str, Path | None]:
        if not (name := text_in(row, "file").replace("\\", "/")):
            return "", None
        return os.path.normpath(name), Path(os.path.normpath(folder / name))

    def record_id(row: Row) -> None:
        if (document_id := text_in(row, "id")) and (file := file_in(row)[1]):
            id_by_file.setdefault(file, document_id)

    def add_row(row: Row) -> None:
        name, file = file_in(row)
        if not (document_id := text_in(row, "id") or (file and id_by_file.setdefault(file, name))):
            raise NearsightError("the row has neither a file nor an id")
        earlier_split, earlier = documents.get(document_id, ("", Document(document_id, file)))
        if file and earlier.file and file != earlier.file:
            raise NearsightError(f"the id {document_id!r} is also that of {earlier.file}")
        split = split_name(text_in(row, "split")) or earlier_split
        if earlier_split and split != earlier_split:
            raise NearsightError(
                f"{document_id} has the split {split!r}, and {earlier_split!r} above"
            )
        texts = dict(earlier.texts)
        for language, text in _texts(row).items():
            texts[language] = f"{texts.get(language, '')}\n{text}".strip()
        documents[document_id] = split, Document(document_id, file or earlier.file, texts)

    _process_rows(table, ("file", "id"), record_id, add_row)
    splits: dict[str, list[Document]] = {}
    for split, document in documents.values():
        splits.setdefault(split or "train", []).append(document)
    return splits


def read_topic_table(table: Path) -> Topics:
    topics: Topics = {}

    def add_topic(row: Row) -> None:
        if not (topic_id := text_in(row, "id")) or topic_id in topics:
            raise NearsightError("each topic needs an id of its own")
        topics[topic_id] = _texts(row)

    _process_rows(table, ("id",), add_topic)
    if not any(topics.values()):
        raise NearsightError(f"{table} has no topic in a column named {', '.join(LANGUAGES)}.")
    return topics


def read_qrels(file: Path) -> Qrels:
    """Read TREC judgements: a topic, an unused number, a document and a grade on each line."""
    qrels: Qrels = {}
    for line_number, line in read_lines(file):
        try:
            topic, _, document, grade = line.split()
            qrels.setdefault(topic, {})[document] = int(grade)
        except ValueError:
            raise NearsightError(
                f"{file}, line {line_number}: expected 'TOPIC 0 ID GRADE'."
            ) from None
    return qrels


def joined(texts: Iterable[str | None]) -> str:
    return "\n".join(filter(None, (text.strip() for text in texts if text)))
