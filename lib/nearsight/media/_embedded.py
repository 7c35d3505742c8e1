"""The XMP and IPTC blocks inside a picture, found without decoding it."""

import struct
from contextlib import suppress

from PIL import ImageFile, IptcImagePlugin, PngImagePlugin

from nearsight.media.xmp import NAMESPACES, plain

CHARACTER_SET, KEYWORDS, CAPTION = (1, 90), (2, 25), (2, 120)
UTF_8 = b"\x1b%G"
EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"  # then an MD5 in hex, the length and the offset


def xmp_blocks(picture: ImageFile.ImageFile) -> list[bytes]:
    """The packet, and what a JPEG had to move out of it at 64 kB."""
    block = picture.info.get("xmp") or (_late_xmp(picture) if picture.format == "PNG" else b"")
    if isinstance(block, tuple):  # TIFF writers differ in the type of the tag
        block = bytes(block)
    segments = (data for _, data in getattr(picture, "applist", ()) if data.startswith(EXTENSION))
    rest = b"".join(data[len(EXTENSION) + 40 :] for data in sorted(segments))
    blocks = [block.encode() if isinstance(block, str) else block]
    if NAMESPACES["dc"].encode() in rest:  # mostly it is a depth map
        blocks.append(rest)
    return [own for own in blocks if own.strip(b"\0 \t\r\n")]


def _late_xmp(picture: ImageFile.ImageFile) -> bytes:
    """Pillow sees the chunks that follow a PNG's pixels only once it has decoded those."""
    stream = picture.fp
    assert stream
    stream.seek(8)
    chunks = PngImagePlugin.PngStream(stream)
    with suppress(struct.error, SyntaxError):  # a file cut short is named when it is decoded
        while (chunk := chunks.read())[0] != b"IEND":
            name, start, length = chunk
            if name == b"iTXt":
                chunks.call(*chunk)
            stream.seek(start + length + 4)
    return chunks.im_info.get("xmp", b"")


def iptc_texts(picture: ImageFile.ImageFile) -> tuple[str, list[str]]:
    """The caption and the keywords. Raises `ValueError` with the reason."""
    try:
        fields = IptcImagePlugin.getiptcinfo(picture) or {}
    except (OSError, SyntaxError, TypeError, struct.error) as error:
        raise ValueError("the IPTC block is damaged") from error

    def texts(key: tuple[int, int]) -> list[str]:
        found = fields.get(key, [])
        values = found if isinstance(found, list) else [found]
        decoded = (_decoded(own, fields.get(CHARACTER_SET) == UTF_8) for own in values if own)
        return list(filter(None, map(plain, decoded)))

    return " ".join(texts(CAPTION)), texts(KEYWORDS)


def _decoded(value: bytes, flagged: bool) -> str:
    """Many programs write UTF-8 without the flag, and Western text is hardly ever valid as that."""
    try:
        return value.decode(errors="replace" if flagged else "strict")
    except UnicodeDecodeError:
        return value.decode("cp1252", errors="replace")
