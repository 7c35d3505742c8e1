"""Run one batch through a network without the cache, so that it can be timed."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image

from nearsight.encoders._encoder import Encoder
from nearsight.encoders.catalogue import BATCH_SIZES, SIDE


def picture_batch(encoder: Encoder) -> tuple[Callable[[], object], int]:
    """Return a function that encodes one batch of random pictures, and the size of that batch."""
    picture = encoder._network.prepare(Image.new("RGB", (SIDE, SIDE)))
    shape = BATCH_SIZES[encoder._device], *picture.shape
    pictures = np.random.default_rng(0).standard_normal(shape, np.float32)
    return partial(encoder._forward, pictures), len(pictures)


def text_batch(encoder: Encoder) -> tuple[Callable[[], object], int]:
    """Return a function that encodes one batch of texts, and the size of that batch."""
    texts = ["a text"] * 3 * BATCH_SIZES[encoder._device]
    return partial(encoder._read, texts), len(texts)
