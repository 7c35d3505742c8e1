"""Fisher vectors quantised to bytes, so that Manhattan distances are exact sums of integers.

The quantisation step is a twelfth of the root mean square (RMS) entry of a unit vector, and the
byte 128 stands for 0. Stored models and indexes hold these bytes, so this rule must not change.
"""

import numpy as np

STEPS_PER_RMS = 12


def as_bytes(vectors: np.ndarray) -> np.ndarray:
    steps = vectors * np.float32(STEPS_PER_RMS * vectors.shape[-1] ** 0.5)
    steps += 128.5
    return steps.clip(1, 255, out=steps).astype(np.uint8)
