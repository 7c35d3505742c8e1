"""Exact top-k by Hamming distance over tiles of codes.

Each query keeps a shortlist of up to about 2k keys, distance << 40 | id. When the shortlist is
full, a histogram of its distances selects the best k. Their largest distance becomes the bound that
later codes must be below. Codes are visited in order of id, so a strict bound gives ties to the
lower id.
"""

import numpy as np

from nearsight._core.bits import lowest_set_bit
from nearsight._core.compiling import cpu_kernel
from nearsight.hashing._simd import LANES, lanes_within_bound

ID_BITS = 40
BLOCK_BYTES = 16_384  # A block of codes stays in the L1 cache while all the queries scan it.


@cpu_kernel()
def _keep_top_k(shortlist: np.ndarray, size: int, k: int, histogram: np.ndarray) -> int:
    """Move the k best keys of `shortlist[:size]` to its front, in order of id.

    Return the largest distance among them. `histogram` is scratch space: it must hold zeros, and it
    holds zeros again afterwards.
    """
    min_distance = len(histogram)
    for key in shortlist[:size]:
        histogram[key >> ID_BITS] += 1
        min_distance = min(min_distance, key >> ID_BITS)
    radius, free_slots = min_distance, k
    while histogram[radius] < free_slots:
        free_slots -= histogram[radius]
        radius += 1
    n_kept = 0
    for key in shortlist[:size]:
        distance = key >> ID_BITS
        histogram[distance] = 0
        shortlist[n_kept] = key
        n_kept += (distance < radius) | ((distance == radius) & (free_slots > 0))
        free_slots -= distance == radius
    return radius


@cpu_kernel()
def scan(tiles: np.ndarray, start: int, stop: int, queries: np.ndarray, k: int) -> np.ndarray:
    """Return the unsorted keys (queries, k) of the nearest codes with ids from `start` to `stop`.

    `start` must be the first id of a tile.
    """
    n_queries, n_words = queries.shape
    code_bytes = n_words * tiles.itemsize
    shortlists = np.empty((n_queries, 2 * k + LANES), np.int64)
    sizes = np.zeros(n_queries, np.int64)
    bounds = np.full(n_queries, 8 * code_bytes + 1)
    histogram = np.zeros(8 * code_bytes + 1, np.int64)
    distances = np.empty(LANES, np.int32)

    end_tile = (stop + LANES - 1) // LANES
    tiles_per_block = max(1, BLOCK_BYTES // (LANES * code_bytes))
    for block in range(start // LANES, end_tile, tiles_per_block):
        for query in range(n_queries):
            size, bound = sizes[query], bounds[query]
            for tile in range(block, min(block + tiles_per_block, end_tile)):
                mask = lanes_within_bound(tiles, tile, queries, query, bound, distances)
                while mask:
                    lane = lowest_set_bit(mask)
                    mask &= mask - 1
                    item = tile * LANES + lane
                    shortlists[query, size] = np.int64(distances[lane]) << ID_BITS | item
                    size += item < stop
                if size >= 2 * k:
                    size, bound = k, _keep_top_k(shortlists[query], size, k, histogram)
            sizes[query], bounds[query] = size, bound

    for query in range(n_queries):
        _keep_top_k(shortlists[query], sizes[query], k, histogram)
    return shortlists[:, :k]
