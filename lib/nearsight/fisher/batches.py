"""Encoding many pictures or files, in this process or on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import tee
from typing import Any

import numpy as np

from nearsight._core.threads import thread_stream
from nearsight._parallel.cluster import spread
from nearsight.fisher._descriptors import in_colour, is_large
from nearsight.fisher._encoder import LIGHT_PICTURES_PER_TASK, PICTURES_PER_TASK, FisherEncoder
from nearsight.fisher.compact import as_bytes
from nearsight.fisher.patches import Picture

# The loader is called on the worker, so that only file names are sent over the network.
Load = Callable[[Any], Picture]


def sift_and_colour_vectors(
    sift: FisherEncoder, colour: FisherEncoder, sources: Iterable[Any], load: Load
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each picture's nine SIFT and nine colour vectors. Its patches are detected once."""
    return spread(partial(_both_kinds, sift, colour, load), sources, PICTURES_PER_TASK)


def _both_kinds(
    sift: FisherEncoder, colour: FisherEncoder, load: Load, sources: Iterable[Any]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    def describe(picture: Picture) -> tuple[list[np.ndarray], list[np.ndarray]]:
        patches = sift._describe(picture)
        return sift._groups(patches), colour._groups(in_colour(picture, patches))

    for_sift, for_colour = tee(thread_stream(describe, map(load, sources), is_large))
    sift_vectors = sift._encode(groups for groups, _ in for_sift)
    colour_vectors = colour._encode(groups for _, groups in for_colour)
    return zip(sift_vectors, colour_vectors, strict=True)


def light_bytes(encoder: FisherEncoder, sources: Iterable[Any], load: Load) -> Iterator[np.ndarray]:
    """Yield each picture's light Fisher vector, quantised to bytes."""
    return spread(partial(_light_bytes, encoder, load), sources, LIGHT_PICTURES_PER_TASK)


def _light_bytes(encoder: FisherEncoder, load: Load, sources: Iterable[Any]) -> np.ndarray:
    return as_bytes(encoder.transform_light(map(load, sources)))
