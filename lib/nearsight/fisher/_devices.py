"""Choosing a back end. One supplies only sums; EM and normalisation are shared."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from nearsight._core.devices import find_cupy
from nearsight.fisher._cpu import Cpu
from nearsight.fisher._gradients import Regions
from nearsight.fisher._model import Model, Sums
from nearsight.fisher.cuda import Cuda


class Backend(Protocol):
    name: str

    def summing(self, points: np.ndarray) -> Callable[[Model], Sums]:
        """A function that sums over these points, for one model after another with one centre."""

    def encode(
        self,
        pictures: Iterable[Sequence[np.ndarray]],
        model: Model,
        regions: Regions,
        cutoff: float,
    ) -> Iterator[np.ndarray]:
        """For each picture's groups of points, its Fisher vectors: (regions, 2 K D)."""


def backend(device: str) -> Backend:
    cupy = find_cupy(device)
    return Cuda(cupy) if cupy else Cpu()
