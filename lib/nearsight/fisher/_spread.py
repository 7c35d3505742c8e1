"""The back end for EM on a Dask cluster.

It uses the same shards as the CPU back end, and adds their sums in the same order.
"""

from collections.abc import Callable

import numpy as np

from nearsight._core.devices import find_cupy
from nearsight._parallel.cluster import shard_map
from nearsight._parallel.tasks import Held
from nearsight.fisher._cpu import _shards, shard_sums, total_sums
from nearsight.fisher._model import Model, Sums
from nearsight.fisher.cuda import Cuda


class Cluster:
    """Computes the sums on the workers. Each worker resolves `device` for its own machine."""

    name = "cluster"

    def __init__(self, device: str) -> None:
        self._device = device

    def sum_function(self, points: np.ndarray) -> Callable[[Model], Sums]:
        """The workers keep the points between iterations, so only the model is sent again."""
        shards = [Held(points[rows]) for rows in _shards(len(points), len(points))]
        return lambda model: total_sums(
            shard_map(_sums, ((shard, model, self._device) for shard in shards))
        )


def _sums(points: np.ndarray, model: Model, device: str) -> Sums:
    cupy = find_cupy(device)
    return Cuda(cupy).sum_function(points)(model) if cupy else shard_sums(points, model)
