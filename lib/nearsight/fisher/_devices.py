"""The choice of a back end. Back ends compute the sums; the M-step and normalisation are shared."""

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

    def sum_function(self, points: np.ndarray) -> Callable[[Model], Sums]:
        """Return a function that computes the sums of these points under a given model.

        All the models that are passed to it must have the same centre.
        """

    def encode(
        self,
        pictures: Iterable[Sequence[np.ndarray]],
        model: Model,
        regions: Regions,
        cutoff: float,
    ) -> Iterator[np.ndarray]:
        """Yield the Fisher vectors (regions, 2 K D) of each picture, given its groups of points."""


def backend(device: str) -> Backend:
    cupy = find_cupy(device)
    return Cuda(cupy) if cupy else Cpu()
