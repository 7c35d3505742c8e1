"""Whether two files whose features agree also show the same pixels.

Features alone take two pages of text for one, or two clips that are both black halfway through.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from nearsight.media.files import iterate_frames
from nearsight.media.frames import is_card

LEAST, LEAST_FOR_CARDS = 0.9, 0.98  # correlations


def look_the_same(first: Path, second: Path) -> bool:
    """By miniatures of their key frames."""
    frames = [list(iterate_frames(file, "key", 256)) for file in (first, second)]
    return len(frames[0]) == len(frames[1]) and all(map(_agree, *frames))


def _agree(*pair: Image.Image) -> bool:
    """A mostly blank picture is told from another only by its details."""
    side, least = (64, LEAST_FOR_CARDS) if any(map(is_card, pair)) else (8, LEAST)
    a, b = (np.asarray(own.resize((side, side), Image.Resampling.BOX), float) for own in pair)
    a, b = a - a.mean(axis=(0, 1)), b - b.mean(axis=(0, 1))
    return bool((a * b).sum() > least * np.linalg.norm(a) * np.linalg.norm(b))
