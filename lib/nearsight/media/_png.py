"""Read the metadata of a PNG that Pillow does not offer, or offers only after decoding."""

import struct
from collections import defaultdict
from contextlib import suppress
from typing import Any

from PIL import Image, ImageFile, PngImagePlugin


def text_chunks(picture: ImageFile.ImageFile) -> dict[Any, Any]:
    """Return the text and EXIF chunks, including those that follow the pixels."""
    stream = picture.fp
    assert stream
    stream.seek(8)
    chunks = PngImagePlugin.PngStream(stream)
    # A truncated file is reported later, when it is decoded.
    with suppress(struct.error, SyntaxError):
        while (chunk := chunks.read())[0] != b"IEND":
            name, start, length = chunk
            if name in (b"iTXt", b"tEXt", b"zTXt", b"eXIf"):
                chunks.call(*chunk)
            stream.seek(start + length + 4)
    return chunks.im_info


def raw_profile(picture: Image.Image, name: str) -> bytes:
    """Decode a block as ImageMagick and Exiv2 store it: a name, a length, and hexadecimal text."""
    if not (text := picture.info.get(f"Raw profile type {name}")):
        return b""
    _, length, *lines = text.split()
    return bytes.fromhex("".join(lines)[: 2 * int(length)])


def raw_iptc_fields(picture: Image.Image) -> dict[tuple[int, int], Any]:
    """Return the IPTC fields of a PNG, in the form that Pillow gives for a JPEG."""
    block, fields = raw_profile(picture, "iptc"), defaultdict(list)
    # The fields may be wrapped in a Photoshop resource, whose header has 12 bytes.
    position = block.index(b"8BIM\4\4") + 12 if block.startswith(b"8BIM") else 0
    while block[position : position + 1] == b"\x1c":
        record, number, length = struct.unpack_from(">BBH", block, position + 1)
        position += 5 + length
        fields[record, number].append(block[position - length : position])
    return {key: values if len(values) > 1 else values[0] for key, values in fields.items()}
