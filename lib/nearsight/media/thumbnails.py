"""Small pictures to embed in a page."""

import base64
import io
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from pathlib import Path

from PIL import Image, ImageOps

from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight.media.files import iterate_frames

SIDE = 200  # of an uncropped thumbnail, at most

Span = tuple[float, float]


def thumbnail(picture: Image.Image, side: int = 160) -> str:
    """Return a small square JPEG as a data URL, so that a page needs no other file."""
    return _data_url(ImageOps.fit(picture, (side, side)))


def _data_url(picture: Image.Image) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def picture_or_blank(file: str | Path | None, frame: str = "middle") -> str:
    """Return a file's thumbnail, or "" if it cannot be read.

    This is not an error, because a corpus or an index also works without its files.
    """
    try:
        return thumbnail(next(iterate_frames(Path(file), frame))) if file else ""
    except NearsightError:
        return ""


def frame_thumbnails(
    file: str | Path, frame: str = "middle", limit: int | None = None, shot: Span | None = None
) -> tuple[str, ...]:
    """Return uncropped thumbnails of a picture, or of the frames that stand for a clip or a shot.

    There are none if the file cannot be read. A file is decoded again only after it has changed.
    """
    try:
        path = expanded(file).absolute()
        status = path.stat()
        version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return _frame_thumbnails(path, version, frame, limit, shot) if path.is_file() else ()
    except (OSError, ValueError):  # NearsightError is a ValueError
        return ()


@lru_cache(2048)
def _frame_thumbnails(
    file: Path, version: object, frame: str, limit: int | None, shot: Span | None
) -> tuple[str, ...]:
    frames = iterate_frames(file, frame, SIDE)
    if shot:
        from nearsight.media.shots import Shot

        start, end = (Fraction(share).limit_denominator(10**8) for share in shot)
        frames = iter(Shot(file, start, end, Fraction(1)).frames())
    return tuple(_data_url(_reduced(picture)) for picture in islice(frames, limit))


def _reduced(picture: Image.Image) -> Image.Image:
    scale = min(1, SIDE / max(picture.size))
    width, height = (max(1, round(scale * side)) for side in picture.size)
    return picture.resize((width, height), reducing_gap=2)
