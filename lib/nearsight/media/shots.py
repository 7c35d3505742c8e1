"""A video as a row of shots. A cut is a change between two frames that dwarfs those around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import median_filter

from nearsight.media._video import miniatures, video_frames
from nearsight.media.frames import key_frames

LEAST_CHANGE, TIMES_THE_USUAL = 18, 2.5  # the first in levels of 255, averaged over the pixels
SHORTEST, LONGEST = 1, 20  # seconds. A long take is divided, which also catches slow dissolves.


@dataclass(frozen=True)
class Shot:
    """Times are in seconds. `length` is that of the whole video."""

    file: Path
    start: Fraction
    end: Fraction
    length: Fraction

    def frames(self) -> list[Image.Image]:
        def load(shares: Sequence[Fraction]) -> Iterator[Image.Image]:
            times = (self.start + share * (self.end - self.start) for share in shares)
            return video_frames(self.file, [time / (self.length or 1) for time in times])

        return key_frames(load)


def find_shots(file: Path) -> list[Shot]:
    """They cover the video without a gap."""
    times, changes, last = [], [], None
    for time, frame in miniatures(file, (32, 18)):
        if frame is not None and last is not None:
            times.append(time)
            changes.append(np.abs(frame.astype(np.int16) - last).mean())
        last, length = frame, time
    usual = median_filter(np.array(changes), size=9, mode="mirror")

    cuts = [Fraction(0)]
    for (before, time), change, around in zip(
        pairwise([*cuts, *times]), changes, usual, strict=True
    ):
        is_slide = time - before > SHORTEST
        is_cut = change > max(LEAST_CHANGE, 0 if is_slide else TIMES_THE_USUAL * around)
        if is_cut and min(time - cuts[-1], length - time) >= SHORTEST:
            cuts.append(time)
    shots = []
    for start, end in pairwise([*cuts, length]):
        parts = max(1, -((start - end) // LONGEST))
        edges = (start + (end - start) * part / parts for part in range(parts + 1))
        shots += [Shot(file, *span, length) for span in pairwise(edges)]
    return shots
