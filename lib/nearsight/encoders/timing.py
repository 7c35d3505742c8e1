"""Run one batch through a network without the cache, so that it can be timed."""

from collections.abc import Callable
from functools import partial

from nearsight.encoders._encoder import Encoder
from nearsight.encoders._samples import probe_pictures
from nearsight.encoders.catalogue import BATCH_SIZES


def picture_batch(encoder: Encoder) -> tuple[Callable[[], object], int]:
    """Return a function that encodes one batch of random pictures, and the size of that batch."""
    n_pictures = BATCH_SIZES[encoder._device]
    batch = encoder._as_batch([encoder._network.prepare(probe_pictures()[1])] * n_pictures)
    return partial(encoder._forward, batch), n_pictures


def text_batch(encoder: Encoder) -> tuple[Callable[[], object], int]:
    """Return a function that encodes one batch of texts, and the size of that batch."""
    texts = ["a text"] * 3 * BATCH_SIZES[encoder._device]
    return partial(encoder._read, texts), len(texts)
