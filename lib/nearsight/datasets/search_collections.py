"""Load documents and topics from a published search collection, a dataset, a table or a folder."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight.datasets._columns import TableSource
from nearsight.datasets._folder import folder_documents, is_plain, is_table
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets._wikipedia import find_wikipedia, read_wikipedia
from nearsight.datasets._xml import XML_LANG, parse_xml
from nearsight.datasets.documents import (
    LANGUAGES,
    Document,
    Topics,
    joined,
    read_documents,
    read_topic_table,
)
from nearsight.datasets.sources import chosen_split, items_of, named_source, present
from nearsight.datasets.text_files import all_nearby, nearby, read_bytes

ARCHIVE_SUFFIXES = (".zip", ".gz", ".tar", ".tgz")

Collection = str | Path | TableSource | Iterable[Document]


def load_documents(source: Collection, split: str, skip: Callable[[str], object]) -> list[Document]:
    """Return a source's documents. A picture dataset's captions and tags count as English."""
    if not isinstance(source, str | Path | TableSource):
        return _checked(list(source))
    named = named_source(source)
    path = named.path
    if path.is_dir() and not named.columns:
        if abstracts := nearby(path, "cran.all*"):
            return _read_cranfield(abstracts)
        if metadata_folder := find_wikipedia(path):
            return read_wikipedia(path, metadata_folder, skip)
    if (path / "documents.jsonl").is_file():
        named = TableSource(path / "documents.jsonl", named.columns)
    if is_table(named):
        return _table_documents(named, split)
    if is_plain(path):
        return folder_documents(path, skip)
    return [
        Document(item.id, item.file.absolute(), {"en": joined([*item.captions, *item.tags])})
        for item in items_of(path, split)[1]
    ]


def text_is_from_metadata(source: Collection) -> bool:
    """Return whether `load_documents` reads this source's text from the pictures themselves."""
    if not isinstance(source, str | Path) or is_table(named := named_source(source)):
        return False
    path = named.path
    is_collection = path.is_dir() and (
        nearby(path, "cran.all*") or find_wikipedia(path) or (path / "documents.jsonl").is_file()
    )
    return not is_collection and is_plain(path)


def _table_documents(source: TableSource, split: str) -> list[Document]:
    if not (splits := read_documents(source)):
        return []
    by_id = {document.id: document for documents in splits.values() for document in documents}
    ids = {
        name: [Item(document.id, source.path) for document in documents]
        for name, documents in splits.items()
    }
    return [by_id[item.id] for item in chosen_split(Dataset(source.path.name, ids), split)]


def find_judgements(folder: Path) -> tuple[Path | None, Path | None]:
    """Return a collection's file of topics and its file of relevance judgements.

    ImageCLEF's Wikipedia collection has them for 2010 and for 2011. The paper uses those of 2011.
    """

    def best(*patterns: str, unless: str = "") -> Path | None:
        files = [
            file
            for file in all_nearby(folder, *patterns, *(f"*/{pattern}" for pattern in patterns))
            if file.is_file()
            and file.suffix not in ARCHIVE_SUFFIXES
            and not (unless and unless in file.name)
        ]
        return min(files, key=lambda file: "2010" in str(file.relative_to(folder)), default=None)

    return best("*topics*.*", "cran.qry*", unless="qrel"), best("*qrel*")


def load_topics(file: str | Path) -> Topics:
    """Read topics from a table, or from the XML of ImageCLEF or Cranfield.

    Cranfield's queries are numbered by position, because its judgements number them that way.
    """
    file = expanded(file)
    if file.suffix.lower() != ".xml":
        return read_topic_table(file)
    root = parse_xml(file, read_bytes(file))
    topics = {
        (topic.findtext("number") or "").strip(): {
            title.get(XML_LANG, "en"): joined(title.itertext()) for title in topic.iter("title")
        }
        for topic in root.iter("topic")
    }
    tops = enumerate(root.iter("top"), start=1)
    topics |= {str(number): {"en": top.findtext("title", "")} for number, top in tops}
    if not topics:
        raise NearsightError(f"{file} has no <topic> elements.")
    return topics


def _checked(documents: list[Document]) -> list[Document]:
    """Validate documents that a program made, and normalise them like those from a table."""
    checked: dict[str, Document] = {}
    for document in documents:
        if (
            not isinstance(document, Document)
            or not isinstance(document.texts, Mapping)
            or set(document.texts) - set(LANGUAGES)
        ):
            raise NearsightError(
                f"Expected a Document with texts in en, de or fr, not {document!r}."
            )
        if (name := str(document.id)) in checked:
            raise NearsightError(f"Two documents have the id {name!r}.")
        file = "".join(present(document.file))
        checked[name] = Document(
            name,
            expanded(file).absolute() if file else None,
            {language: joined(present(text)) for language, text in document.texts.items()},
            "".join(present(document.name)),
        )
    return list(checked.values())


def _read_cranfield(file: Path) -> list[Document]:
    # The file has no root element. One is added after the byte-order mark and the declaration.
    content = re.sub(rb"\A(\xef\xbb\xbf)?(<\?xml.*?\?>)?", rb"\g<0><all>", read_bytes(file))
    return [
        Document(
            doc.findtext("docno", "").strip(),
            texts={"en": joined([doc.findtext("title"), doc.findtext("text")])},
        )
        for doc in parse_xml(file, content + b"</all>")
    ]
