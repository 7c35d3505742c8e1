"""RGB colour moments: the mean and the deviation of each channel in 4 × 4 cells."""

import numpy as np
from numba import njit

CELLS = 4


@njit(nogil=True, cache=True)
def colour_moments(picture: np.ndarray, centres: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(n, 96), in the order row, column, mean or deviation, channel.

    Patches lie around (x, y) `centres`, with cells of `cells` pixels. A cell that leaves the
    picture shrinks to the part inside, or else to the nearest pixels.
    """
    height, width, _ = picture.shape
    sums = np.zeros((height + 1, width + 1, 6))  # of values and squares, above and to the left
    for y in range(height):
        along = np.zeros(6)
        for x in range(width):
            for channel in range(3):
                value = np.float64(picture[y, x, channel])
                along[channel] += value
                along[3 + channel] += value * value
            for i in range(6):
                sums[y + 1, x + 1, i] = sums[y, x + 1, i] + along[i]

    moments, means = np.empty((len(centres), CELLS, CELLS, 6), np.float32), np.empty(6)
    for n in range(len(centres)):
        for row in range(CELLS):
            top, bottom = _inside(centres[n, 1] + (row - 2) * cells[n], cells[n], height)
            for column in range(CELLS):
                left, right = _inside(centres[n, 0] + (column - 2) * cells[n], cells[n], width)
                share = 1 / ((bottom - top) * (right - left))
                for i in range(6):
                    inner = sums[bottom, right, i] - sums[bottom, left, i]
                    means[i] = share * (inner - sums[top, right, i] + sums[top, left, i])
                for i in range(3):
                    moments[n, row, column, i] = means[i]
                    moments[n, row, column, 3 + i] = np.sqrt(max(means[3 + i] - means[i] ** 2, 0))
    return moments.reshape(len(centres), CELLS * CELLS * 6)


@njit(inline="always")
def _inside(start: int, length: int, limit: int) -> tuple[np.uint64, np.uint64]:
    first = min(max(start, 0), limit - 1)
    return np.uint64(first), np.uint64(min(max(start + length, first + 1), limit))
