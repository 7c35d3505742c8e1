"""Exact nearest neighbours by Hamming distance (Du et al., section 3.3, step 2)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from nearsight._core.checks import check_bits, check_count
from nearsight._core.errors import NearsightError
from nearsight._core.threads import spans, thread_count, thread_map
from nearsight._parallel.cluster import current_workers, shard_map
from nearsight._parallel.tasks import Held
from nearsight.hashing._scan import ID_BITS, scan
from nearsight.hashing._simd import LANES

QUERIES_PER_TASK = 128
MIN_BYTES_PER_THREAD = 4 << 20  # Scanning less than this is no slower than waking a thread.
# On a cluster, the index is split into shards of this size. An index that fits in one shard is
# searched locally, because that is faster than sending a request to a worker.
BYTES_PER_SHARD = 64 << 20
KEYS_PER_SHARD = 1 << 20  # This limits the size of a worker's reply.


class HammingIndex:
    """Exact nearest-neighbour search among binary codes, by Hamming distance.

    The Hamming distance is the number of bits in which two codes differ. Items get the ids 0, 1, 2,
    ... in the order in which they are added, and `len(index)` is their number. Search is exact, and
    ties go to the lower id. Several threads may search at once.

    Parameters
    ----------
    n_bits : int
        The length of a code. It must be a multiple of 8, from 8 to 65,536.

    Attributes
    ----------
    n_bits : int
        The length of a code.

    References
    ----------
    Du et al. 2017, *Captioning Videos Using Large-Scale Image Corpus*, JCST 32(3), section 3.3.

    Examples
    --------
    >>> import numpy as np
    >>> index = HammingIndex(n_bits=8)
    >>> index.add(np.array([[0b00000000], [0b00001111], [0b11111111]], np.uint8))
    >>> distances, ids = index.search(np.array([[0b00000111]], np.uint8), k=2)
    >>> distances.tolist(), ids.tolist()
    ([[1, 3]], [[1, 0]])
    """

    def __init__(self, n_bits: int) -> None:
        self.n_bits = check_bits(n_bits)
        # Use the widest unsigned integer that divides a code, so that codes need no padding.
        self._word_dtype = np.dtype(f"u{math.gcd(self.n_bits // 8, 8)}")
        self._tiles = self._allocate_tiles(0)
        self._size = 0

    def __len__(self) -> int:
        """Return the number of codes in the index."""
        return self._size

    def add(self, codes: ArrayLike) -> None:
        """Append codes. The index keeps its own copy.

        Parameters
        ----------
        codes : array-like of shape (n_items, n_bits / 8), uint8
            Packed codes, from a hasher's `transform` or from `numpy.packbits`.
        """
        words = self._as_words(codes, "codes")
        size = self._size + len(words)
        if size > len(self._tiles) * LANES:
            self.reserve(max(size, self._size * 5 // 4))
        for rows in spans(len(words), 16_384):
            tile, lane = np.divmod(np.arange(rows.start, rows.stop) + self._size, LANES)
            self._tiles[tile, :, lane] = words[rows]
        self._size = size

    def search(self, queries: ArrayLike, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Find the k nearest items of each query.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_bits / 8), uint8
            Packed codes.
        k : int
            The number of neighbours, at least 1. An index with fewer than k items returns one
            column for each item it has.

        Returns
        -------
        distances : ndarray of shape (n_queries, min(k, len(index))), int32
            The Hamming distances, nearest first.
        ids : ndarray of shape (n_queries, min(k, len(index))), int64
            The ids of those neighbours. Among equal distances, the lower id comes first.
        """
        words = np.require(self._as_words(queries, "queries"), requirements=["C", "A", "W"])
        size = self._size
        k = min(check_count(k, "k"), size)
        if k == 0 or len(words) == 0:
            return np.empty((len(words), k), np.int32), np.empty((len(words), k), np.int64)

        if size * self.n_bits // 8 > BYTES_PER_SHARD and current_workers():
            batches = spans(len(words), max(1, KEYS_PER_SHARD // k))
            keys = np.vstack([self._sharded_keys(size, words[rows], k) for rows in batches])
        else:
            keys = nearest_keys(self._tiles, size, words, k)
        return (keys >> ID_BITS).astype(np.int32), keys & ((1 << ID_BITS) - 1)

    def _sharded_keys(self, size: int, words: np.ndarray, k: int) -> np.ndarray:
        """Search on the cluster, and merge the results of the shards.

        Workers keep their shards, so after `add` only the last shard and any new ones are sent.
        """
        shards = spans(size, -(-8 * BYTES_PER_SHARD // (self.n_bits * LANES)) * LANES)

        def task(shard: slice) -> tuple[Held, int, np.ndarray, int]:
            tiles = self._tiles[shard.start // LANES : -(-shard.stop // LANES)]
            return Held(tiles, self, shard.start, shard.stop), shard.stop - shard.start, words, k

        keys = np.empty((len(words), 0), np.int64)
        for shard, shard_keys in zip(
            shards, shard_map(nearest_keys, map(task, shards)), strict=True
        ):
            keys = np.sort(np.hstack([keys, shard_keys + shard.start]))[:, :k]
        return keys

    def reserve(self, size: int) -> None:
        """Allocate memory for a known number of codes, so that `add` need not copy them to grow.

        Parameters
        ----------
        size : int
            The number of codes that the index will hold.
        """
        if size <= len(self._tiles) * LANES:
            return
        grown = self._allocate_tiles(-(-size // LANES))
        grown[: len(self._tiles)] = self._tiles
        self._tiles = grown

    def _allocate_tiles(self, count: int) -> np.ndarray:
        """Return zeroed tiles, aligned so that no vector load crosses a cache line."""
        n_bytes = count * LANES * self.n_bits // 8
        memory = np.zeros(n_bytes + 64, np.uint8)
        aligned = memory[-memory.ctypes.data % 64 :][:n_bytes]
        return aligned.view(self._word_dtype).reshape(
            count, self.n_bits // 8 // self._word_dtype.itemsize, LANES
        )

    def _as_words(self, codes: ArrayLike, name: str) -> np.ndarray:
        array = np.asarray(codes)
        if array.dtype != np.uint8 or array.shape[1:] != (self.n_bits // 8,):
            raise NearsightError(
                f"{name} must be uint8 of shape (n, {self.n_bits // 8}) for {self.n_bits} bits, "
                f"not {array.dtype} of shape {array.shape}. numpy.packbits packs single bits."
            )
        return np.ascontiguousarray(array).view(self._word_dtype)


def nearest_keys(tiles: np.ndarray, size: int, words: np.ndarray, k: int) -> np.ndarray:
    """Return the sorted keys (queries, up to k) of the nearest among the first `size` codes."""
    # Split the queries among the threads if there are enough queries. Otherwise split the codes.
    n_threads = min(thread_count(), max(1, size * words.nbytes // MIN_BYTES_PER_THREAD))
    if len(words) >= 8 * n_threads:
        batches = spans(len(words), min(QUERIES_PER_TASK, -(-len(words) // n_threads)))
        shards = [slice(0, size)]
    else:
        batches = [slice(0, len(words))]
        shards = spans(size, -(-size // (n_threads * LANES)) * LANES)

    def nearest(task: tuple[slice, slice]) -> np.ndarray:
        batch, shard = task
        n_nearest = min(k, shard.stop - shard.start)
        return np.sort(scan(tiles, shard.start, shard.stop, words[batch], n_nearest))

    parts = thread_map(nearest, [(batch, shard) for batch in batches for shard in shards])
    return np.vstack(parts) if len(shards) == 1 else np.sort(np.hstack(parts))[:, :k]
