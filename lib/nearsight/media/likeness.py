"""Check whether two files with similar features also have similar pixels.

Features alone confuse two pages of text, or two clips that are both black in the middle.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from nearsight.media.files import iterate_frames
from nearsight.media.frames import is_blank

MIN_CORRELATION, MIN_CORRELATION_IF_BLANK = 0.9, 0.98


def look_the_same(first: Path, second: Path) -> bool:
    """Compare small versions of the key frames of two files."""
    frames = [list(iterate_frames(file, "key", 256)) for file in (first, second)]
    return len(frames[0]) == len(frames[1]) and all(map(_pixels_correlate, *frames))


def _pixels_correlate(*pair: Image.Image) -> bool:
    """Compare two pictures. Mostly blank ones differ only in details, so their test is stricter."""
    side, threshold = (
        (64, MIN_CORRELATION_IF_BLANK) if any(map(is_blank, pair)) else (8, MIN_CORRELATION)
    )
    a, b = (
        np.asarray(picture.resize((side, side), Image.Resampling.BOX), float) for picture in pair
    )
    a, b = a - a.mean(axis=(0, 1)), b - b.mean(axis=(0, 1))
    return bool((a * b).sum() > threshold * np.linalg.norm(a) * np.linalg.norm(b))
