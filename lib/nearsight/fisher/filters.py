"""Filters on (rows, columns, channels) float32 pictures, whose edge pixels go on for ever."""

import numpy as np
from numba import njit


@njit(nogil=True, cache=True, fastmath={"contract"})
def _blend_rows(rows: np.ndarray, centre: int, taps: np.ndarray, out: np.ndarray) -> None:
    """One row of a vertical convolution, for symmetric `taps` given from the middle outwards."""
    middle = rows[min(max(centre, 0), len(rows) - 1)]
    for i in range(len(out)):
        out[i] = taps[0] * middle[i]
    for t in range(1, len(taps)):
        upper = rows[min(max(centre - t, 0), len(rows) - 1)]
        lower = rows[min(max(centre + t, 0), len(rows) - 1)]
        for i in range(len(out)):
            out[i] += taps[t] * (upper[i] + lower[i])


@njit(nogil=True, cache=True, fastmath={"contract"})
def _convolve(rows: np.ndarray, channels: int, taps: np.ndarray) -> np.ndarray:
    width, margin = rows.shape[1], (len(taps) - 1) * channels
    result, line = np.empty_like(rows), np.empty(width + 2 * margin, np.float32)
    inner = line[margin : margin + width]
    for y in range(len(rows)):
        _blend_rows(rows, y, taps, inner)
        for i in range(margin):
            line[i] = inner[i % channels]
            line[margin + width + i] = inner[width - channels + i % channels]
        out = result[y]
        for i in range(width):
            out[i] = taps[0] * inner[i]
        for t in range(1, len(taps)):
            left, right = line[margin - t * channels :], line[margin + t * channels :]
            for i in range(width):
                out[i] += taps[t] * (left[i] + right[i])
    return result


def smooth(picture: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur, to three deviations. The picture may have channels or not."""
    taps = np.exp(-0.5 * (np.arange(int(3 * sigma + 0.5) + 1) / sigma) ** 2)
    taps = (taps / (2 * taps.sum() - taps[0])).astype(np.float32)
    rows = np.ascontiguousarray(picture).reshape(len(picture), -1)
    return _convolve(rows, picture[0, 0].size, taps).reshape(picture.shape)


@njit(nogil=True, cache=True)
def derivatives(grey: np.ndarray, y: int, dx: np.ndarray, dy: np.ndarray) -> None:
    """Those of one row, by central differences; one-sided at the edges."""
    up, down, last = max(y - 1, 0), min(y + 1, len(grey) - 1), len(dx) - 1
    upper, row, lower, per_row = grey[up], grey[y], grey[down], np.float32(1 / max(down - up, 1))
    for x in range(len(dy)):
        dy[x] = per_row * (lower[x] - upper[x])
    for x in range(last - 1):
        dx[x + 1] = np.float32(0.5) * (row[x + 2] - row[x])
    dx[0], dx[last] = row[min(1, last)] - row[0], row[last] - row[max(last - 1, 0)]
