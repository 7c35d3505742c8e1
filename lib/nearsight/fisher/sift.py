"""Upright SIFT (Lowe 1999) at any points, as VLFeat's dense SIFT computes it with a flat window.

Each pixel's gradient is shared between the two nearest of 8 directions. A cell is those 8 planes
under a triangular window, and a descriptor is 4 × 4 cells, in the order row, column, direction.
The windows are evaluated only at the cells' centres, and the planes are held only for the rows that
the windows are passing over.
"""

import numpy as np
from numba import njit

from nearsight.fisher.filters import derivatives

CELLS, DIRECTIONS = 4, 8
CLIP = 0.2
FLAT = 1e-5  # a smaller mean gradient, in a picture from 0 to 1, is rounding error

_f = np.float32


def sift(grey: np.ndarray, centres: np.ndarray, cell: int) -> np.ndarray:
    """(n, 128) for patches of 4 `cell` pixels, around (x, y) `centres`. Flat patches give zeros."""
    offsets = (np.arange(CELLS) - 1.5) * cell
    pixels = np.arange(1 - cell, cell)
    window = np.exp(-0.5 * ((offsets[:, None] + pixels) / (2 * cell)) ** 2).mean(axis=1)
    xs, ys = (
        (centres[:, axis, None] + offsets.astype(int)).clip(0, grey.shape[1 - axis] - 1)
        for axis in (0, 1)
    )
    triangle = ((cell - np.abs(pixels)) / cell**2).astype(_f)
    descriptors = np.empty((len(centres), CELLS * CELLS * DIRECTIONS), _f)
    _pool(grey, xs, ys.ravel(), np.argsort(ys.ravel(), kind="stable"), triangle, descriptors)
    _normalise(descriptors, np.outer(window, window).repeat(DIRECTIONS).astype(_f))
    return descriptors


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _directions(dx: np.ndarray, dy: np.ndarray, planes: np.ndarray) -> None:
    """Fill a row of the planes, (columns × 8). The derivatives are overwritten."""
    for x in range(len(dx)):
        across, down = abs(dx[x]), abs(dy[x])
        t = min(across, down) / max(across, down, _f(1e-30))
        s = t * t  # a polynomial for the arc tangent, in eighths of a turn
        turn = _f(-0.420552) + s * (_f(0.229362) + s * (_f(-0.108395) + s * _f(0.026528)))
        turn = t * (_f(1.273069) + s * turn)
        turn = _f(2) - turn if down > across else turn
        turn = _f(4) - turn if dx[x] < 0 else turn
        dx[x] = np.sqrt(across * across + down * down)
        dy[x] = _f(8) - turn if dy[x] < 0 else turn
    planes[:] = 0
    for x in range(len(dx)):
        whole = np.uint32(dy[x])
        upper = dx[x] * (dy[x] - _f(whole))
        planes[np.uint64(DIRECTIONS * x + (whole & 7))] = dx[x] - upper
        planes[np.uint64(DIRECTIONS * x + (whole + 1 & 7))] = upper


@njit(nogil=True, cache=True, fastmath=True)
def _pool(
    grey: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    order: np.ndarray,
    triangle: np.ndarray,
    descriptors: np.ndarray,
) -> None:
    """`ys` has the row of each descriptor's four rows of cells, and `order` sorts it."""
    (height, width), reach = grey.shape, len(triangle) // 2
    dx, dy = np.empty(width, _f), np.empty(width, _f)
    ring = np.empty((len(triangle), width * DIRECTIONS), _f)  # row y of the planes is at y % len
    line = np.empty((width + 2 * reach) * DIRECTIONS, _f)
    inner = line[reach * DIRECTIONS : (reach + width) * DIRECTIONS]
    cells = descriptors.reshape(-1, CELLS * DIRECTIONS)
    made, blended = 0, -1
    for place in order:
        y = ys[place]
        if y != blended:
            for row in range(max(made, y - reach), min(y + reach + 1, height)):
                derivatives(grey, row, dx, dy)
                _directions(dx, dy, ring[row % len(ring)])
            made, blended = y + reach + 1, y
            inner[:] = 0
            for t in range(len(triangle)):
                planes = ring[min(max(y + t - reach, 0), height - 1) % len(ring)]
                for i in range(len(inner)):
                    inner[i] += triangle[t] * planes[i]
            for i in range(reach * DIRECTIONS):
                line[i] = inner[i % DIRECTIONS]
                line[len(line) - 1 - i] = inner[len(inner) - 1 - i % DIRECTIONS]
        for column in range(CELLS):
            first = np.uint64(xs[place // CELLS, column] * DIRECTIONS)
            for direction in range(DIRECTIONS):
                total = _f(0)
                for t in range(len(triangle)):
                    total += triangle[t] * line[first + np.uint64(t * DIRECTIONS + direction)]
                cells[place, column * DIRECTIONS + direction] = total


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _normalise(descriptors: np.ndarray, window: np.ndarray) -> None:
    """To unit length, clipped so that no one edge rules, and to unit length again."""
    for n in range(len(descriptors)):
        row, before, after = descriptors[n], _f(0), _f(0)
        for i in range(len(row)):
            row[i] *= window[i]
            before += row[i] * row[i]
        limit = _f(CLIP) * np.sqrt(before)
        for i in range(len(row)):
            row[i] = min(row[i], limit)
            after += row[i] * row[i]
        scale = _f(1) / np.sqrt(after) if before > FLAT**2 else _f(0)
        for i in range(len(row)):
            row[i] *= scale
