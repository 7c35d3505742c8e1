"""Write results to XMP sidecars, which photo managers read, without hiding the user's text.

Besides the description and the keywords, a sidecar gets a record in Nearsight's namespace:

    Version                            the version of this format
    Extension                          the extension of the file that the results are for
    LatestDescription, LatestKeywords  the latest results
    AddedDescription, AddedKeywords    what photo managers were given; other text is the user's

Version 1 wrote only `dc:description` and `dc:subject`. Since version 2, the `Added` values apply to
every property that holds a description or keywords.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nearsight._core.checks import as_list
from nearsight._core.errors import UnreadableFile
from nearsight._core.paths import expanded
from nearsight._core.progress import log
from nearsight._storage.atomic import atomic_write
from nearsight.media._metadata import (
    SIDECAR_FOR,
    Metadata,
    other_text,
    read_sidecar,
    sibling_suffixes,
    sidecar_text,
    sidecars_of,
    unique_keywords,
)
from nearsight.media._user_text import (
    ADDED_DESCRIPTION,
    ADDED_KEYWORDS,
    DESCRIPTION,
    DESCRIPTION_PROPERTIES,
    DIGIKAM_TAGS,
    IMAGE_DESCRIPTION,
    LIGHTROOM_TAGS,
    SEPARATORS,
    SUBJECT,
    WINDOWS_TAGS,
    UserText,
    added_keywords,
    comparable,
    from_xmp,
)
from nearsight.media.xmp import MAX_BYTES, Packet, clean_text

VERSION = "2"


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
        The keywords for `dc:subject` and `lr:hierarchicalSubject`. If there are none, the earlier
        keywords are kept.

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
    keywords = [keywords] if isinstance(keywords, str) else as_list(keywords, "keywords")
    keywords = unique_keywords(filter(None, map(clean_text, keywords)))
    sidecars, errors = sidecars_of(file), list[UnreadableFile]()
    sidecar, packet = _choose_sidecar(file, sidecars)
    # Immich and darktable read one sidecar only, so `a.jpg.xmp` must repeat the text in `a.xmp`.
    shadowed = sidecar_text(file, [path for path in sidecars if path != sidecar], errors)
    places = [from_xmp(packet), *shadowed, *other_text(file, errors)]
    for problem in errors:
        log.warning(
            "%s. So as to hide no text, the result is only recorded in %s.", problem, sidecar
        )

    _upgrade_record(packet)
    packet.set_text("nearsight:Extension", clean_text(file.suffix[1:].lower()))
    if description:
        packet.set_text("nearsight:LatestDescription", description)
    if keywords:
        packet.set_bag("nearsight:LatestKeywords", keywords)
    if not errors:
        if not places[0].descriptions and shadowed and shadowed[0].descriptions:
            # The copy is recorded as added, so that the original stays the one that is read.
            _set_description(packet, Metadata(shadowed[0].descriptions).description, places)
        elif any(place.descriptions for place in places):
            _remove_description(packet)
        elif description:
            _set_description(packet, description, places)
        if keywords or any(place.keywords for place in shadowed):
            _add_keywords(packet, keywords or packet.texts(ADDED_KEYWORDS), places)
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
        if (version := packet.text("nearsight:Version")) not in ("", "1", VERSION):
            raise UnreadableFile(sidecar, f"it has format {version}, from a newer Nearsight")
        return sidecar, packet
    return file.parent / f"{file.name}.xmp", Packet()


def _is_only_for(packet: Packet, file: Path) -> bool:
    extension = packet.text(SIDECAR_FOR) or packet.text("nearsight:Extension")
    return f".{extension}".lower() == file.suffix.lower() or not sibling_suffixes(file)


def _upgrade_record(packet: Packet) -> None:
    added = added_keywords(packet)
    packet.set_bag(
        ADDED_KEYWORDS, [text for text in packet.texts(ADDED_KEYWORDS) if comparable(text) in added]
    )
    packet.set_text("nearsight:Version", VERSION)


def _set_description(packet: Packet, description: str, places: list[UserText]) -> None:
    names = [DESCRIPTION]
    # Immich prefers ImageDescription, and would go on showing the camera's default text.
    if any(IMAGE_DESCRIPTION in place.properties for place in places):
        names.append(IMAGE_DESCRIPTION)
    for name in _with_added_description(packet) - set(names):
        packet.remove(name)
    for name in names:
        packet.set_alternative(name, description)
    packet.set_text(ADDED_DESCRIPTION, description)


def _remove_description(packet: Packet) -> None:
    """Remove Nearsight's earlier description, which would hide the user's."""
    for name in _with_added_description(packet):
        packet.remove(name)
    # It may remain beside a translation by the user, and must then stay in the record.
    if not any(
        packet.text(ADDED_DESCRIPTION) in packet.texts(name) for name in DESCRIPTION_PROPERTIES
    ):
        packet.remove(ADDED_DESCRIPTION)


def _with_added_description(packet: Packet) -> set[str]:
    """Return the properties that hold only Nearsight's description, or a program's copy of it."""
    added = packet.text(ADDED_DESCRIPTION)
    return {name for name in DESCRIPTION_PROPERTIES if set(packet.texts(name)) == {added}}


def _add_keywords(packet: Packet, keywords: list[str], places: list[UserText]) -> None:
    """Replace Nearsight's earlier keywords.

    A photo manager reads only the first list that it finds. Every list that is written must
    therefore hold all of the user's keywords, from all places.
    """
    user_keywords = unique_keywords(keyword for place in places for keyword in place.keywords)
    user_paths = [path for place in places for path in place.paths]
    levels = [level for path in user_paths for level in path]
    new_keywords = unique_keywords(keywords, exclude=[*user_keywords, *levels])
    flat_keywords = [*unique_keywords(user_keywords, exclude=levels), *new_keywords]
    paths = [*user_paths, *((keyword,) for keyword in flat_keywords)]

    wanted = {SUBJECT: [*user_keywords, *new_keywords]}
    wanted[LIGHTROOM_TAGS] = ["|".join(path) for path in paths]
    # Immich and digiKam prefer this list. It is written only if they would otherwise miss the
    # results, because it would hide later edits by programs that do not update it.
    if any(place.properties & {DIGIKAM_TAGS, WINDOWS_TAGS} for place in places):
        wanted[DIGIKAM_TAGS] = ["/".join(path) for path in paths]
    stale = added_keywords(packet) - set(map(comparable, [*user_keywords, *new_keywords]))
    for name in (SUBJECT, *SEPARATORS):
        present = packet.texts(name)
        dropped = {keyword for keyword in present if comparable(keyword) in stale}
        missing = unique_keywords(wanted.get(name, ()), exclude=set(present) - dropped)
        if missing or dropped:
            packet.edit_bag(name, missing, dropped)
    packet.set_bag(ADDED_KEYWORDS, new_keywords)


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
