"""Decode the frames at given fractions of a video's duration, by seeking.

The duration comes from the timestamps of the first frame and the last packets, because headers
often lack it or give the duration of the audio. Only a few groups of frames are decoded, however
long the file is, and a variable frame rate needs no special care.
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
from nearsight.media._colour import to_display
from nearsight.media._containers import missing_bytes
from nearsight.media._hdr import HLG, PQ

FAR_FUTURE_SECONDS = 10**7

# H.273 numbers of colour matrices. FFmpeg refuses to convert the rare ones, such as YCgCo, so a
# common matrix is used in their place.
UNSPECIFIED, BT_2020 = 2, 9
SUPPORTED_MATRICES, WIDE_MATRICES = (0, 1, UNSPECIFIED, 4, 5, 6, 7, BT_2020), (10, 14)


def video_frames(file: Path, fractions: Sequence[Fraction]) -> Iterator[Image.Image]:
    with _open_video(file, need_duration=any(fractions)) as (
        container,
        stream,
        first,
        start,
        duration,
    ):
        for fraction in fractions:
            target = start + math.floor(fraction * duration)
            yield _as_shown(_frame_at(container, stream, start, target) or first, stream)


def downscaled_frames(
    file: Path, size: tuple[int, int]
) -> Iterator[tuple[Fraction, np.ndarray | None]]:
    """Yield the time in seconds and the downscaled pixels of every frame.

    The last pair is the duration of the video and None.
    """
    with (
        _open_video(file, need_duration=True) as (_, stream, _, start, duration),
        _open(file) as container,
    ):
        time_base, reformatter = stream.time_base or Fraction(1), VideoReformatter()
        stream = _video_stream(file, container)
        stream.thread_type = "AUTO"
        for time, frame in _decode(container, stream):
            small = reformatter.reformat(frame, *size, format="rgb24", interpolation="AREA")
            yield (time - start) * time_base, small.to_ndarray()
        yield duration * time_base, None


def container_tags(file: Path) -> dict[str, str]:
    """Return the tags of a video by their names in lower case. Its XMP has the name `xmp`."""
    try:
        with _open(file, export_xmp="1") as container:
            return {name.lower(): text for name, text in container.metadata.items()}
    except Exception:  # A damaged file is reported when it is decoded.
        return {}


@contextmanager
def _open_video(
    file: Path, need_duration: bool
) -> Iterator[tuple[InputContainer, av.VideoStream, av.VideoFrame, int, int]]:
    """Yield the container, its video stream, the first frame, its time, and the duration.

    The duration is 0 unless `need_duration` is true.
    """
    try:
        if missing := missing_bytes(file):
            raise UnreadableFile(file, f"the file is truncated: {missing:,} bytes are missing")
        if not file.stat().st_size:
            raise UnreadableFile(file, "the file is empty")
        with _open(file) as container:
            stream = _video_stream(file, container)
            start, first = next(_decode(container, stream), (0, None))
            if first is None:
                raise UnreadableFile(file, "the video has no frame that can be decoded")
            duration = max(0, _end_time(container, stream) - start) if need_duration else 0
            if need_duration and container.format.name in ("h264", "hevc"):
                raise UnreadableFile(file, "a bare video stream has no times; put it in an MP4")
            yield container, stream, first, start, duration
    except av.error.InvalidDataError as error:
        raise UnreadableFile(file, "not a video in a known format, or damaged") from error
    except UnreadableFile:
        raise
    except MemoryError as error:
        raise UnreadableFile(file, "there is not enough memory to decode the video") from error
    except Exception as error:  # No single file may end a batch.
        raise UnreadableFile(file, error) from error


def _open(file: Path, **options: str) -> InputContainer:
    # A playlist that is named like a video must not make FFmpeg use the network.
    options = {"protocol_whitelist": "file", **options}
    return av.open(str(file.absolute()), container_options=options, metadata_errors="replace")


def _video_stream(file: Path, container: InputContainer) -> av.VideoStream:
    for stream in container.streams.video:
        # An attached picture, such as the cover of a song, is not a video.
        if not stream.disposition & av.stream.Disposition.attached_pic:
            return stream
    contents = "only audio" if container.streams.audio else "no video"
    raise UnreadableFile(file, f"the file holds {contents}")


def _timestamp(frame_or_packet: av.VideoFrame | av.Packet) -> int:
    return frame_or_packet.pts if frame_or_packet.pts is not None else frame_or_packet.dts or 0


def _decode(
    container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[int, av.VideoFrame]]:
    """Yield the timestamp and the frame for all frames from the current position.

    AVI gives timestamps in storage order, which differs from display order if there are B-frames.
    Its timestamps are therefore assigned again, in the order of the decoded frames.
    """
    timestamps: deque[int] = deque()
    for packet in container.demux(stream):
        if container.format.name == "avi" and packet.size:
            timestamps.append(packet.dts or 0)
        for frame in stream.decode(packet):
            if frame.colorspace not in SUPPORTED_MATRICES:
                frame.colorspace = BT_2020 if frame.colorspace in WIDE_MATRICES else UNSPECIFIED
            yield timestamps.popleft() if timestamps else _timestamp(frame), frame


def _seek_points(stream: av.VideoStream, start: int, target: int) -> Iterator[int]:
    """Yield the target and then earlier times, because a seek without an index can land late."""
    step = math.ceil(1 / (stream.time_base or 1))
    earliest = start - step
    while target > start:
        yield target
        target, step = target - step, step * 4
    yield from (start, earliest)


def _end_time(container: InputContainer, stream: av.VideoStream) -> int:
    """Return the time at which the last frame ends."""
    start = stream.start_time or 0
    seek_target = start + (
        stream.duration or math.ceil(FAR_FUTURE_SECONDS / (stream.time_base or 1))
    )
    for point in _seek_points(stream, start, seek_target):
        if _seek(container, stream, point):
            ends = [
                (packet.dts or 0 if container.format.name == "avi" else _timestamp(packet))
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
    """Return the last frame that starts at or before `target`. None stands for the first frame."""
    if target == start:
        return None
    for point in _seek_points(stream, start, target):
        latest_frame = None
        for time, frame in _decode(container, stream) if _seek(container, stream, point) else ():
            if time > target:
                break
            latest_frame = frame
        if latest_frame is not None:
            return latest_frame
    return None


def _as_shown(frame: av.VideoFrame, stream: av.VideoStream) -> Image.Image:
    """Convert a frame to sRGB with square pixels, and turn it as its display matrix says."""
    width = round(frame.width * min(stream.sample_aspect_ratio or 1, 4))
    picture: Image.Image = frame.to_image(width=max(width, 1), height=frame.height)
    codec = stream.codec_context
    if codec.color_trc in (PQ, HLG):
        picture = to_display(picture, (codec.color_primaries, codec.color_trc))
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
        if a * d < b * c:  # FFmpeg reports the rotation that remains after this flip.
            picture = ImageOps.flip(picture)
    return picture.rotate(frame.rotation, expand=True) if frame.rotation else picture
