"""Repair, in memory, a JPEG or PNG whose pixels are complete but which Pillow refuses."""

import io
import re
import struct
import zlib
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageFile, PngImagePlugin

JPEG_START, JPEG_END, PNG_START = b"\xff\xd8", b"\xff\xd9", b"\x89PNG\r\n\x1a\n"
START_OF_SCAN, PROGRESSIVE_FRAME, ADOBE_SEGMENT = 0xDA, 0xC2, 0xEE
# Two different endings for the compressed data. The decoder reads up to 8 bytes ahead.
FILLERS = (bytes(16), b"\xb6" * 16)


def open_repaired(file: Path) -> ImageFile.ImageFile | None:
    """Open a picture without the metadata that Pillow cannot parse.

    A JPEG that lacks its end marker also gets one. For other formats the result is None.
    """
    with file.open("rb") as stream:
        start = stream.read(8)
        if start == PNG_START:
            return Image.open(io.BytesIO(_without_broken_chunks(stream)))
        if not start.startswith(JPEG_START):
            return None
        segments, scans = _split_jpeg(start + stream.read())
    # The Adobe segment is kept, because it says how the colours are stored.
    header = JPEG_START + b"".join(
        segment
        for segment in segments
        if segment[1] < 0xE0 or (segment[1] == ADOBE_SEGMENT and len(segment) >= 16)
    )
    if JPEG_END not in scans:
        is_progressive = any(segment[1] == PROGRESSIVE_FRAME for segment in segments)
        scans = _with_end(header, scans.removesuffix(b"\xff"), is_progressive)
    picture = Image.open(io.BytesIO(header + scans))
    with suppress(Exception), Image.open(file) as original:
        picture.info = original.info
    for segment in segments:
        if segment[4:].startswith(b"Exif\0\0"):
            picture.info.setdefault("exif", segment[4:])
        elif segment[4:].startswith(b"http://ns.adobe.com/xap/1.0/\0"):
            picture.info.setdefault("xmp", segment[4:].partition(b"\0")[2])
    return picture


def _without_broken_chunks(stream: io.BufferedReader) -> bytes:
    """Copy a PNG, and leave out the optional chunks that are damaged or too large."""
    parts, parser = [PNG_START], PngImagePlugin.PngStream(stream)
    name = b""
    while name != b"IEND" and len(header := stream.read(8)) == 8:
        (length, name), start = struct.unpack(">I4s", header), stream.tell()
        if length > stream.seek(0, io.SEEK_END) - start:
            break
        with suppress(Exception):
            if name[:1].islower():  # The name of an optional chunk starts with a small letter.
                stream.seek(start)
                parser.crc(name, parser.call(name, start, length))
            stream.seek(start)
            parts += [header, stream.read(length + 4)]
        stream.seek(start + length + 4)
    return b"".join(parts)


def _split_jpeg(data: bytes) -> tuple[list[bytes], bytes]:
    """Return the segments before the first scan, and the rest of the file."""
    segments, position, marker = [], 2, re.compile(rb"\xff[\xc0-\xfe]")
    while (found := marker.search(data, position)) and found[0][1] != START_OF_SCAN:
        position = found.end() + int.from_bytes(data[found.end() : found.end() + 2])
        segments.append(data[found.start() : position])
    if not found:
        raise OSError("the file is truncated")
    return segments, data[found.start() :]


def _with_end(header: bytes, scans: bytes, is_progressive: bool) -> bytes:
    """Add an ending to the scans. If any pixel depends on what is added, the file is truncated."""
    if is_progressive and not _has_all_scans(scans):
        raise OSError("the file is truncated")
    # At an end marker, the decoder fills missing rows with grey. Only progressive files need one.
    endings = [filler + JPEG_END * is_progressive for filler in FILLERS]
    if len({_checksum(header + scans + ending) for ending in endings}) > 1:
        raise OSError("the file is truncated")
    return scans + endings[0]


def _has_all_scans(scans: bytes) -> bool:
    """Return whether a progressive JPEG has the last bit of all 64 coefficients of each channel."""
    finished: dict[int, set[int]] = {}
    for found in re.finditer(rb"\xff\xda\0([\x08\x0a\x0c\x0e])", scans):
        fields = scans[found.end() : found.end() + found[1][0] - 2]
        first, last, bit_positions = fields[-3:]
        for channel in fields[1:-3:2]:
            coefficients = finished.setdefault(channel, set())
            if bit_positions % 16 == 0:
                coefficients.update(range(first, last + 1))
    return all(len(coefficients) == 64 for coefficients in finished.values())


def _checksum(jpeg: bytes) -> int:
    with Image.open(io.BytesIO(jpeg)) as picture:
        checksum = 0
        for top in range(0, picture.height, 64):
            checksum = zlib.crc32(
                picture.crop((0, top, picture.width, top + 64)).tobytes(), checksum
            )
        return checksum
