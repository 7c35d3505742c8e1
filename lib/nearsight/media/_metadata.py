"""Read the text that a user wrote about a photo, from XMP sidecars, embedded XMP and IPTC."""

import os
import time
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from pathlib import Path

from nearsight._core.errors import UnreadableFile
from nearsight._core.paths import expanded
from nearsight._core.progress import log
from nearsight.media._embedded import iptc_texts, xmp_blocks
from nearsight.media.files import MEDIA_SUFFIXES, is_clip
from nearsight.media.pictures import open_picture
from nearsight.media.xmp import DEFAULT_LANGUAGE, MAX_BYTES, Packet

DESCRIPTION, SUBJECT = "dc:description", "dc:subject"
ADDED_DESCRIPTION, ADDED_KEYWORDS = "nearsight:AddedDescription", "nearsight:AddedKeywords"
SIDECAR_FOR = "photoshop:SidecarForExtension"

MIN_FILES_TO_CACHE = 1000  # A folder with fewer files is listed again on every call.
XMP_SUFFIXES = ["".join(letters) for letters in product(".", "xX", "mM", "pP")]


@dataclass(frozen=True, slots=True)
class Metadata:
    """The descriptions and keywords of a picture or clip, as `read_metadata` returns them.

    Parameters
    ----------
    descriptions : mapping of str to str, default={}
        The description in each language.
    keywords : tuple of str, default=()
        The keywords.

    Attributes
    ----------
    descriptions : mapping of str to str
        The description in each language. The keys are language tags in lower case, such as `de`. A
        description without a tag has the key `x-default`.
    keywords : tuple of str
        The keywords, in the order in which they were found.
    description : str
        The description in the default language, or else the first one, or else `""`.

    Examples
    --------
    >>> Metadata({"de": "Ein Hund", "x-default": "A dog"}, ("dog",)).description
    'A dog'
    """

    descriptions: Mapping[str, str] = field(default_factory=dict)
    keywords: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        """The description in the default language, or else the first one, or else `""`."""
        return self.descriptions.get(DEFAULT_LANGUAGE) or next(iter(self.descriptions.values()), "")


def read_metadata(file: str | Path) -> Metadata:
    """Read the description and keywords that a user gave to a picture or clip.

    The places are read in this order: the sidecars `IMG_1.jpg.xmp` and `IMG_1.xmp`, the XMP inside
    the picture, and its IPTC block. The description is the first one found, and the keywords are
    those of all places. Text that `write_sidecar` added is left out, unless the user has edited it.
    Broken metadata is named in a warning and skipped.

    Parameters
    ----------
    file : str or Path
        The picture or clip, not its sidecar. For a clip, only the sidecars are read.

    Returns
    -------
    Metadata
        The descriptions and keywords. Both are empty if the file has none.

    Raises
    ------
    NearsightError
        If the file is missing, or is not a picture or clip.

    Examples
    --------
    >>> from PIL import Image
    >>> xmp = b'''<RDF xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    ... <Description xmlns:dc="http://purl.org/dc/elements/1.1/"
    ...     dc:description="A red kite" dc:subject="kite"/></RDF>'''
    >>> Image.new("RGB", (8, 8)).save("kite.jpg", xmp=xmp)
    >>> metadata = read_metadata("kite.jpg")
    >>> metadata.description, metadata.keywords
    ('A red kite', ('kite',))
    """
    file, errors = expanded(file), list[UnreadableFile]()
    metadata = merge_metadata(file, sidecars_of(file), errors)
    for error in errors:
        log.warning("Ignored metadata in %s.", error)
    return metadata


def merge_metadata(file: Path, sidecars: Iterable[Path], errors: list[UnreadableFile]) -> Metadata:
    """Return the first description and all keywords, from the sidecars and then from the file.

    Broken metadata is skipped, and its error is appended to `errors`.
    """
    layers = []
    for sidecar in sidecars:
        with _collect_errors(sidecar, errors):
            packet = read_sidecar(sidecar)
            if not _belongs_to_sibling(sidecar, packet, file):
                layers.append(user_metadata(packet))
    layers += _embedded_metadata(file, errors)
    return Metadata(
        next((layer.descriptions for layer in layers if layer.descriptions), {}),
        tuple(unique_keywords(keyword for layer in layers for keyword in layer.keywords)),
    )


def user_metadata(packet: Packet) -> Metadata:
    """Return the user's text: everything except what Nearsight added and nobody has edited."""
    return _without_added(packet.entries(DESCRIPTION), packet.texts(SUBJECT), packet)


