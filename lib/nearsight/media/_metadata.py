"""What a person wrote about a photo: in its XMP sidecars, its own XMP, and its IPTC block."""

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
from nearsight.media.pictures import opened
from nearsight.media.xmp import DEFAULT, MAX_BYTES, Packet

DESCRIPTION, SUBJECT = "dc:description", "dc:subject"
ADDED_DESCRIPTION, ADDED_KEYWORDS = "nearsight:AddedDescription", "nearsight:AddedKeywords"
SIDECAR_FOR = "photoshop:SidecarForExtension"

LARGE_FOLDER = 1000  # files
XMP_SUFFIXES = ["".join(letters) for letters in product(".", "xX", "mM", "pP")]


@dataclass(frozen=True, slots=True)
class Metadata:
    """`descriptions` are by language tag, in lower case; an untagged one is `x-default`."""

    descriptions: Mapping[str, str] = field(default_factory=dict)
    keywords: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        """The default one, or else the first."""
        return self.descriptions.get(DEFAULT) or next(iter(self.descriptions.values()), "")


def read_metadata(file: str | Path) -> Metadata:
    """A picture's or clip's description and keywords, without those that Nearsight gave it.

    Broken metadata is named in a warning and passed over. A file that is missing, or is no picture,
    raises `NearsightError`.
    """
    file, faults = expanded(file), list[UnreadableFile]()
    metadata = gather(file, sidecars_of(file), faults)
    for fault in faults:
        log.warning("Ignored metadata in %s.", fault)
    return metadata


def gather(file: Path, sidecars: Iterable[Path], faults: list[UnreadableFile]) -> Metadata:
    """The first description and all keywords, of these sidecars and then of the file itself."""
    layers = []
    for sidecar in sidecars:
        with _noted(sidecar, faults):
            packet = read_sidecar(sidecar)
            if not _is_anothers(sidecar, packet, file):
                layers.append(persons(packet))
    layers += _embedded(file, faults)
    return Metadata(
        next((own.descriptions for own in layers if own.descriptions), {}),
        tuple(distinct(keyword for own in layers for keyword in own.keywords)),
    )


def persons(packet: Packet) -> Metadata:
    """All but what Nearsight added and nobody has edited since."""
    return _without_added(packet.entries(DESCRIPTION), packet.texts(SUBJECT), packet)


def distinct(keywords: Iterable[str], besides: Iterable[str] = ()) -> list[str]:
    """Each in its first spelling, since case and Unicode form do not make another keyword."""
    spellings: dict[str, str] = {}
    for keyword in keywords:
        spellings.setdefault(_folded(keyword), keyword)
    known = set(map(_folded, besides))
    return [keyword for key, keyword in spellings.items() if key not in known]


def sidecars_of(file: Path) -> list[Path]:
    """Those that exist of `a.jpg.xmp` and `a.xmp`, in that order."""
    shorter = file.parent / file.stem  # a.jpg.xmp is that of a.jpg, if any, and not of a.jpg.png
    names = [file.name] if shorter.suffix and os.path.lexists(shorter) else [file.name, file.stem]
    spellings = ((file.parent / (name + suffix) for suffix in XMP_SUFFIXES) for name in names)
    return [found for own in spellings if (found := next(filter(os.path.lexists, own), None))]


def read_sidecar(sidecar: Path) -> Packet:
    """Raises `OSError` or `ValueError`."""
    if not sidecar.is_file():
        raise ValueError("not a file")
    with sidecar.open("rb") as stream:
        return Packet(stream.read(min(sidecar.stat().st_size, MAX_BYTES) + 1))


def namesakes(file: Path) -> set[str]:
    """The suffixes of the other files that `a.xmp` could be for, raw ones included."""
    listing = _by_stem(file.parent.absolute(), int(time.monotonic()))
    if len(listing) < LARGE_FOLDER:
        _by_stem.cache_clear()
    names = listing.get(file.stem.lower(), [])
    return {Path(name).suffix.lower() for name in names if name != file.name} - {".xmp", ""}


@lru_cache(4)
def _by_stem(folder: Path, second: int) -> dict[str, list[str]]:
    """A large folder's listing serves for a second, or writing its sidecars would be quadratic."""
    names = defaultdict(list)
    for name in os.listdir(folder):  # noqa: PTH208
        names[name.rpartition(".")[0].lower()].append(name)
    return names


def _is_anothers(sidecar: Path, packet: Packet, file: Path) -> bool:
    """That of a raw file is not: it describes the JPEG of the same shot too."""
    suffix = f".{packet.text(SIDECAR_FOR).lower()}"
    others = MEDIA_SUFFIXES - {file.suffix.lower()}
    return sidecar.stem != file.name and suffix in others and suffix in namesakes(file)


def _embedded(file: Path, faults: list[UnreadableFile]) -> list[Metadata]:
    if is_clip(file):
        try:
            file.stat()
        except (OSError, ValueError) as error:
            raise UnreadableFile(file, error) from error
        return []
    layers, packets = [], []
    with opened(file) as picture:
        with _noted(file, faults):
            for block in xmp_blocks(picture):
                packets.append(Packet(block))
                layers.append(persons(packets[-1]))
        with _noted(file, faults):
            caption, keywords = iptc_texts(picture)
            if caption or keywords:  # an export may have copied them from the XMP
                record = packets[0] if packets else Packet()
                layers.append(_without_added([(DEFAULT, caption)], keywords, record))
    return layers


def _without_added(
    descriptions: list[tuple[str, str]], keywords: list[str], record: Packet
) -> Metadata:
    description, added = record.text(ADDED_DESCRIPTION), set(record.texts(ADDED_KEYWORDS))
    return Metadata(
        {language: text for language, text in descriptions if text and text != description},
        tuple(keyword for keyword in keywords if keyword not in added),
    )


def _folded(keyword: str) -> str:
    return unicodedata.normalize("NFKC", keyword).casefold()


@contextmanager
def _noted(file: Path, faults: list[UnreadableFile]) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        faults.append(UnreadableFile(file, error))
