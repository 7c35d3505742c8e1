"""Choose the frames that represent a clip (Du et al., section 3.1), or its `key` frames."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np
from PIL import Image

from nearsight._core.errors import NearsightError

MAX_FRAMES, N_KEY_FRAMES = 64, 3
# A frame is blank, or a title, if more than this fraction of it has one colour.
BLANK_THRESHOLD = 0.75

Frame = str | int


def check_frame(frame: Frame) -> str:
    """Return `first`, `middle`, `key` or a number of frames, as text. 1 becomes `middle`."""
    name = str(frame).strip().lower()
    if name.isdecimal() and 1 <= int(name) <= MAX_FRAMES:
        return "middle" if int(name) == 1 else str(int(name))
    if name not in ("first", "middle", "key"):
        raise NearsightError(
            f"The frame must be first, middle, key or a count up to {MAX_FRAMES}, not {frame!r}."
        )
    return name


def moments(frame: Frame) -> list[Fraction]:
    """Return the times of the frames as fractions of the duration.

    For n frames, these are the middles of n equal parts.
    """
    name = check_frame(frame)
    if name == "first":
        return [Fraction(0)]
    count = {"middle": 1, "key": N_KEY_FRAMES}.get(name) or int(name)
    return [Fraction(2 * part + 1, 2 * count) for part in range(count)]


def is_blank(picture: Image.Image) -> bool:
    """Return whether a picture is black, blank, or a title on a plain background."""
    pixels = np.asarray(picture.resize((96, 64), Image.Resampling.NEAREST), np.int16).reshape(-1, 3)
    return bool(
        (abs(pixels - np.median(pixels, axis=0)).max(axis=1) <= 10).mean() > BLANK_THRESHOLD
    )


def key_frames(load: Callable[[Sequence[Fraction]], Iterator[Image.Image]]) -> list[Image.Image]:
    """Return up to three frames that are not blank.

    Three evenly spaced frames are tried first, and then six more between them. If all nine are
    blank, the first three are returned. `load` decodes the frames at fractions of the duration.
    """
    default_frames = list(load(moments("key")))
    frames = [frame for frame in default_frames if not is_blank(frame)]
    if len(frames) < N_KEY_FRAMES:
        extra_fractions = [
            fraction for fraction in moments(3 * N_KEY_FRAMES) if fraction not in moments("key")
        ]
        extra_frames = [frame for frame in load(extra_fractions) if not is_blank(frame)]
        frames += extra_frames[:: max(1, len(extra_frames) // (N_KEY_FRAMES - len(frames)))]
    return frames[:N_KEY_FRAMES] or default_frames
