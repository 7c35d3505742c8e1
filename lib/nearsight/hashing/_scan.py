"""Exact top-k by Hamming distance over tiles of codes.

Each query keeps a shortlist of up to about 2k keys, distance << 40 | id. When it fills, a count of
its distances cuts it back to k and lowers the bound that later codes must beat. Ids only rise, so a
strict bound gives ties to the lower id.
"""

import numba
import numpy as np

from nearsight._core.bits import lowest_set_bit
from nearsight.hashing._simd import LANES, near_lanes

ID_BITS = 40
BLOCK_BYTES = 16_384  # the codes that stay in the first-level cache while every query passes


@numba.njit(nogil=True, cache=True)
def _cut(shortlist: np.ndarray, size: int, k: int, counts: np.ndarray) -> int:
    """Move the k best of `shortlist[:size]` to its front, in order of id; return their radius."""
    nearest = len(counts)
    for key in shortlist[:size]:
        counts[key >> ID_BITS] += 1
        nearest = min(nearest, key >> ID_BITS)
    radius, ties = nearest, k
    while counts[radius] < ties:
        ties -= counts[radius]
        radius += 1
    kept = 0
    for key in shortlist[:size]:
        distance = key >> ID_BITS
        counts[distance] = 0
        shortlist[kept] = key
        kept += (distance < radius) | ((distance == radius) & (ties > 0))
        ties -= distance == radius
    return radius


@numba.njit(nogil=True, cache=True)
def scan(tiles: np.ndarray, start: int, stop: int, queries: np.ndarray, k: int) -> np.ndarray:
    """Unsorted keys (queries, k) of the nearest among codes `start` (a tile's first) to `stop`."""
    n_queries, n_words = queries.shape
    code_bytes = n_words * tiles.itemsize
    shortlists = np.empty((n_queries, 2 * k + LANES), np.int64)
    sizes = np.zeros(n_queries, np.int64)
    bounds = np.full(n_queries, 8 * code_bytes + 1)
    counts = np.zeros(8 * code_bytes + 1, np.int64)
    distances = np.empty(LANES, np.int32)

    end = (stop + LANES - 1) // LANES
    step = max(1, BLOCK_BYTES // (LANES * code_bytes))
    for block in range(start // LANES, end, step):
        for query in range(n_queries):
            size, bound = sizes[query], bounds[query]
            for tile in range(block, min(block + step, end)):
                mask = near_lanes(tiles, tile, queries, query, bound, distances)
                while mask:
                    lane = lowest_set_bit(mask)
                    mask &= mask - 1
                    item = tile * LANES + lane
                    shortlists[query, size] = np.int64(distances[lane]) << ID_BITS | item
                    size += item < stop
                if size >= 2 * k:
                    size, bound = k, _cut(shortlists[query], size, k, counts)
            sizes[query], bounds[query] = size, bound

    for query in range(n_queries):
        _cut(shortlists[query], sizes[query], k, counts)
    return shortlists[:, :k]
