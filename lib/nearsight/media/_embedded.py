"""Find the XMP and IPTC blocks inside a picture without decoding its pixels."""

import struct
from contextlib import suppress

from PIL import ImageFile, IptcImagePlugin, PngImagePlugin

from nearsight.media.xmp import NAMESPACES, clean_text

CHARACTER_SET, KEYWORDS, CAPTION = (1, 90), (2, 25), (2, 120)
UTF_8 = b"\x1b%G"
# In a JPEG, this header is followed by 40 bytes: an MD5 in hex, the length and the offset.
EXTENDED_XMP_HEADER = b"http://ns.adobe.com/xmp/extension/\0"


def xmp_blocks(picture: ImageFile.ImageFile) -> list[bytes]:
    """Return the main XMP packet, and the extended XMP that a JPEG uses above 64 kB."""
    block = picture.info.get("xmp") or (
        _xmp_after_pixels(picture) if picture.format == "PNG" else b""
    )
    if isinstance(block, tuple):  # Programs that write TIFF use different types for this tag.
        block = bytes(block)
    segments = (
        data for _, data in getattr(picture, "applist", ()) if data.startswith(EXTENDED_XMP_HEADER)
    )
    extended = b"".join(data[len(EXTENDED_XMP_HEADER) + 40 :] for data in sorted(segments))
    packets = [block.encode() if isinstance(block, str) else block]
    # Extended XMP is usually a depth map, which has no text and is not worth parsing.
    if NAMESPACES["dc"].encode() in extended:
        packets.append(extended)
    return [packet for packet in packets if packet.strip(b"\0 \t\r\n")]


def _xmp_after_pixels(picture: ImageFile.ImageFile) -> bytes:
    """Read the XMP that follows a PNG's pixels. Pillow would decode the pixels to reach it."""
    stream = picture.fp
    assert stream
    stream.seek(8)
    chunks = PngImagePlugin.PngStream(stream)
    # A truncated file is reported later, when it is decoded.
    with suppress(struct.error, SyntaxError):
        while (chunk := chunks.read())[0] != b"IEND":
            name, start, length = chunk
            if name == b"iTXt":
                chunks.call(*chunk)
            stream.seek(start + length + 4)
    return chunks.im_info.get("xmp", b"")


def iptc_texts(picture: ImageFile.ImageFile) -> tuple[str, list[str]]:
    """Return the IPTC caption and keywords. A damaged block raises `ValueError`."""
    try:
        fields = IptcImagePlugin.getiptcinfo(picture) or {}
    except (OSError, SyntaxError, TypeError, struct.error) as error:
        raise ValueError("the IPTC block is damaged") from error

    def texts(key: tuple[int, int]) -> list[str]:
        entry = fields.get(key, [])
        values = entry if isinstance(entry, list) else [entry]
        decoded = (
            _decode_text(value, fields.get(CHARACTER_SET) == UTF_8) for value in values if value
        )
        return list(filter(None, map(clean_text, decoded)))

    return " ".join(texts(CAPTION)), texts(KEYWORDS)


def _decode_text(value: bytes, has_utf8_flag: bool) -> str:
    """Decode as UTF-8 if possible, and otherwise as Windows-1252.

    Many programs write UTF-8 without setting the flag. Trying UTF-8 first is safe, because accented
    Windows-1252 text is almost never valid UTF-8.
    """
    try:
        return value.decode(errors="replace" if has_utf8_flag else "strict")
    except UnicodeDecodeError:
        return value.decode("cp1252", errors="replace")
