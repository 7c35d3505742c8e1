"""Read the documents of a search collection, its topics, and its relevance judgements."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight.datasets._cells import names_in, text_in, texts_in
from nearsight.datasets._columns import LANGUAGES, TableSource, standard_columns
from nearsight.datasets._formats import open_table
from nearsight.datasets._records import Record, read_records, row_error
from nearsight.datasets.text_files import read_lines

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


def read_documents(source: TableSource) -> dict[str, list[Document]]:
    """Return the documents by split. Rows with the same id, or else file, are one document."""
    records_by_id = _grouped(read_records(source, "documents"))
    splits: dict[str, list[Document]] = {}
    for document_id in list(records_by_id):
        file, split, parts = None, "", dict[str, list[str]]()
        # Free the records as the documents take their place.
        for record in records_by_id.pop(document_id):
            if file and record.file and record.file != file:
                raise record.error(f"the id {document_id!r} is also that of {file}")
            if split and record.split and record.split != split:
                raise record.error(
                    f"{document_id} has the split {record.split!r}, and {split!r} above"
                )
            file, split = file or record.file, split or record.split
            english = [("en", text) for text in record.captions + record.tags]
            for language, text in [*record.texts, *english]:
                parts.setdefault(language, []).append(text)
        texts = {language: joined(parts[language]) for language in LANGUAGES if language in parts}
        splits.setdefault(split or "train", []).append(Document(document_id, file, texts))
    return splits


def _grouped(records: list[Record]) -> dict[str, list[Record]]:
    # In reverse, so that the first id of a file is the one that stays.
    id_by_file = {record.file: record.id for record in reversed(records) if record.id}
    records_by_id: dict[str, list[Record]] = {}
    for record in records:
        if not record.id and not record.file:
            raise record.error("the row has neither a file nor an id")
        document_id = record.id or id_by_file.setdefault(record.file, record.name)
        records_by_id.setdefault(document_id, []).append(record)
    return records_by_id


def read_topic_table(file: Path) -> Topics:
    table = open_table(file, lambda names: 2 * ("id" in names))
    if "id" not in table.columns:
        raise NearsightError(f"{file} has no header with a column named 'id'.")
    captions, tags = (standard_columns(table.columns, role) for role in ("caption", "tags"))
    topics: Topics = {}
    for number, row in table.rows(table.columns):
        try:
            if not (topic_id := text_in(row, "id")) or topic_id in topics:
                raise NearsightError("each topic needs an id of its own")
            parts = {language: texts_in(row, language) for language in LANGUAGES}
            parts["en"] += texts_in(row, *captions) + names_in(row, *tags)
        except NearsightError as error:
            raise row_error(f"{file}, {table.unit}", number, error) from None
        topics[topic_id] = {language: joined(texts) for language, texts in parts.items() if texts}
    if not any(topics.values()):
        raise NearsightError(f"{file} has no topic in a column named {', '.join(LANGUAGES)}.")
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
