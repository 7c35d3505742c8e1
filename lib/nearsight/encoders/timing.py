"""Run one batch through a network without the cache, so that it can be timed."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nearsight.encoders._encoder import Encoder
from nearsight.encoders._samples import probe_pictures
from nearsight.encoders._weights import load_weights
from nearsight.encoders.catalogue import BATCH_SIZES, NETWORKS, TEXTS_PER_PICTURE


def picture_batch(encoder: Encoder) -> tuple[Callable[[], object], int]:
    """Return a function that encodes one batch of random pictures, and the size of that batch."""
    n_pictures = BATCH_SIZES[encoder._device]
    batch = encoder._as_batch([encoder._network.prepare(probe_pictures()[1])] * n_pictures)
    return partial(encoder._forward, batch), n_pictures


def text_batch(encoder: Encoder) -> tuple[Callable[[], object], int]:
    """Return a function that encodes one batch of texts, and the size of that batch."""
    texts = ["a text"] * TEXTS_PER_PICTURE * BATCH_SIZES[encoder._device]
    return partial(encoder._read, texts), len(texts)


def vgg16_state() -> dict[str, np.ndarray]:
    """The pretrained VGG16 in torchvision's layout. Its last layer, which is never run, is 0."""
    weights = load_weights(NETWORKS["vgg16"])
    last = {"classifier.6.weight": (1000, 4096), "classifier.6.bias": (1000,)}
    zeros = {name: np.zeros(shape, np.float32) for name, shape in last.items()}
    return {name: weights[name] for name in weights.names} | zeros
