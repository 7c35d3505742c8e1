"""Recognise a function or a features file by a few of its features.

Their fingerprints are too strict for a store: they change when a comment is edited, a library is
upgraded or a row is added, although the features stay comparable.
"""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

SKETCH_LENGTH = 16
TOLERANCE = 0.02  # Half precision on a GPU changes features by less than this.


def probe_pictures() -> list[Image.Image]:
    """Return two pictures of coloured blotches. Stores depend on them, so they must not change."""
    rng = np.random.RandomState(0)
    blotches = (Image.fromarray(rng.randint(256, size=(n, n, 3), dtype=np.uint8)) for n in (4, 32))
    return [picture.resize((320, 256), Image.Resampling.BILINEAR) for picture in blotches]


def sketch(features: np.ndarray) -> np.ndarray:
    """Project features at random, which roughly keeps distances: (..., d) -> (..., 16)."""
    return features @ np.random.RandomState(0).randn(features.shape[-1], SKETCH_LENGTH)


def are_close(first: ArrayLike, second: ArrayLike) -> bool:
    first, second = np.asarray(first), np.asarray(second)
    return first.shape == second.shape and bool(
        np.linalg.norm(first - second) <= TOLERANCE * np.linalg.norm(first)
    )
