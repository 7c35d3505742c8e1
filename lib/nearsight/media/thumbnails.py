"""Small pictures to embed in a page."""

import base64
import io
from pathlib import Path

from PIL import Image, ImageOps

from nearsight._core.errors import NearsightError
from nearsight.media.files import iterate_frames


def thumbnail(picture: Image.Image, side: int = 160) -> str:
    """Return a small square JPEG as a data URL, so that a page needs no other file."""
    buffer = io.BytesIO()
    ImageOps.fit(picture, (side, side)).save(buffer, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def picture_or_blank(file: str | Path | None, frame: str = "middle") -> str:
    """Return a file's thumbnail, or "" if it cannot be read.

    This is not an error, because a corpus or an index also works without its files.
    """
    try:
        return thumbnail(next(iterate_frames(Path(file), frame))) if file else ""
    except NearsightError:
        return ""
