"""Divide a video into shots.

A cut is a change between two frames that is much larger than the changes around it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import median_filter

from nearsight.media._video import downscaled_frames, video_frames
from nearsight.media.frames import key_frames

MIN_CHANGE = 18  # This is a mean absolute difference between pixels, on a scale of 0 to 255.
MIN_RATIO_TO_MEDIAN = 2.5
# A longer shot is divided into parts, which also handles slow dissolves between scenes.
MIN_SHOT_SECONDS, MAX_SHOT_SECONDS = 1, 20


@dataclass(frozen=True)
class Shot:
    """A part of a video. All times are in seconds."""

    file: Path
    start: Fraction
    end: Fraction
    video_duration: Fraction

    def frames(self) -> list[Image.Image]:
        def load(fractions: Sequence[Fraction]) -> Iterator[Image.Image]:
            times = (self.start + fraction * (self.end - self.start) for fraction in fractions)
            return video_frames(self.file, [time / (self.video_duration or 1) for time in times])

        return key_frames(load)


def find_shots(file: Path) -> list[Shot]:
    """Return the shots in order. They cover the whole video without gaps."""
    times, changes, previous_frame = [], [], None
    for time, frame in downscaled_frames(file, (32, 18)):
        if frame is not None and previous_frame is not None:
            times.append(time)
            changes.append(np.abs(frame.astype(np.int16) - previous_frame).mean())
        previous_frame, video_duration = frame, time
    local_medians = median_filter(np.array(changes), size=9, mode="mirror")

    cuts = [Fraction(0)]
    for (previous_time, time), change, local_median in zip(
        pairwise([*cuts, *times]), changes, local_medians, strict=True
    ):
        is_slide = time - previous_time > MIN_SHOT_SECONDS
        is_cut = change > max(MIN_CHANGE, 0 if is_slide else MIN_RATIO_TO_MEDIAN * local_median)
        if is_cut and min(time - cuts[-1], video_duration - time) >= MIN_SHOT_SECONDS:
            cuts.append(time)
    shots = []
    for start, end in pairwise([*cuts, video_duration]):
        n_parts = max(1, -((start - end) // MAX_SHOT_SECONDS))
        edges = (start + (end - start) * part / n_parts for part in range(n_parts + 1))
        shots += [Shot(file, *span, video_duration) for span in pairwise(edges)]
    return shots
