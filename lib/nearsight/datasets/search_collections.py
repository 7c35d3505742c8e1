"""Load documents and topics from a published search collection, a dataset, a table or a folder."""

from collections.abc import Callable, Iterable
from pathlib import Path
from xml.etree import ElementTree

from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight.datasets._folder import folder_documents, is_plain
from nearsight.datasets._items import Dataset, Item
from nearsight.datasets.documents import (
    LANGUAGES,
    Document,
    Topics,
    joined,
    read_documents,
    read_topic_table,
)
from nearsight.datasets.sources import items_of, present
from nearsight.datasets.text_files import nearby, read_text

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
MAX_ARTICLE_CHARACTERS = 2000

Collection = str | Path | Iterable[Document]


def load_documents(source: Collection, split: str, skip: Callable[[str], object]) -> list[Document]:
    """Return a source's documents. A picture dataset's captions and tags count as English."""
    if not isinstance(source, str | Path):
        return _checked(list(source))
    path = expanded(source)
    if path.is_dir() and (abstracts := nearby(path, "cran.all*")):
        return _read_cranfield(abstracts)
    if path.is_dir() and (metadata_file := nearby(path, "metadata/*/*.xml")):
        return _read_wikipedia(metadata_file.parents[2].absolute(), skip)
    if (path / "documents.jsonl").is_file():
        path /= "documents.jsonl"
    if is_plain(path):
        return folder_documents(path, skip)
    if path.is_dir():
        return [
            Document(item.id, item.file.absolute(), {"en": joined([*item.captions, *item.tags])})
            for item in items_of(path, split)[1]
        ]
    splits = read_documents(path)
    by_id = {document.id: document for documents in splits.values() for document in documents}
    ids = {
        name: [Item(document.id, Path()) for document in documents]
        for name, documents in splits.items()
    }
    return [by_id[item.id] for item in items_of(Dataset(path.name, ids), split)[1]] if ids else []


def load_topics(file: str | Path) -> Topics:
    """Read topics from a table, or from the XML of ImageCLEF or Cranfield.

    Cranfield's queries are numbered by position, because its judgements number them that way.
    """
    file = expanded(file)
    if file.suffix.lower() != ".xml":
        return read_topic_table(file)
    root = _parse(file, read_text(file))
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
        if not isinstance(document, Document) or set(document.texts) - set(LANGUAGES):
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


def _parse(file: Path, text: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise NearsightError(f"{file} is not well-formed XML: {error}.") from error


def _read_cranfield(file: Path) -> list[Document]:
    return [
        Document(
            doc.findtext("docno", "").strip(),
            texts={"en": joined([doc.findtext("title"), doc.findtext("text")])},
        )
        for doc in _parse(file, f"<all>{read_text(file)}</all>")
    ]


def _read_wikipedia(folder: Path, skip: Callable[[str], object]) -> list[Document]:
    """Read the ImageCLEF Wikipedia collection.

    The text in each language is the description, the comment, the captions and the start of the
    captions' articles. The comment that has no language counts as English.
    """
    documents = []
    for file in sorted(folder.glob("metadata/*/*.xml")):
        try:
            image = _parse(file, read_text(file))
        except NearsightError as error:
            skip(str(error))
            continue
        parts = {"en": [image.findtext("comment")]}
        for text in image.iter("text"):
            articles = (folder / caption.get("article", "") for caption in text.iter("caption"))
            article_starts = [
                _article_start(article)
                for article in dict.fromkeys(articles)
                if _is_file_inside(article, folder)
            ]
            language = text.get(XML_LANG, "en")
            parts[language] = [*text.itertext(), *article_starts, *parts.get(language, [])]
        picture = folder / image.get("file", "")
        documents.append(
            Document(
                image.get("id", file.stem),
                # The pictures are a separate download, so they may be absent.
                picture if _is_file_inside(picture, folder) else None,
                {language: joined(parts.get(language, [])) for language in LANGUAGES},
                image.findtext("name", "").strip(),
            )
        )
    return documents


def _is_file_inside(file: Path, folder: Path) -> bool:
    return (
        file.is_relative_to(folder)
        and ".." not in file.relative_to(folder).parts
        and file.is_file()
    )


def _article_start(article: Path) -> str:
    with article.open(encoding="utf-8", errors="replace") as stream:
        return stream.read(MAX_ARTICLE_CHARACTERS)


def text_is_from_metadata(source: Collection) -> bool:
    """Return whether `load_documents` reads this source's text from the pictures themselves."""
    if not isinstance(source, str | Path):
        return False
    path = expanded(source)
    collections = path.is_dir() and nearby(path, "cran.all*", "metadata/*/*.xml", "documents.jsonl")
    return not collections and is_plain(path)
