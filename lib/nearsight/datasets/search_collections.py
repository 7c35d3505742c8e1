"""The published collections to search, and everything else that can serve as one."""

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

LANG = "{http://www.w3.org/XML/1998/namespace}lang"
ARTICLE_LEAD = 2000  # characters

Collection = str | Path | Iterable[Document]


def load_documents(source: Collection, split: str, skip: Callable[[str], object]) -> list[Document]:
    """A picture dataset's captions and tags are its English text."""
    if not isinstance(source, str | Path):
        return _checked(list(source))
    path = expanded(source)
    if path.is_dir() and (abstracts := nearby(path, "cran.all*")):
        return _read_cranfield(abstracts)
    if path.is_dir() and (first := nearby(path, "metadata/*/*.xml")):
        return _read_wikipedia(first.parents[2].absolute(), skip)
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
    by_id = {document.id: document for own in splits.values() for document in own}
    ids = {name: [Item(document.id, Path()) for document in own] for name, own in splits.items()}
    return [by_id[item.id] for item in items_of(Dataset(path.name, ids), split)[1]] if ids else []


def load_topics(file: str | Path) -> Topics:
    """A table, ImageCLEF's XML, or Cranfield's, whose judgements number the queries by position."""
    file = expanded(file)
    if file.suffix.lower() != ".xml":
        return read_topic_table(file)
    root = _parse(file, read_text(file))
    topics = {
        (topic.findtext("number") or "").strip(): {
            title.get(LANG, "en"): joined(title.itertext()) for title in topic.iter("title")
        }
        for topic in root.iter("topic")
    }
    tops = enumerate(root.iter("top"), start=1)
    topics |= {str(number): {"en": top.findtext("title", "")} for number, top in tops}
    if not topics:
        raise NearsightError(f"{file} has no <topic> elements.")
    return topics


def _checked(documents: list[Document]) -> list[Document]:
    """Documents as a table would give them, even if a program made them."""
    checked: dict[str, Document] = {}
    for own in documents:
        if not isinstance(own, Document) or set(own.texts) - set(LANGUAGES):
            raise NearsightError(f"Expected a Document with texts in en, de or fr, not {own!r}.")
        if (name := str(own.id)) in checked:
            raise NearsightError(f"Two documents have the id {name!r}.")
        file = "".join(present(own.file))
        checked[name] = Document(
            name,
            expanded(file).absolute() if file else None,
            {key: joined(present(text)) for key, text in own.texts.items()},
            "".join(present(own.name)),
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
    """Each language has its description, comment and captions, and the lead of their articles.

    The comment that has no language counts as English.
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
            articles = (folder / own.get("article", "") for own in text.iter("caption"))
            leads = [
                _lead(article) for article in dict.fromkeys(articles) if _is_in(article, folder)
            ]
            language = text.get(LANG, "en")
            parts[language] = [*text.itertext(), *leads, *parts.get(language, [])]
        picture = folder / image.get("file", "")
        documents.append(
            Document(
                image.get("id", file.stem),
                picture
                if _is_in(picture, folder)
                else None,  # the pictures are a separate download
                {language: joined(parts.get(language, [])) for language in LANGUAGES},
                image.findtext("name", "").strip(),
            )
        )
    return documents


def _is_in(file: Path, folder: Path) -> bool:
    return (
        file.is_relative_to(folder)
        and ".." not in file.relative_to(folder).parts
        and file.is_file()
    )


def _lead(article: Path) -> str:
    with article.open(encoding="utf-8", errors="replace") as stream:
        return stream.read(ARTICLE_LEAD)
