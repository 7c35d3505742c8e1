"""Which frames stand for a clip (Du et al., section 3.1), and our `key` frames."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np
from PIL import Image

from nearsight._core.errors import NearsightError

MAX_FRAMES, KEY_FRAMES = 64, 3
CARD = 0.75  # a frame with more than this share in one shade is blank, or a title

Frame = str | int


def check_frame(frame: Frame) -> str:
    """`first`, `middle`, `key` or a number of evenly spaced frames. One such is `middle`."""
    name = str(frame).strip().lower()
    if name.isdecimal() and 1 <= int(name) <= MAX_FRAMES:
        return "middle" if int(name) == 1 else str(int(name))
    if name not in ("first", "middle", "key"):
        raise NearsightError(
            f"The frame must be first, middle, key or a count up to {MAX_FRAMES}, not {frame!r}."
        )
    return name


def moments(frame: Frame) -> list[Fraction]:
    """As shares of the running time. n frames are the middles of n equal parts."""
    name = check_frame(frame)
    if name == "first":
        return [Fraction(0)]
    count = {"middle": 1, "key": KEY_FRAMES}.get(name) or int(name)
    return [Fraction(2 * part + 1, 2 * count) for part in range(count)]


def is_card(picture: Image.Image) -> bool:
    """Whether it is black, blank, or a title on a plain ground."""
    shades = np.asarray(picture.resize((96, 64), Image.Resampling.NEAREST), np.int16).reshape(-1, 3)
    return bool((abs(shades - np.median(shades, axis=0)).max(axis=1) <= 10).mean() > CARD)


def key_frames(load: Callable[[Sequence[Fraction]], Iterator[Image.Image]]) -> list[Image.Image]:
    """Three evenly spaced frames that are no cards, or as many as nine such places offer.

    `load` gives the frames at some shares of the running time. A clip of only cards keeps them.
    """
    usual = list(load(moments("key")))
    frames = [each for each in usual if not is_card(each)]
    if len(frames) < KEY_FRAMES:
        between = [share for share in moments(3 * KEY_FRAMES) if share not in moments("key")]
        spare = [each for each in load(between) if not is_card(each)]
        frames += spare[:: max(1, len(spare) // (KEY_FRAMES - len(frames)))]
    return frames[:KEY_FRAMES] or usual
