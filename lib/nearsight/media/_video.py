"""The frames on screen at given shares of a video's running time, found by seeking.

The running time comes from the timestamps of the first frame and the last packets, because headers
often lack it, or give the sound's. So only a few groups of frames are decoded, however long the
file, and a variable frame rate needs no special care.
"""

import math
import struct
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps

from nearsight._core.errors import UnreadableFile
from nearsight.media._containers import missing_bytes

FAR_FUTURE = 10**7  # seconds


def video_frames(file: Path, shares: Sequence[Fraction]) -> Iterator[Image.Image]:
    with _playing(file, timed=any(shares)) as (container, stream, first, start, length):
        for share in shares:
            target = start + math.floor(share * length)
            yield _as_shown(_frame_at(container, stream, start, target) or first, stream)


def miniatures(file: Path, size: tuple[int, int]) -> Iterator[tuple[Fraction, np.ndarray | None]]:
    """Every frame, tiny, with its time in seconds; and last, with no frame, the running time."""
    with _playing(file, timed=True) as (_, stream, _, start, length), _open(file) as container:
        unit, shrink = stream.time_base or Fraction(1), VideoReformatter()
        stream = _picture_stream(file, container)
        stream.thread_type = "AUTO"
        for time, frame in _decode(container, stream):
            small = shrink.reformat(frame, *size, format="rgb24", interpolation="AREA")
            yield (time - start) * unit, small.to_ndarray()
        yield length * unit, None


@contextmanager
def _playing(
    file: Path, timed: bool
) -> Iterator[tuple[InputContainer, av.VideoStream, av.VideoFrame, int, int]]:
    """An open video, its first frame, that frame's time and, if `timed`, the running time."""
    try:
        if missing := missing_bytes(file):
            raise UnreadableFile(file, f"the file is truncated: {missing:,} bytes are missing")
        if not file.stat().st_size:
            raise UnreadableFile(file, "the file is empty")
        with _open(file) as container:
            stream = _picture_stream(file, container)
            start, first = next(_decode(container, stream), (0, None))
            if first is None:
                raise UnreadableFile(file, "the video has no frame that can be decoded")
            length = max(0, _end(container, stream) - start) if timed else 0
            if timed and container.format.name in ("h264", "hevc"):
                raise UnreadableFile(file, "a bare video stream has no times; put it in an MP4")
            yield container, stream, first, start, length
    except av.error.InvalidDataError as error:
        raise UnreadableFile(file, "not a video in a known format, or damaged") from error
    except (av.error.FFmpegError, OSError) as error:
        raise UnreadableFile(file, error) from error


def _open(file: Path) -> InputContainer:
    options = {"protocol_whitelist": "file"}  # a playlist in disguise must not reach the network
    return av.open(str(file.absolute()), container_options=options, metadata_errors="replace")


def _picture_stream(file: Path, container: InputContainer) -> av.VideoStream:
    for stream in container.streams.video:
        if not stream.disposition & av.stream.Disposition.attached_pic:  # a song's cover
            return stream
    holds = "only audio" if container.streams.audio else "no video"
    raise UnreadableFile(file, f"the file holds {holds}")


def _time(piece: av.VideoFrame | av.Packet) -> int:
    return piece.pts if piece.pts is not None else piece.dts or 0


def _decode(
    container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[int, av.VideoFrame]]:
    """Frames from the current position, with their times.

    AVI stamps frames in the order they are stored, which B-frames make differ from the order they
    are shown in. Its stamps are therefore dealt out afresh.
    """
    stamps: deque[int] = deque()
    for packet in container.demux(stream):
        if container.format.name == "avi" and packet.size:
            stamps.append(packet.dts or 0)
        for frame in stream.decode(packet):
            yield stamps.popleft() if stamps else _time(frame), frame


def _seek_points(stream: av.VideoStream, start: int, target: int) -> Iterator[int]:
    """The target, then ever further before it: without an index, a seek can land too late."""
    step = math.ceil(1 / (stream.time_base or 1))
    earliest = start - step
    while target > start:
        yield target
        target, step = target - step, step * 4
    yield from (start, earliest)


def _end(container: InputContainer, stream: av.VideoStream) -> int:
    """When the last frame leaves the screen."""
    start = stream.start_time or 0
    far = start + (stream.duration or math.ceil(FAR_FUTURE / (stream.time_base or 1)))
    for point in _seek_points(stream, start, far):
        if _seek(container, stream, point):
            ends = [
                (packet.dts or 0 if container.format.name == "avi" else _time(packet))
                + (packet.duration or 0)
                for packet in container.demux(stream)
                if packet.size and not packet.is_discard
            ]
            if ends:
                return max(ends)
    return start


def _seek(container: InputContainer, stream: av.VideoStream, time: int) -> bool:
    try:
        container.seek(time, stream=stream)
    except av.error.FFmpegError:
        return False
    return True


def _frame_at(
    container: InputContainer, stream: av.VideoStream, start: int, target: int
) -> av.VideoFrame | None:
    """The last frame that begins by `target`, or None if that is the first."""
    if target == start:
        return None
    for point in _seek_points(stream, start, target):
        shown = None
        for time, frame in _decode(container, stream) if _seek(container, stream, point) else ():
            if time > target:
                break
            shown = frame
        if shown is not None:
            return shown
    return None


def _as_shown(frame: av.VideoFrame, stream: av.VideoStream) -> Image.Image:
    """With square pixels, and turned or mirrored as its display matrix says."""
    width = round(frame.width * min(stream.sample_aspect_ratio or 1, 4))
    picture: Image.Image = frame.to_image(width=max(width, 1), height=frame.height)
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
        if a * d < b * c:  # FFmpeg's angle is what remains after this flip
            picture = ImageOps.flip(picture)
    return picture.rotate(frame.rotation, expand=True) if frame.rotation else picture
