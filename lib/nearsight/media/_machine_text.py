"""Recognise text that a camera or a program wrote, and not a person."""

import re

from nearsight.media._formats import PICTURE_SUFFIXES, UNREAD_SUFFIXES

MAKERS = (
    "agfa(?:photo)?|benq|canon|casio|eastman|fuji(?:film)?|ge|hp|jvc|kodak|konica|kyocera|leica|"
    "medion|minolta|moultrie|nikon|olympus|om|panasonic|pentax|polaroid|praktica|ricoh|rollei|"
    "samsung|sanyo|sigma|sony|toshiba|traveler|vivitar"
)
DEFAULT_DESCRIPTIONS = (
    rf"(?:(?:{MAKERS}) ){{0,2}}digital (?:still |game |video )?camera(?: \S*\d\S*)?",
    r"fujifilm digital camera finepix.*",
    r"(?-i:(?!MY |OLD |NEW |A |THE )[A-Z]+ DIGITAL (?:STILL )?CAMERA)",
    r"sony dsc|samsung (?:camera pictures|csc|techwin.*)|(?-i:SAMSUNG|SANYO|DIGITAL IMAGE)",
    r"<[^<>]{0,40}(?:samsung|digimax|kenox|vluu)[^<>]{0,40}>",
    r"exif_jpeg_\w+|dcim(?:[\\/]\d{3}\w*(?:[\\/][\w.]*)?)?",  # Ricoh, phones, GoPro and DJI
    r"default|my beautiful picture|(?:back|front) camera|camera image",
    # Huawei phones name their shooting mode.
    r"(?-i:(?:oz)?(?:dav|sdr|cof|mde|nor|edf|btf|bty|fbt|rbt|rpt|ptr|qrf|r?hdr(?:pl)?)(?:_\w+)?)",
    r"maker:\w+,date:.*|lead technologies inc\..*|created with (?:the )?gimp(?: on a mac)?",
    r"processed with (?:vsco(?:cam)?|snapseed|moldiv)(?: with \S+ preset|\.)?",
    r"file written by adobe photoshop\S* [\d.]+",
    r"imagej=.*|<\?xml.*|\{ ?\".*\}",  # Scientific TIFF files keep their settings here.
)
# Programs fill comment fields much more often than descriptions, so more is rejected there.
DEFAULT_COMMENTS = (
    r"screenshot|user ?comments?|ascii|unicode|none|null|auto|normal|hdr|jpe?g|mmexport\w*",
    r"(?:created|made|encoded|generated|produced|converted|recorded) (?:with|by|using) .*",
    r"(?:https?://|vid:|lav[cf]\d|charset=)\S*|\w*_\w*|\S*\d\S*\d\S*",  # links and serial numbers
    r".*\w ?= ?\S.*|.*\w: ?-?[\d.]+ ?[;,] ?\w[\w ]*: ?-?\d.*",  # lists of settings
    r"[\W\d]*|.*\ufffd.*",  # no letters, or binary data
)
# Only the start of a long comment is compared, to limit the time taken.
MAX_WORDS, MAX_WORD_LENGTH = 30, 40

_DEFAULT_DESCRIPTION = re.compile("|".join(DEFAULT_DESCRIPTIONS), re.IGNORECASE)
_DEFAULT_COMMENT = re.compile("|".join(DEFAULT_COMMENTS), re.IGNORECASE)

# These programs keep their own records as keywords, such as `darktable|format|jpg`.
HOUSEKEEPING_ROOTS = ("darktable", "_Digikam_Internal_Tags_")
DARKTABLE_WORDS = {"changed", "exported", "format", "local-copy", "printed", "style", "styles"}


def is_default_description(text: str) -> bool:
    """Return whether this is a text that a camera or a program puts on every picture."""
    return bool(_DEFAULT_DESCRIPTION.fullmatch(text))


def is_default_comment(text: str) -> bool:
    """Return whether a comment is a default text, a list of settings or other data."""
    first_words = " ".join(word[:MAX_WORD_LENGTH] for word in text.split()[:MAX_WORDS])
    return is_default_description(text) or bool(_DEFAULT_COMMENT.fullmatch(first_words))


def is_default_keyword(keyword: str, maker: str) -> bool:
    """Return whether an EXIF keyword is the shooting mode or version that a drone writes there."""
    return maker in ("DJI", "Hasselblad") and bool(
        re.fullmatch(r"N|single|pano|v?\d+(\.\d+)+", keyword)
    )


def is_housekeeping(path: tuple[str, ...]) -> bool:
    return len(path) > 1 and path[0] in HOUSEKEEPING_ROOTS


def housekeeping_words(keywords: list[str], paths: list[tuple[str, ...]]) -> set[str]:
    """Return the flat keywords that are only the parts of a program's hierarchical keywords.

    An exported picture may have the parts without the hierarchy.
    """
    words = {word for path in paths if is_housekeeping(path) for word in path}
    if not words and "darktable" in keywords and DARKTABLE_WORDS.intersection(keywords):
        suffixes = f"{PICTURE_SUFFIXES} {UNREAD_SUFFIXES}".split()
        formats = {word for word in keywords if f".{word.lower()}" in suffixes}
        words = {"darktable", *DARKTABLE_WORDS, *formats}
    return words - {word for path in paths if not is_housekeeping(path) for word in path}
