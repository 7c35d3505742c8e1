"""Detect a truncated video file by comparing its size with the size in its header.

This check is needed because FFmpeg decodes the part that exists and reports no error.
"""

import os
from pathlib import Path
from typing import BinaryIO

MAX_BOXES = 200_000  # A fragmented MP4 has about two boxes per second.


def missing_bytes(file: Path) -> int:
    """Return how many bytes are cut off the end of an MP4, MOV, AVI, MKV or WebM file.

    The result is 0 if the header gives no size.
    """
    with file.open("rb") as stream:
        size, header = os.fstat(stream.fileno()).st_size, stream.read(8)
        if header[4:] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
            end = _end_of_boxes(stream, size)
        elif header[:4] == b"RIFF":
            end = _end_of_riffs(stream, size)
        elif header[:4] == b"\x1a\x45\xdf\xa3":
            end = _end_of_segment(stream)
        else:
            end = 0
    return max(0, end - size)


def _end_of_boxes(stream: BinaryIO, size: int) -> int:
    """Return the expected size of an MP4, which is a sequence of boxes.

    A box starts with a 32-bit length and a name. A length of 1 means that a 64-bit length follows
    the name.
    """
    end = 0
    for _ in range(MAX_BOXES):
        stream.seek(end)
        header = stream.read(16)
        length = int.from_bytes(header[:4])
        length = int.from_bytes(header[8:]) if length == 1 else length
        if length < 8 or (end + length > size and header[4:8] not in (b"mdat", b"moov", b"moof")):
            break  # The box has no length, or this is extra data that some phones append.
        end += length
        if end >= size:
            break
    return end


def _end_of_riffs(stream: BinaryIO, size: int) -> int:
    """Return the expected size of an AVI, which has one RIFF chunk per gigabyte.

    If the file was written to a pipe, the length is unknown and all its bits are 1.
    """
    end = 0
    while end < size:
        stream.seek(end)
        header = stream.read(8)
        if header[:4] != b"RIFF" or header[4:] == b"\xff" * 4:
            break
        end += 8 + int.from_bytes(header[4:], "little")
    return end


def _end_of_segment(stream: BinaryIO) -> int:
    """Return the expected size of a Matroska file, which is a header and a segment.

    Both start with a 4-byte id and a length. If the length is unknown, all its bits are 1.
    """
    end = 0
    for element_id in (b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"):
        stream.seek(end)
        header = stream.read(12)
        if header[:4] != element_id or len(header) < 5:
            break
        width = 9 - header[4].bit_length()  # The leading zeros tell how many bytes the length has.
        all_ones = (1 << 7 * width) - 1
        length = int.from_bytes(header[4 : 4 + width]) & all_ones
        if length == all_ones:
            break
        end += 4 + width + length
    return end
