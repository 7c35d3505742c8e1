"""What a network takes for one picture or one text. The experiments only read its cache."""

import time
from collections.abc import Callable
from functools import cache

from nearsight.encoders import Encoder
from nearsight.encoders.stored import reads_pictures
from nearsight.encoders.timing import picture_batch, text_batch


def ms_per_item(run: Callable[[], object], n_items: int = 1, calls: int = 2) -> float:
    """By the quickest call: the first loads the network, and a long job may change engine."""
    seconds = []
    for _ in range(calls):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return 1e3 * min(seconds) / n_items


@cache
def picture_ms(encoder: Encoder) -> float:
    if not reads_pictures(encoder):
        return float("nan")  # The features were computed elsewhere.
    return ms_per_item(*picture_batch(encoder), 6)


@cache
def text_ms(encoder: Encoder) -> float:
    return ms_per_item(*text_batch(encoder), 6)
