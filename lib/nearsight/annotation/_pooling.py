"""From nine Fisher vectors a picture to four kernels (equation 2), a shard of photos at a time."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from nearsight._core.errors import NearsightError
from nearsight._core.progress import progress
from nearsight._core.threads import spans
from nearsight._parallel.cluster import shard_map
from nearsight._parallel.tasks import Held
from nearsight._storage.checkpoints import Checkpoints
from nearsight.fisher.manhattan import distances_by_set
from nearsight.fisher.poolings import POOLINGS

KINDS = ("sift", "colour")
KERNEL_NAMES = [f"{kind} {pooling}" for kind in ("SIFT", "colour") for pooling in POOLINGS]
POOLING_OF_REGION = [n for n, regions in enumerate(POOLINGS.values()) for _ in regions]
PHOTOS_PER_SHARD = 192
MAX_PAIRS_TOGETHER = 1 << 20  # More pairs fill a GPU with one region, and nine would waste memory.

Shard = list[np.ndarray]  # for each kind, bytes of shape (9, photos, 2 K D)


def pooled_distances(
    X: ArrayLike, Y: ArrayLike | None = None, *, device: str = "auto"
) -> np.ndarray:
    """Pool the Manhattan distances of nine Fisher vectors into the paper's four kernels.

    The kernels are those of the whole picture, of its Harris-Laplace points, of its three stripes
    and of its four quarters. The distances of the stripes are summed, and so are the quarters'.

    Parameters
    ----------
    X : array-like of shape (n, 9, n_dimensions)
        Vectors from `FisherEncoder.transform`.
    Y : array-like of shape (m, 9, n_dimensions), default=None
        The vectors to compare them with. None is X itself.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to compute, as for `manhattan_distances`.

    Returns
    -------
    ndarray of shape (4, n, m), float32

    Examples
    --------
    >>> import numpy as np
    >>> pooled_distances(np.zeros((1, 9, 5)), np.ones((1, 9, 5))).ravel().tolist()
    [5.0, 5.0, 15.0, 20.0]
    """
    x = np.asarray(X)
    y = x if Y is None else np.asarray(Y)
    if x.ndim != 3 or x.shape[1] != len(POOLING_OF_REGION) or x.shape[1:] != y.shape[1:]:
        raise NearsightError(
            f"X and Y must have the shapes (n, 9, d) and (m, 9, d), not {x.shape} and {y.shape}."
        )
    sums = np.zeros((len(POOLINGS), len(x), len(y)))
    n_together = len(POOLING_OF_REGION) if len(x) * len(y) <= MAX_PAIRS_TOGETHER else 1
    for regions in spans(len(POOLING_OF_REGION), n_together):
        sets = x[:, regions].swapaxes(0, 1), y[:, regions].swapaxes(0, 1)
        blocks = distances_by_set(*sets, device)
        for pooling, block in zip(POOLING_OF_REGION[regions], blocks, strict=True):
            sums[pooling] += block
    return sums.astype(np.float32)


def shard_spans(n_photos: int) -> list[slice]:
    return spans(n_photos, PHOTOS_PER_SHARD)


def shard_names(number: int) -> list[str]:
    return [f"{kind}-{number}" for kind in KINDS]


class TrainingVectors:
    """The Fisher vectors of the training photos. `load` gives an array by its name."""

    def __init__(self, load: Callable[[str], np.ndarray], n_photos: int, device: str) -> None:
        self._load, self.spans, self._device = load, shard_spans(n_photos), device

    def photo(self, row: int) -> list[np.ndarray]:
        """For each kind, the bytes (9, 2 K D) of one training photo."""
        number, position = divmod(row, PHOTOS_PER_SHARD)
        return [self._load(name)[:, position].copy() for name in shard_names(number)]

    def distances(self, shard: Shard) -> np.ndarray:
        """(8, photos, n_train): from the photos of a shard to the training photos."""
        return self._against(Held(shard), map(self._held, range(len(self.spans))))

    def training_distances(self, checkpoints: Checkpoints) -> list[np.ndarray]:
        """Eight matrices (n_train, n_train). Each pair of shards is compared once."""
        n_photos = self.spans[-1].stop
        kernels = [f"distances-kernel-{k}" for k in range(len(KERNEL_NAMES))]
        if not all(name in checkpoints for name in kernels):
            blocks = [f"distances-shard-{number}" for number in range(len(self.spans))]
            with progress(sum(n_photos - s.start for s in self.spans), "Distances", "rows") as bar:
                for number, span in enumerate(self.spans):
                    checkpoints.array(blocks[number], partial(self._against_later, number))
                    bar.update(n_photos - span.start)
            for kernel, name in enumerate(kernels):
                checkpoints.array(
                    name, partial(self._matrix, map(checkpoints.load, blocks), kernel)
                )
            for name in blocks:
                checkpoints.discard(name)
        return list(map(checkpoints.load, kernels))

    def _matrix(self, blocks: Iterable[np.ndarray], kernel: int) -> np.ndarray:
        distances = np.empty((self.spans[-1].stop,) * 2, np.float32)
        for span, block in zip(self.spans, blocks, strict=True):
            distances[span, span.start :] = block[kernel]
            distances[span.start :, span] = block[kernel].T
        return distances

    def _against_later(self, number: int) -> np.ndarray:
        shard, later = self._held(number), map(self._held, range(number + 1, len(self.spans)))
        return self._against(shard, chain([shard], later))

    def _against(self, shard: Held, others: Iterable[Held]) -> np.ndarray:
        blocks = shard_map(_block_distances, ((shard, other, self._device) for other in others))
        return np.concatenate(list(blocks), axis=2)

    def _held(self, number: int) -> Held:
        return Held(list(map(self._load, shard_names(number))), self, number)


def _block_distances(first: Shard, second: Shard, device: str) -> np.ndarray:
    return np.concatenate(
        [
            pooled_distances(x.swapaxes(0, 1), y.swapaxes(0, 1), device=device)
            for x, y in zip(first, second, strict=True)
        ]
    )
