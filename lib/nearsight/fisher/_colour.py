"""RGB colour moments: the mean and standard deviation of each channel in 4 × 4 cells."""

import numpy as np
from numba import njit

from nearsight._core.compiling import cpu_kernel

CELLS = 4


@cpu_kernel()
def colour_moments(picture: np.ndarray, centres: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return descriptors (n, 96), ordered by row, column, moment (mean or deviation) and channel.

    Each patch lies around its (x, y) in `centres`, and `cells` gives the side of its cells in
    pixels. A cell that crosses the border is reduced to the part inside the picture. A cell that is
    completely outside uses the nearest pixels.
    """
    height, width, _ = picture.shape
    # An integral image of the values and their squares gives any cell's sums in constant time.
    integral = np.empty((height + 1, width + 1, 6))
    integral[0], integral[:, 0] = 0, 0
    for y in range(height):
        for channel in range(3):
            total, squares = 0.0, 0.0
            for x in range(width):
                value = np.float64(picture[y, x, channel])
                total, squares = total + value, squares + value * value
                integral[y + 1, x + 1, channel] = integral[y, x + 1, channel] + total
                integral[y + 1, x + 1, 3 + channel] = integral[y, x + 1, 3 + channel] + squares

    moments, means = np.empty((len(centres), CELLS, CELLS, 6), np.float32), np.empty(6)
    for n in range(len(centres)):
        for row in range(CELLS):
            top, bottom = _clip_interval(centres[n, 1] + (row - 2) * cells[n], cells[n], height)
            for column in range(CELLS):
                left, right = _clip_interval(
                    centres[n, 0] + (column - 2) * cells[n], cells[n], width
                )
                inverse_area = 1 / ((bottom - top) * (right - left))
                for i in range(6):
                    bottom_sum = integral[bottom, right, i] - integral[bottom, left, i]
                    means[i] = inverse_area * (
                        bottom_sum - integral[top, right, i] + integral[top, left, i]
                    )
                for i in range(3):
                    moments[n, row, column, i] = means[i]
                    moments[n, row, column, 3 + i] = np.sqrt(max(means[3 + i] - means[i] ** 2, 0))
    return moments.reshape(len(centres), CELLS * CELLS * 6)


@njit(inline="always")
def _clip_interval(start: int, length: int, limit: int) -> tuple[np.uint64, np.uint64]:
    first = min(max(start, 0), limit - 1)
    return np.uint64(first), np.uint64(min(max(start + length, first + 1), limit))
