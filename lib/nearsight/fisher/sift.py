"""Upright SIFT (Lowe 1999) at any points, as VLFeat's dense SIFT computes it with a flat window.

Each pixel's gradient is shared between the two nearest of 8 directions, which gives 8 orientation
planes. A cell sums those planes under a triangular window. A descriptor is 4 × 4 cells, ordered by
row, column and direction. To save time and memory, the windows are evaluated only at the centres of
cells, and the planes are kept only for the rows under the current window.
"""

import numpy as np

from nearsight._core.compiling import cpu_kernel
from nearsight.fisher._lanes import WIDTH, load, store, zeros
from nearsight.fisher.filters import derivatives

CELLS, DIRECTIONS = 4, 8
CLIP = 0.2
MIN_GRADIENT = 1e-5  # For pixel values from 0 to 1, a smaller mean gradient is rounding error.

_f32 = np.float32


def sift(grey: np.ndarray, centres: np.ndarray, cell: int) -> np.ndarray:
    """Return descriptors (n, 128) of the patches around the (x, y) in `centres`.

    A patch has a side of 4 × `cell` pixels. A flat patch gives zeros.
    """
    offsets = (np.arange(CELLS) - 1.5) * cell
    pixels = np.arange(1 - cell, cell)
    window = np.exp(-0.5 * ((offsets[:, None] + pixels) / (2 * cell)) ** 2).mean(axis=1)
    xs, ys = (
        (centres[:, axis, None] + offsets.astype(int)).clip(0, grey.shape[1 - axis] - 1)
        for axis in (0, 1)
    )
    triangle = ((cell - np.abs(pixels)) / cell**2).astype(_f32)
    descriptors = np.empty((len(centres), CELLS * CELLS * DIRECTIONS), _f32)
    order = np.argsort(ys.ravel().astype(np.min_scalar_type(len(grey))), kind="stable")  # by radix
    _pool(grey, xs, ys.ravel(), order, triangle, descriptors)
    _normalise(descriptors, np.outer(window, window).repeat(DIRECTIONS).astype(_f32))
    return descriptors


@cpu_kernel(fastmath=True, error_model="numpy")
def _orientation_planes(dx: np.ndarray, dy: np.ndarray, planes: np.ndarray) -> None:
    """Fill one row of the planes, (columns × 8). `dx` and `dy` are overwritten."""
    for x in range(len(dx)):
        abs_dx, abs_dy = abs(dx[x]), abs(dy[x])
        t = min(abs_dx, abs_dy) / max(abs_dx, abs_dy, _f32(1e-30))
        # A polynomial approximates the arc tangent. The angle is in units of 45 degrees.
        s = t * t
        angle = _f32(-0.420552) + s * (_f32(0.229362) + s * (_f32(-0.108395) + s * _f32(0.026528)))
        angle = t * (_f32(1.273069) + s * angle)
        angle = _f32(2) - angle if abs_dy > abs_dx else angle
        angle = _f32(4) - angle if dx[x] < 0 else angle
        dx[x] = np.sqrt(abs_dx * abs_dx + abs_dy * abs_dy)
        dy[x] = _f32(8) - angle if dy[x] < 0 else angle
    planes[:] = 0
    for x in range(len(dx)):
        lower_bin = np.uint32(dy[x])
        upper_weight = dx[x] * (dy[x] - _f32(lower_bin))
        planes[np.uint64(DIRECTIONS * x + (lower_bin & 7))] = dx[x] - upper_weight
        planes[np.uint64(DIRECTIONS * x + (lower_bin + 1 & 7))] = upper_weight


@cpu_kernel(fastmath=True)
def _pool(
    grey: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    order: np.ndarray,
    triangle: np.ndarray,
    descriptors: np.ndarray,
) -> None:
    """Sum the orientation planes into the cells of every descriptor.

    `ys` holds the picture row of each descriptor's four rows of cells. `order` sorts `ys`, so that
    the picture is traversed once from top to bottom.
    """
    (height, width), radius = grey.shape, len(triangle) // 2
    dx, dy = np.empty(width, _f32), np.empty(width, _f32)
    margin, end = radius * DIRECTIONS, (radius + width) * DIRECTIONS
    n_blocks = (end + margin + DIRECTIONS) // WIDTH + 1
    # A ring buffer: row y of the planes is stored at y % len(ring), with its borders repeated.
    ring, ring_rows = (
        np.zeros((len(triangle), n_blocks * WIDTH), _f32),
        np.empty(len(triangle), np.int64),
    )
    # The planes under the vertical window. A block is summed only once a cell needs it.
    line, row_of_block = np.empty((1, n_blocks * WIDTH), _f32), np.full(n_blocks, -1)
    window, parts = (
        np.zeros((1, (len(triangle) + 1) * DIRECTIONS), _f32),
        np.empty((1, WIDTH), _f32),
    )
    window[0, :-DIRECTIONS] = triangle.repeat(DIRECTIONS)
    cells = descriptors.reshape(-1, CELLS * DIRECTIONS)
    next_row, current_row = 0, -1
    for cell_row in order:
        y = ys[cell_row]
        if y != current_row:
            for row in range(max(next_row, y - radius), min(y + radius + 1, height)):
                planes = ring[row % len(ring)]
                derivatives(grey, row, dx, dy)
                _orientation_planes(dx, dy, planes[margin:end])
                for i in range(margin):
                    planes[i] = planes[margin + i % DIRECTIONS]
                    planes[end + i] = planes[end - DIRECTIONS + i % DIRECTIONS]
            next_row, current_row = y + radius + 1, y
            for t in range(len(triangle)):
                ring_rows[t] = min(max(y + t - radius, 0), height - 1) % len(ring)
        for column in range(CELLS):
            first = xs[cell_row // CELLS, column] * DIRECTIONS
            for block in range(first // WIDTH, (first + window.size - 1) // WIDTH + 1):
                if row_of_block[block] != y:
                    row_of_block[block], total = y, zeros()
                    for t in range(len(triangle)):
                        total += load(ring, ring_rows[t], block * WIDTH) * triangle[t]
                    store(line, 0, block * WIDTH, total)
            total = zeros()
            for offset in range(0, window.size, WIDTH):
                total += load(line, 0, first + offset) * load(window, 0, offset)
            store(parts, 0, 0, total)  # It holds four pixels' directions.
            cell = cells[cell_row, column * DIRECTIONS :]
            for i in range(DIRECTIONS):
                cell[i] = parts[0, i] + parts[0, 8 + i] + parts[0, 16 + i] + parts[0, 24 + i]


@cpu_kernel(fastmath=True, error_model="numpy")
def _normalise(descriptors: np.ndarray, window: np.ndarray) -> None:
    """Normalise to unit length, clip so that no single edge dominates, and normalise again."""
    for n in range(len(descriptors)):
        row, squared_norm, clipped_squared_norm = descriptors[n], _f32(0), _f32(0)
        for i in range(len(row)):
            row[i] *= window[i]
            squared_norm += row[i] * row[i]
        limit = _f32(CLIP) * np.sqrt(squared_norm)
        for i in range(len(row)):
            row[i] = min(row[i], limit)
            clipped_squared_norm += row[i] * row[i]
        scale = (
            _f32(1) / np.sqrt(clipped_squared_norm) if squared_norm > MIN_GRADIENT**2 else _f32(0)
        )
        for i in range(len(row)):
            row[i] *= scale
