"""Whether a video file is as long as it says. FFmpeg plays what there is and keeps quiet."""

import os
from pathlib import Path
from typing import BinaryIO

MOST_PARTS = 200_000  # a fragmented MP4 has about two a second


def missing_bytes(file: Path) -> int:
    """How much of an MP4, MOV, AVI, MKV or WebM file is cut off. 0 if its header does not say."""
    with file.open("rb") as stream:
        size, head = os.fstat(stream.fileno()).st_size, stream.read(8)
        if head[4:] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
            end = _end_of_boxes(stream, size)
        elif head[:4] == b"RIFF":
            end = _end_of_riffs(stream, size)
        elif head[:4] == b"\x1a\x45\xdf\xa3":
            end = _end_of_segment(stream)
        else:
            end = 0
    return max(0, end - size)


def _end_of_boxes(stream: BinaryIO, size: int) -> int:
    """MP4 is a row of boxes: a 32-bit length (1 if a 64-bit one follows the name), and a name."""
    end = 0
    for _ in range(MOST_PARTS):
        stream.seek(end)
        head = stream.read(16)
        length = int.from_bytes(head[:4])
        length = int.from_bytes(head[8:]) if length == 1 else length
        if length < 8 or (end + length > size and head[4:8] not in (b"mdat", b"moov", b"moof")):
            break  # open-ended, or the data that some phones append
        end += length
        if end >= size:
            break
    return end


def _end_of_riffs(stream: BinaryIO, size: int) -> int:
    """AVI is one RIFF chunk a gigabyte. Written to a pipe, its length is all ones."""
    end = 0
    while end < size:
        stream.seek(end)
        head = stream.read(8)
        if head[:4] != b"RIFF" or head[4:] == b"\xff" * 4:
            break
        end += 8 + int.from_bytes(head[4:], "little")
    return end


def _end_of_segment(stream: BinaryIO) -> int:
    """Matroska is a header and a segment: each a 4-byte name and a length, all ones if unknown."""
    end = 0
    for name in (b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"):
        stream.seek(end)
        head = stream.read(12)
        if head[:4] != name or len(head) < 5:
            break
        width = 9 - head[4].bit_length()  # the leading zeros count the length's bytes
        ones = (1 << 7 * width) - 1
        length = int.from_bytes(head[4 : 4 + width]) & ones
        if length == ones:
            break
        end += 4 + width + length
    return end