def unique_keywords(keywords: Iterable[str], exclude: Iterable[str] = ()) -> list[str]:
    """Remove repeated and excluded keywords, ignoring case and Unicode form.

    The first spelling of a keyword is kept.
    """
    spellings: dict[str, str] = {}
    for keyword in keywords:
        spellings.setdefault(_normalise_keyword(keyword), keyword)
    excluded = set(map(_normalise_keyword, exclude))
    return [keyword for key, keyword in spellings.items() if key not in excluded]


def sidecars_of(file: Path) -> list[Path]:
    """Return the existing sidecars of `a.jpg`: first `a.jpg.xmp`, then `a.xmp`."""
    # If a.jpg exists, then a.jpg.xmp belongs to it, and not to a.jpg.png.
    without_suffix = file.parent / file.stem
    names = (
        [file.name]
        if without_suffix.suffix and os.path.lexists(without_suffix)
        else [file.name, file.stem]
    )
    spellings = ((file.parent / (name + suffix) for suffix in XMP_SUFFIXES) for name in names)
    return [found for paths in spellings if (found := next(filter(os.path.lexists, paths), None))]


def read_sidecar(sidecar: Path) -> Packet:
    """Parse a sidecar. One that cannot be read raises `OSError` or `ValueError`."""
    if not sidecar.is_file():
        raise ValueError("not a file")
    with sidecar.open("rb") as stream:
        return Packet(stream.read(min(sidecar.stat().st_size, MAX_BYTES) + 1))


def sibling_suffixes(file: Path) -> set[str]:
    """Return the suffixes of the other files with the same stem, including raw photos.

    The sidecar `a.xmp` could belong to any of these files.
    """
    listing = _names_by_stem(file.parent.absolute(), int(time.monotonic()))
    if len(listing) < MIN_FILES_TO_CACHE:
        _names_by_stem.cache_clear()
    names = listing.get(file.stem.lower(), [])
    return {Path(name).suffix.lower() for name in names if name != file.name} - {".xmp", ""}


@lru_cache(4)
def _names_by_stem(folder: Path, second: int) -> dict[str, list[str]]:
    """List a folder. The argument `second` makes the cached listing expire after a second.

    Without the cache, writing all the sidecars of a large folder would take quadratic time.
    """
    names = defaultdict(list)
    for name in os.listdir(folder):  # noqa: PTH208
        names[name.rpartition(".")[0].lower()].append(name)
    return names


def _belongs_to_sibling(sidecar: Path, packet: Packet, file: Path) -> bool:
    """Return whether the sidecar says that it is for another picture or clip in the folder.

    A raw photo does not count, because its sidecar also describes the JPEG of the same shot.
    """
    suffix = f".{packet.text(SIDECAR_FOR).lower()}"
    other_suffixes = MEDIA_SUFFIXES - {file.suffix.lower()}
    return (
        sidecar.stem != file.name and suffix in other_suffixes and suffix in sibling_suffixes(file)
    )


def _embedded_metadata(file: Path, errors: list[UnreadableFile]) -> list[Metadata]:
    if is_clip(file):
        try:
            file.stat()
        except (OSError, ValueError) as error:
            raise UnreadableFile(file, error) from error
        return []
    layers, packets = [], []
    with open_picture(file) as picture:
        with _collect_errors(file, errors):
            for block in xmp_blocks(picture):
                packets.append(Packet(block))
                layers.append(user_metadata(packets[-1]))
        with _collect_errors(file, errors):
            caption, keywords = iptc_texts(picture)
            # A program may have copied Nearsight's text from the XMP to the IPTC block.
            if caption or keywords:
                record = packets[0] if packets else Packet()
                layers.append(_without_added([(DEFAULT_LANGUAGE, caption)], keywords, record))
    return layers


def _without_added(
    descriptions: list[tuple[str, str]], keywords: list[str], record: Packet
) -> Metadata:
    added_description, added_keywords = (
        record.text(ADDED_DESCRIPTION),
        set(record.texts(ADDED_KEYWORDS)),
    )
    return Metadata(
        {language: text for language, text in descriptions if text and text != added_description},
        tuple(keyword for keyword in keywords if keyword not in added_keywords),
    )


def _normalise_keyword(keyword: str) -> str:
    return unicodedata.normalize("NFKC", keyword).casefold()


@contextmanager
def _collect_errors(file: Path, errors: list[UnreadableFile]) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        errors.append(UnreadableFile(file, error))
