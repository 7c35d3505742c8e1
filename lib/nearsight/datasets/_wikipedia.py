"""Read the ImageCLEF Wikipedia collection (Popescu, Tsikrika and Kludas 2010).

It has an XML file for each picture. These are read from a folder or from metadata.zip.
"""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from nearsight._core.errors import NearsightError
from nearsight.datasets._xml import XML_LANG, parse_xml
from nearsight.datasets.documents import LANGUAGES, Document, joined
from nearsight.datasets.text_files import all_nearby, read_bytes, reading

MAX_ARTICLE_CHARACTERS = 2000
MAX_XML_BYTES = 10**7  # A real file has a few kilobytes.
# Unzipping may drop the folder "metadata", or add a second one.
_XML_PATTERNS = ("metadata/*/*.xml", "metadata/metadata/*/*.xml", "[0-9]*/[0-9]*.xml")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError)


def find_wikipedia(folder: Path) -> Path | None:
    """Return the folder that holds the collection's metadata, or None if this is another source."""
    for place in [*all_nearby(folder, "all_text"), folder, *sorted(folder.glob("*/"))]:
        archive = place / "metadata.zip"
        if any(_xml_files(place)) or (place.name == "all_text" and archive.is_file()):
            return place.absolute()
        if zipfile.is_zipfile(archive):
            with _open_archive(archive) as contents:
                if _xml_members(contents):
                    return place.absolute()
    return None


def read_wikipedia(source: Path, place: Path, skip: Callable[[str], object]) -> list[Document]:
    """Read the metadata in `place`. The pictures and articles are there or in a folder above."""
    roots = [root for root in (place, *place.parents) if root.is_relative_to(source.absolute())]
    if place.name == "all_text" and place.parent not in roots:
        roots.append(place.parent)
    documents = []
    with ExitStack() as stack:
        # An unzipped file replaces its copy in the archive, so a partial unzip loses nothing.
        readers: dict[tuple[str, ...], tuple[Path, Callable[[], bytes]]] = {}
        if (archive := place / "metadata.zip").is_file():
            contents = stack.enter_context(_open_archive(archive))
            for member in _xml_members(contents):
                file = archive / member.filename.lstrip("/")
                readers[file.parts[-2:]] = file, partial(_read_member, contents, member)
        for file in _xml_files(place):
            readers[file.parts[-2:]] = file, partial(read_bytes, file)
        for _, (file, read) in sorted(readers.items()):
            try:
                documents.append(_document(parse_xml(file, read()), file.stem, roots))
            except NearsightError as error:
                skip(str(error))
    return documents


def _xml_files(place: Path) -> Iterator[Path]:
    patterns = _XML_PATTERNS if place.name == "all_text" else _XML_PATTERNS[:2]
    files = (file for pattern in patterns for file in place.glob(pattern))
    return (file for file in files if not file.name.startswith("."))


def _open_archive(archive: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(archive)
    except _ZIP_ERRORS as error:
        raise NearsightError(f"{archive} is damaged or incomplete: {error}.") from error


def _xml_members(contents: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = contents.infolist()
    return [member for member in members if re.fullmatch(r"(.*/)?\d+\.xml", member.filename)]


def _read_member(contents: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    try:
        with contents.open(member) as stream:
            return stream.read(MAX_XML_BYTES)
    except _ZIP_ERRORS as error:
        raise NearsightError(f"{contents.filename}/{member.filename}: {error}.") from error


def _document(image: Element, default_id: str, roots: list[Path]) -> Document:
    """Make the document of one picture.

    The text in each language is the description, the comment, the captions and the start of the
    captions' articles. The comment that has no language counts as English.
    """
    parts = {"en": [image.findtext("comment")]}
    for text in image.iter("text"):
        names = dict.fromkeys(caption.get("article", "") for caption in text.iter("caption"))
        articles = filter(None, (_file_inside(roots, name) for name in names))
        language = text.get(XML_LANG, "en")
        parts[language] = [
            *text.itertext(),
            *map(_article_start, articles),
            *parts.get(language, []),
        ]
    # The pictures are a separate download, so they may be absent, or unpacked into one folder.
    name = image.get("file", "")
    picture = _file_inside(roots, name, f"images/{Path(name).name}", f"images/{name}")
    return Document(
        image.get("id", default_id),
        picture,
        {language: joined(parts.get(language, [])) for language in LANGUAGES},
        image.findtext("name", "").strip(),
    )


def _file_inside(roots: list[Path], *names: str) -> Path | None:
    """Return the first of the files that exists. A name may not lead out of the collection."""
    files = (
        root / name
        for name in names
        for root in roots
        if (root / name).is_relative_to(root) and ".." not in Path(name).parts
    )
    return next(filter(os.path.isfile, files), None)


def _article_start(article: Path) -> str:
    with reading(article), article.open(encoding="utf-8", errors="replace") as stream:
        return stream.read(MAX_ARTICLE_CHARACTERS)
