"""Write results to XMP sidecars, which photo managers read, without hiding the user's text.

Besides `dc:description` and `dc:subject`, a sidecar gets a record in Nearsight's namespace:

    Version                            the version of this format
    Extension                          the extension of the file that the results are for
    LatestDescription, LatestKeywords  the latest results
    AddedDescription, AddedKeywords    the results that went into `dc:`; other text is the user's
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
    merge_metadata,
    read_sidecar,
    sibling_suffixes,
    sidecars_of,
    unique_keywords,
    user_metadata,
)
from nearsight.media.xmp import MAX_BYTES, Packet, clean_text

VERSION = "1"


def write_sidecar(file: str | Path, *, description: str = "", keywords: Iterable[str] = ()) -> Path:
    """Write a description, keywords or both to the XMP sidecar of a picture or clip.

    The picture or clip itself is never changed. An existing sidecar is extended, and a new one is
    named like `IMG_1.jpg.xmp`. The new text replaces what Nearsight wrote before. The user's
    keywords are kept. If the user wrote a description, that stays too, and the new description is
    only recorded in Nearsight's namespace.

    Parameters
    ----------
    file : str or Path
        The picture or clip, not its sidecar.
    description : str, default=""
        The text for `dc:description`. If it is empty, the earlier description is kept.
    keywords : iterable of str, default=()
        The keywords for `dc:subject`. If there are none, the earlier keywords are kept.

    Returns
    -------
    Path
        The sidecar.

    Raises
    ------
    NearsightError
        If the file is missing or is not a picture or clip. Also if the sidecar cannot be parsed,
        cannot be written or comes from a newer Nearsight. The sidecar then stays as it was.

    Examples
    --------
    >>> from PIL import Image
    >>> Image.new("RGB", (8, 8)).save("dog.jpg")
    >>> sidecar = write_sidecar("dog.jpg", description="A dog on a beach", keywords=["dog"])
    >>> sidecar.name
    'dog.jpg.xmp'
    >>> "A dog on a beach" in sidecar.read_text()
    True
    """
    file, description = expanded(file), clean_text(description)
    keywords = [keywords] if isinstance(keywords, str) else keywords
    keywords = unique_keywords(filter(None, map(clean_text, keywords)))
    sidecars, errors = sidecars_of(file), list[UnreadableFile]()
    sidecar, packet = _choose_sidecar(file, sidecars)
    other_metadata = merge_metadata(file, [path for path in sidecars if path != sidecar], errors)
    for problem in errors:
        log.warning(
            "%s. So as to hide no text, the result is only recorded in %s.", problem, sidecar
        )

    packet.set_text("nearsight:Version", VERSION)
    packet.set_text("nearsight:Extension", clean_text(file.suffix[1:].lower()))
    if description:
        packet.set_text("nearsight:LatestDescription", description)
    if keywords:
        packet.set_bag("nearsight:LatestKeywords", keywords)
    if not errors:
        _set_description(packet, description, other_metadata)
        if keywords:
            _add_keywords(packet, keywords, other_metadata)
    try:
        _save(sidecar, bytes(packet))
    except (OSError, ValueError, RecursionError) as error:
        raise UnreadableFile(sidecar, error) from error
    return sidecar


def _choose_sidecar(file: Path, sidecars: list[Path]) -> tuple[Path, Packet]:
    """Choose `a.jpg.xmp`, unless only `a.xmp` exists and it belongs to no other file."""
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
    return f".{extension}".lower() == file.suffix.lower() or not sibling_suffixes(file)


def _set_description(packet: Packet, description: str, other_metadata: Metadata) -> None:
    if user_metadata(packet).descriptions:
        return
    if other_metadata.descriptions:
        # Nearsight wrote this earlier, and it would now hide the user's description.
        if packet.texts(DESCRIPTION):
            packet.remove(DESCRIPTION)
        packet.remove(ADDED_DESCRIPTION)
    elif description:
        packet.set_alternative(DESCRIPTION, description)
        packet.set_text(ADDED_DESCRIPTION, description)


def _add_keywords(packet: Packet, keywords: list[str], other_metadata: Metadata) -> None:
    user_keywords = [*user_metadata(packet).keywords, *other_metadata.keywords]
    added_keywords = unique_keywords(keywords, exclude=user_keywords)
    wanted, present = [*unique_keywords(user_keywords), *added_keywords], packet.texts(SUBJECT)
    stale = set(packet.texts(ADDED_KEYWORDS)) - set(wanted)
    packet.edit_bag(SUBJECT, [keyword for keyword in wanted if keyword not in present], stale)
    packet.set_bag(ADDED_KEYWORDS, added_keywords)


def _save(sidecar: Path, data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise ValueError(f"the XMP would be larger than {MAX_BYTES // 2**20} MiB")
    # Write to the target of a symbolic link, so that the link survives.
    sidecar = sidecar.resolve()
    old_stat = sidecar.stat() if sidecar.exists() else None
    if old_stat and sidecar.read_bytes() == data:
        return
    if old_stat and not (old_stat.st_mode & 0o222 and os.access(sidecar, os.W_OK)):
        # The atomic write renames a file, which would ignore the read-only flag.
        raise PermissionError("the sidecar is read-only")
    with atomic_write(sidecar) as draft:
        if old_stat:
            draft.touch()
            # Not every user may change the owner, and Windows has no chown.
            with suppress(OSError, AttributeError):
                os.chown(draft, old_stat.st_uid, old_stat.st_gid)
            shutil.copystat(sidecar, draft)
        draft.write_bytes(data)
