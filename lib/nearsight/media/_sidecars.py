"""Results as XMP sidecars, which photo managers read. A person's XMP and IPTC text stays on top.

Beside `dc:description` and `dc:subject`, a sidecar gets a record in Nearsight's namespace:

    Version                            of this format
    Extension                          of the file that the results are for
    LatestDescription, LatestKeywords  the results
    AddedDescription, AddedKeywords    what of them went into `dc:`; all other text is a person's
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nearsight._core.errors import UnreadableFile
from nearsight._core.paths import expanded
from nearsight._core.progress import log
from nearsight._storage.atomic import atomic_write
from nearsight.media._metadata import (
    ADDED_DESCRIPTION,
    ADDED_KEYWORDS,
    DESCRIPTION,
    SIDECAR_FOR,
    SUBJECT,
    Metadata,
    distinct,
    gather,
    namesakes,
    persons,
    read_sidecar,
    sidecars_of,
)
from nearsight.media.xmp import MAX_BYTES, Packet, plain

VERSION = "1"


def write_sidecar(file: str | Path, *, description: str = "", keywords: Iterable[str] = ()) -> Path:
    """Put a description, keywords or both into the sidecar of a picture or clip, and return that.

    Each replaces what Nearsight gave before; one that is empty leaves it. A sidecar that cannot be
    parsed or written stays as it is, and raises `NearsightError`.
    """
    file, description = expanded(file), plain(description)
    keywords = [keywords] if isinstance(keywords, str) else keywords
    keywords = distinct(filter(None, map(plain, keywords)))
    sidecars, faults = sidecars_of(file), list[UnreadableFile]()
    sidecar, packet = _target(file, sidecars)
    elsewhere = gather(file, [own for own in sidecars if own != sidecar], faults)
    for fault in faults:
        log.warning("%s. So as to hide no text, the result is only recorded in %s.", fault, sidecar)

    packet.set_text("nearsight:Version", VERSION)
    packet.set_text("nearsight:Extension", plain(file.suffix[1:].lower()))
    if description:
        packet.set_text("nearsight:LatestDescription", description)
    if keywords:
        packet.set_bag("nearsight:LatestKeywords", keywords)
    if not faults:
        _describe(packet, description, elsewhere)
        if keywords:
            _add_keywords(packet, keywords, elsewhere)
    try:
        _store(sidecar, bytes(packet))
    except (OSError, ValueError, RecursionError) as error:
        raise UnreadableFile(sidecar, error) from error
    return sidecar


def _target(file: Path, sidecars: list[Path]) -> tuple[Path, Packet]:
    """`a.jpg.xmp`, unless there is only `a.xmp` and that is this file's alone."""
    for sidecar in sidecars:
        try:
            packet = read_sidecar(sidecar)
            if sidecar.stem != file.name and not _is_only_for(packet, file):
                continue
        except (OSError, ValueError) as error:
            raise UnreadableFile(sidecar, error) from error
        if (version := packet.text("nearsight:Version")) not in ("", VERSION):
            raise UnreadableFile(sidecar, f"it has format {version}, from a newer Nearsight")
        return sidecar, packet
    return file.parent / f"{file.name}.xmp", Packet()


def _is_only_for(packet: Packet, file: Path) -> bool:
    extension = packet.text(SIDECAR_FOR) or packet.text("nearsight:Extension")
    return f".{extension}".lower() == file.suffix.lower() or not namesakes(file)


def _describe(packet: Packet, description: str, elsewhere: Metadata) -> None:
    if persons(packet).descriptions:
        return
    if elsewhere.descriptions:
        if packet.texts(DESCRIPTION):  # ours, from before the person wrote theirs
            packet.remove(DESCRIPTION)
        packet.remove(ADDED_DESCRIPTION)
    elif description:
        packet.set_alternative(DESCRIPTION, description)
        packet.set_text(ADDED_DESCRIPTION, description)


def _add_keywords(packet: Packet, keywords: list[str], elsewhere: Metadata) -> None:
    theirs = [*persons(packet).keywords, *elsewhere.keywords]
    ours = distinct(keywords, besides=theirs)
    wanted, present = [*distinct(theirs), *ours], packet.texts(SUBJECT)
    stale = set(packet.texts(ADDED_KEYWORDS)) - set(wanted)
    packet.edit_bag(SUBJECT, [own for own in wanted if own not in present], stale)
    packet.set_bag(ADDED_KEYWORDS, ours)


def _store(sidecar: Path, data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise ValueError(f"the XMP would be larger than {MAX_BYTES // 2**20} MiB")
    sidecar = sidecar.resolve()  # a link stays a link
    before = sidecar.stat() if sidecar.exists() else None
    if before and sidecar.read_bytes() == data:
        return
    if before and not (before.st_mode & 0o222 and os.access(sidecar, os.W_OK)):
        raise PermissionError("the sidecar is read-only")  # which renaming would not respect
    with atomic_write(sidecar) as draft:
        if before:
            draft.touch()
            with suppress(OSError, AttributeError):  # not for every user, nor on Windows
                os.chown(draft, before.st_uid, before.st_gid)
            shutil.copystat(sidecar, draft)
        draft.write_bytes(data)
