"""Separate a person's text from that of cameras, programs and Nearsight itself."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from nearsight.media._machine_text import (
    housekeeping_words,
    is_default_comment,
    is_default_description,
    is_housekeeping,
)
from nearsight.media.xmp import DEFAULT_LANGUAGE, Packet

DESCRIPTION, IMAGE_DESCRIPTION = "dc:description", "tiff:ImageDescription"
USER_COMMENT = "exif:UserComment"
DESCRIPTION_PROPERTIES = (DESCRIPTION, IMAGE_DESCRIPTION, USER_COMMENT, "acdsee:notes")

SUBJECT, LIGHTROOM_TAGS, DIGIKAM_TAGS = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"
WINDOWS_TAGS = "MicrosoftPhoto:LastKeywordXMP"
# The lists of hierarchical keywords, and what separates the levels in each.
SEPARATORS = {
    LIGHTROOM_TAGS: "|",
    DIGIKAM_TAGS: "/",
    WINDOWS_TAGS: "/",
    "mediapro:CatalogSets": "|",
}

ADDED_DESCRIPTION, ADDED_KEYWORDS = "nearsight:AddedDescription", "nearsight:AddedKeywords"


@dataclass
class UserText:
    """What a person wrote in one place, such as a sidecar or an EXIF block."""

    descriptions: dict[str, str] = field(default_factory=dict)
    keywords: list[str] = field(default_factory=list)
    # The hierarchical keywords, such as ("Animals", "Dog"). Their last level is in `keywords`.
    paths: list[tuple[str, ...]] = field(default_factory=list)
    # The XMP properties that this place fills, whoever wrote them.
    properties: set[str] = field(default_factory=set)


def from_xmp(packet: Packet) -> UserText:
    """Return everything except default text, and what Nearsight added and nobody has edited."""
    added_description, added = packet.text(ADDED_DESCRIPTION), added_keywords(packet)
    descriptions: dict[str, str] = {}
    for name in DESCRIPTION_PROPERTIES:
        is_default = is_default_comment if name == USER_COMMENT else is_default_description
        descriptions = descriptions or {
            language: text
            for language, text in packet.entries(name)
            if text != added_description and not is_default(text)
        }
    flat_keywords = packet.texts(SUBJECT)
    # A flat keyword may contain a separator, as "AC/DC" does, and is then not a hierarchy.
    unsplit = {keyword for keyword in flat_keywords if not is_housekeeping(_split(keyword, "|"))}
    paths = [
        (text,) if text in unsplit else _split(text, separator)
        for name, separator in SEPARATORS.items()
        for text in packet.texts(name)
        if comparable(text) not in added
    ]
    user_paths = [path for path in dict.fromkeys(paths) if path and not is_housekeeping(path)]
    keywords = _user_keywords(flat_keywords, paths, added) + [path[-1] for path in user_paths]
    properties = {name for name in (IMAGE_DESCRIPTION, *SEPARATORS) if packet.texts(name)}
    return UserText(descriptions, keywords, user_paths, properties)


def from_fields(descriptions: Iterable[str], keywords: list[str], record: Packet) -> UserText:
    """Return the first description by a person, and the keywords, of a place that is not XMP.

    `record` is the XMP inside the file, from which a program may have copied Nearsight's text.
    """
    not_user_text = ("", record.text(ADDED_DESCRIPTION))
    texts = [
        text
        for text in descriptions
        if text not in not_user_text and not is_default_description(text)
    ]
    return UserText(
        {DEFAULT_LANGUAGE: texts[0]} if texts else {},
        _user_keywords(keywords, [], added_keywords(record)),
    )


def added_keywords(packet: Packet) -> set[str]:
    """Return the keywords that Nearsight added, in their `comparable` form."""
    added = set(packet.texts(ADDED_KEYWORDS))
    if packet.text("nearsight:Version") == "1":
        # Version 1 wrote only dc:subject, which Immich ignores. So a keyword that is in no other
        # list but the one that Immich writes was typed by a person. digiKam fills both lists.
        added -= set(packet.texts(DIGIKAM_TAGS)) - set(packet.texts(LIGHTROOM_TAGS))
    return set(map(comparable, added))


def comparable(keyword: str) -> str:
    """Use one separator, since programs swap them when they copy a keyword to another list."""
    return keyword.replace("/", "|")


def _user_keywords(keywords: list[str], paths: list[tuple[str, ...]], added: set[str]) -> list[str]:
    housekeeping = housekeeping_words(keywords, paths)
    return [
        keyword
        for keyword in keywords
        if keyword
        and comparable(keyword) not in added
        and keyword not in housekeeping
        and not is_housekeeping(_split(keyword, "|"))
    ]


def _split(keyword: str, separator: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, keyword.split(separator))))
