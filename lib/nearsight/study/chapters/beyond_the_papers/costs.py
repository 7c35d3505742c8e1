"""What a network takes for one picture or one text, since the experiments read its cache."""

import time
from collections.abc import Callable
from functools import cache

import numpy as np

from nearsight.encoders import Encoder
from nearsight.encoders.catalogue import BATCH_SIZES, SIDE


def ms_each(run: Callable[[], object], n: int = 1, calls: int = 2) -> float:
    """The quickest call: the first loads the network, and later ones may be faster still."""
    seconds = []
    for _ in range(calls):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return 1e3 * min(seconds) / n


@cache
def picture_ms(encoder: Encoder) -> float:
    batch = np.zeros((BATCH_SIZES[encoder._device], SIDE, SIDE, 3), np.float32)
    calls = 9 if encoder._network.family == "timm" else 3  # until it has been frozen
    return ms_each(lambda: encoder._forward(batch), len(batch), calls)


@cache
def text_ms(encoder: Encoder) -> float:
    texts = ["a text"] * 3 * BATCH_SIZES[encoder._device]
    return ms_each(lambda: encoder._read(texts), len(texts), 3)
