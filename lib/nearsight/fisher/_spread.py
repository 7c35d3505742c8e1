"""EM's sums on a cluster: the CPU back end's shards, added in the same order."""

from collections.abc import Callable

import numpy as np

from nearsight._core.devices import find_cupy
from nearsight._parallel.cluster import shard_map
from nearsight._parallel.tasks import Held
from nearsight.fisher._cpu import _shards, added, shard_sums
from nearsight.fisher._model import Model, Sums
from nearsight.fisher.cuda import Cuda


class Spread:
    """`device` is chosen by each worker."""

    name = "cluster"

    def __init__(self, device: str) -> None:
        self._device = device

    def summing(self, points: np.ndarray) -> Callable[[Model], Sums]:
        """Workers keep the points from one iteration to the next."""
        shards = [Held(points[rows]) for rows in _shards(len(points), len(points))]
        return lambda model: added(shard_map(_sums, ((own, model, self._device) for own in shards)))


def _sums(points: np.ndarray, model: Model, device: str) -> Sums:
    cupy = find_cupy(device)
    return Cuda(cupy).summing(points)(model) if cupy else shard_sums(points, model)
