"""Users' text and pictures in pages and spreadsheets, where text has to stay text."""

import base64
import io
from pathlib import Path
from typing import TypeVar

import jinja2
from PIL import Image, ImageOps

from nearsight._errors import NearsightError
from nearsight.media._files import iterate_frames

T = TypeVar("T")

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("nearsight", "_templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def thumbnail(picture: Image.Image, side: int = 160) -> str:
    """A small square JPEG as a data address, so that a page needs no other file."""
    buffer = io.BytesIO()
    ImageOps.fit(picture, (side, side)).save(buffer, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def picture_or_blank(file: str | Path | None, frame: str = "middle") -> str:
    """A corpus or an index works without its files."""
    try:
        return thumbnail(next(iterate_frames(Path(file), frame))) if file else ""
    except NearsightError:
        return ""


def spreadsheet_text(value: T) -> T | str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
