"""Read the text inside a picture or clip without decoding its pixels."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import ExifTags, ImageFile, IptcImagePlugin, PngImagePlugin

from nearsight._core.errors import UnreadableFile
from nearsight.media._machine_text import is_default_comment, is_default_keyword
from nearsight.media._png import raw_iptc_fields, raw_profile, text_chunks
from nearsight.media._user_text import IMAGE_DESCRIPTION, UserText, from_fields, from_xmp
from nearsight.media.files import is_clip
from nearsight.media.pictures import open_picture, read_exif
from nearsight.media.xmp import NAMESPACES, Packet, clean_text

CHARACTER_SET, KEYWORDS, CAPTION = (1, 90), (2, 25), (2, 120)
UTF_8 = b"\x1b%G"
# In a JPEG, this header is followed by 40 bytes: an MD5 in hex, the length and the offset.
EXTENDED_XMP_HEADER = b"http://ns.adobe.com/xmp/extension/\0"

# The names that FFmpeg gives to the tags of a clip.
CLIP_DESCRIPTIONS = ("description", "com.apple.quicktime.description", "synopsis")
CLIP_COMMENTS = ("comment", "com.apple.quicktime.comment")
CLIP_KEYWORDS = ("keywords", "com.apple.quicktime.keywords")


def embedded_text(file: Path, errors: list[UnreadableFile]) -> tuple[list[UserText], Packet]:
    """Return the text of each place inside a file, and its main XMP packet, which may be empty.

    Broken metadata is skipped, and its error is appended to `errors`.
    """
    return (_clip_text if is_clip(file) else _picture_text)(file, errors)


@contextmanager
def collect_errors(file: Path, errors: list[UnreadableFile]) -> Iterator[None]:
    """Append any error to `errors`, since a parser can fail in many ways on damaged metadata."""
    try:
        yield
    except Exception as error:
        errors.append(UnreadableFile(file, error))


def _picture_text(file: Path, errors: list[UnreadableFile]) -> tuple[list[UserText], Packet]:
    places, packets = [], []
    with open_picture(file, errors) as picture:
        if picture.format == "PNG":
            with collect_errors(file, errors):
                picture.info |= text_chunks(picture)
        with collect_errors(file, errors):
            for block in _xmp_blocks(picture):
                packets.append(Packet(block))
                places.append(from_xmp(packets[-1]))
        record = packets[0] if packets else Packet()
        for read in (_iptc_text, _exif_text):
            with collect_errors(file, errors):
                places.append(read(picture, record))
        if picture.format == "PNG":
            places.append(from_fields([_as_text(picture.info.get("Description"))], [], record))
    return places, record


def _clip_text(file: Path, errors: list[UnreadableFile]) -> tuple[list[UserText], Packet]:
    from nearsight.media._video import container_tags

    try:
        file.stat()
    except (OSError, ValueError) as error:
        raise UnreadableFile(file, error) from error
    tags, record = container_tags(file), Packet()
    if tags.get("xmp", "").strip():
        with collect_errors(file, errors):
            record = Packet(tags["xmp"].encode())
    descriptions, comments, keyword_lists = (
        [clean_text(tags.get(name, "")) for name in names]
        for names in (CLIP_DESCRIPTIONS, CLIP_COMMENTS, CLIP_KEYWORDS)
    )
    descriptions += [comment for comment in comments if not is_default_comment(comment)]
    keywords = [word.strip() for word in re.split("[,;]", ",".join(keyword_lists))]
    return [from_xmp(record), from_fields(descriptions, keywords, record)], record


def _xmp_blocks(picture: ImageFile.ImageFile) -> list[bytes]:
    """Return the main XMP packet, and the extended XMP that a JPEG uses above 64 kB."""
    block = (
        picture.info.get("xmp")
        or picture.info.get("XML:com.adobe.xmp", "").encode("latin-1")
        or raw_profile(picture, "xmp")
    )
    segments = (
        data for _, data in getattr(picture, "applist", ()) if data.startswith(EXTENDED_XMP_HEADER)
    )
    extended = b"".join(data[len(EXTENDED_XMP_HEADER) + 40 :] for data in sorted(segments))
    packets = [block.encode() if isinstance(block, str) else block]
    # Extended XMP is usually a depth map, which has no text and is not worth parsing.
    if NAMESPACES["dc"].encode() in extended:
        packets.append(extended)
    return [packet for packet in packets if packet.strip(b"\0 \t\r\n")]


def _iptc_text(picture: ImageFile.ImageFile, record: Packet) -> UserText:
    try:
        fields = IptcImagePlugin.getiptcinfo(picture) or raw_iptc_fields(picture)
    except (OSError, SyntaxError, TypeError, struct.error) as error:
        raise ValueError("the IPTC block is damaged") from error

    def texts(key: tuple[int, int]) -> list[str]:
        entry = fields.get(key, [])
        values = entry if isinstance(entry, list) else [entry]
        decoded = (
            _decode_text(value, fields.get(CHARACTER_SET) == UTF_8) for value in values if value
        )
        return list(filter(None, map(clean_text, decoded)))

    return from_fields([" ".join(texts(CAPTION))], texts(KEYWORDS), record)


def _exif_text(picture: ImageFile.ImageFile, record: Packet) -> UserText:
    """Read the description, the comment, and the fields that Windows Explorer writes."""
    tag = ExifTags.Base
    try:
        exif = read_exif(picture)
        user_comment = _as_bytes(exif.get_ifd(ExifTags.IFD.Exif).get(tag.UserComment))
    except Exception as error:
        raise ValueError("the EXIF block is damaged") from error
    description, maker, model = (
        _as_text(exif.get(key)) for key in (tag.ImageDescription, tag.Make, tag.Model)
    )
    *windows_texts, keywords = (
        clean_text(_as_bytes(exif.get(key)).decode("utf-16le", "ignore"))
        for key in (tag.XPComment, tag.XPSubject, tag.XPTitle, tag.XPKeywords)
    )
    # The first 8 bytes of a comment name its encoding.
    if user_comment.startswith(b"UNICODE"):
        encoding = "utf-16le" if exif.endian == "<" else "utf-16be"
        comment = clean_text(user_comment[8:].decode(encoding, "replace").lstrip("\ufeff"))
    else:
        comment = _as_text(re.sub(rb"\A(ASCII[\0 ]{3}|\0{8})", b"", user_comment))
    texts = [
        description,
        *(text for text in (comment, *windows_texts) if not is_default_comment(text)),
    ]
    camera_names = {name.lower() for name in (maker, model, f"{maker} {model}")}
    user_text = from_fields(
        [text for text in texts if text.lower() not in camera_names],
        [
            word
            for word in map(str.strip, keywords.split(";"))
            if not is_default_keyword(word, maker)
        ],
        record,
    )
    if exif.get(tag.ImageDescription):
        user_text.properties.add(IMAGE_DESCRIPTION)
    return user_text


def _as_bytes(value: Any) -> bytes:
    """Return the bytes of a tag, whichever type it was stored with."""
    if isinstance(value, str):
        # Pillow decodes tags as Latin-1. Only a PNG's international text is already Unicode.
        return value.encode("utf-8" if isinstance(value, PngImagePlugin.iTXt) else "latin-1")
    if isinstance(value, tuple) and all(number in range(256) for number in value):
        return bytes(value)
    return value if isinstance(value, bytes) else b""


def _as_text(value: Any) -> str:
    return clean_text(_decode_text(_as_bytes(value).partition(b"\0")[0], has_utf8_flag=False))


def _decode_text(value: bytes, has_utf8_flag: bool) -> str:
    """Decode as UTF-8 if possible, and otherwise as Windows-1252.

    Many programs write UTF-8 without setting the flag. Trying UTF-8 first is safe, because accented
    Windows-1252 text is almost never valid UTF-8.
    """
    try:
        return value.decode(errors="replace" if has_utf8_flag else "strict")
    except UnicodeDecodeError:
        return value.decode("cp1252", errors="replace")
