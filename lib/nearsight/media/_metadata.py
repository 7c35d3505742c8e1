"""Read the text that a user wrote about a photo, from the files beside it and from inside it."""

import os
import time
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from pathlib import Path

from nearsight._core.errors import UnreadableFile
from nearsight._core.paths import expanded
from nearsight._core.progress import log
from nearsight.media._embedded import collect_errors, embedded_text
from nearsight.media._text_files import (
    read_limited,
    takeout_description,
    takeout_files,
    txt_description,
)
from nearsight.media._user_text import UserText, from_fields, from_xmp
from nearsight.media.files import MEDIA_SUFFIXES
from nearsight.media.xmp import DEFAULT_LANGUAGE, Packet

SIDECAR_FOR = "photoshop:SidecarForExtension"

MIN_FILES_TO_CACHE = 1000  # A folder with fewer files is listed again on every call.
XMP_SUFFIXES = ["".join(letters) for letters in product(".", "xX", "mM", "pP")]
TXT_SUFFIXES = [".txt", ".TXT"]
NOT_PHOTOS = {".json", ".txt", ".xmp", ""}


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

    The places are read in this order: the sidecars `IMG_1.jpg.xmp` and `IMG_1.xmp`, the text files
    `IMG_1.jpg.txt` and `IMG_1.txt`, Google Takeout's JSON file, and then the XMP, IPTC, EXIF or
    video tags inside the file. The description is the first one found, and the keywords are those
    of all places. A hierarchical keyword gives its last level.

    The default descriptions of cameras and the housekeeping keywords of photo managers are left
    out. So is text that `write_sidecar` added, unless the user has edited it. Broken metadata is
    named in a warning and skipped.

    Parameters
    ----------
    file : str or Path
        The picture or clip, not its sidecar.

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
    >>> from PIL import ExifTags, Image
    >>> exif = Image.Exif()
    >>> exif[ExifTags.Base.ImageDescription] = "A red kite"
    >>> exif[ExifTags.Base.XPKeywords] = "kite".encode("utf-16le")
    >>> Image.new("RGB", (8, 8)).save("kite.jpg", exif=exif)
    >>> metadata = read_metadata("kite.jpg")
    >>> metadata.description, metadata.keywords
    ('A red kite', ('kite',))
    """
    return as_metadata(*metadata_fields(expanded(file)))


def metadata_fields(file: Path) -> tuple[Mapping[str, str], list[str], list[str]]:
    """Return the descriptions, the keywords, and the messages about broken metadata."""
    errors = list[UnreadableFile]()
    places = sidecar_text(file, sidecars_of(file), errors) + other_text(file, errors)
    return (
        dict(next((place.descriptions for place in places if place.descriptions), {})),
        unique_keywords(keyword for place in places for keyword in place.keywords),
        list(map(str, errors)),
    )


def as_metadata(
    descriptions: Mapping[str, str], keywords: list[str], messages: list[str]
) -> Metadata:
    for message in messages:
        log.warning("Ignored metadata in %s.", message)
    return Metadata(descriptions, tuple(keywords))


def sidecar_text(
    file: Path, sidecars: Iterable[Path], errors: list[UnreadableFile]
) -> list[UserText]:
    """Return the user's text in each XMP sidecar. The error of a broken one goes into `errors`."""
    places = []
    for sidecar in sidecars:
        with collect_errors(sidecar, errors):
            packet = read_sidecar(sidecar)
            if not _belongs_to_sibling(sidecar, packet, file):
                places.append(from_xmp(packet))
    return places


def other_text(file: Path, errors: list[UnreadableFile]) -> list[UserText]:
    """Return the user's text in all other places. The error of a broken one goes into `errors`."""
    places = []
    embedded_places, record = embedded_text(file, errors)
    for text_file in sidecars_of(file, TXT_SUFFIXES):
        with collect_errors(text_file, errors):
            places.append(from_fields([txt_description(text_file)], [], record))
    for json_file in takeout_files(file):
        with collect_errors(json_file, errors):
            if (description := takeout_description(json_file, file)) is not None:
                places.append(from_fields([description], [], record))
                break
    return places + embedded_places


def unique_keywords(keywords: Iterable[str], exclude: Iterable[str] = ()) -> list[str]:
    """Remove repeated and excluded keywords, ignoring case and Unicode form.

    The first spelling of a keyword is kept.
    """
    spellings: dict[str, str] = {}
    for keyword in keywords:
        spellings.setdefault(_normalise_keyword(keyword), keyword)
    excluded = set(map(_normalise_keyword, exclude))
    return [keyword for key, keyword in spellings.items() if key not in excluded]


def sidecars_of(file: Path, suffixes: Sequence[str] = XMP_SUFFIXES) -> list[Path]:
    """Return the existing sidecars of `a.jpg`: first `a.jpg.xmp`, then `a.xmp`."""
    # If a.jpg exists, then a.jpg.xmp belongs to it, and not to a.jpg.png.
    without_suffix = file.parent / file.stem
    names = (
        [file.name]
        if without_suffix.suffix and os.path.lexists(without_suffix)
        else [file.name, file.stem]
    )
    spellings = ((file.parent / (name + suffix) for suffix in suffixes) for name in names)
    return [found for paths in spellings if (found := next(filter(os.path.lexists, paths), None))]


def read_sidecar(sidecar: Path) -> Packet:
    """Parse a sidecar. One that cannot be read raises `OSError` or `ValueError`."""
    return Packet(read_limited(sidecar))


def sibling_suffixes(file: Path) -> set[str]:
    """Return the suffixes of the other files with the same stem, including raw photos.

    The sidecar `a.xmp` could belong to any of these files.
    """
    listing = _names_by_stem(file.parent.absolute(), int(time.monotonic()))
    if len(listing) < MIN_FILES_TO_CACHE:
        _names_by_stem.cache_clear()
    names = listing.get(file.stem.lower(), [])
    return {Path(name).suffix.lower() for name in names if name != file.name} - NOT_PHOTOS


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


def _normalise_keyword(keyword: str) -> str:
    return unicodedata.normalize("NFKC", keyword).casefold()
