"""Filters on float32 pictures (rows, columns, channels). Borders repeat the nearest pixel."""

import numpy as np

from nearsight._core.compiling import cpu_kernel


@cpu_kernel(fastmath={"contract"})
def _convolve_vertically(rows: np.ndarray, centre: int, taps: np.ndarray, out: np.ndarray) -> None:
    """Compute one output row. The filter is symmetric, and `taps` starts at its centre."""
    middle = rows[min(max(centre, 0), len(rows) - 1)]
    for i in range(len(out)):
        out[i] = taps[0] * middle[i]
    for t in range(1, len(taps)):
        upper = rows[min(max(centre - t, 0), len(rows) - 1)]
        lower = rows[min(max(centre + t, 0), len(rows) - 1)]
        for i in range(len(out)):
            out[i] += taps[t] * (upper[i] + lower[i])


@cpu_kernel(fastmath={"contract"})
def _convolve(rows: np.ndarray, channels: int, taps: np.ndarray) -> np.ndarray:
    width, margin = rows.shape[1], (len(taps) - 1) * channels
    result, line = np.empty_like(rows), np.empty(width + 2 * margin, np.float32)
    inner = line[margin : margin + width]
    for y in range(len(rows)):
        _convolve_vertically(rows, y, taps, inner)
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
    """Apply a Gaussian blur, truncated at three standard deviations. Channels are optional."""
    taps = np.exp(-0.5 * (np.arange(int(3 * sigma + 0.5) + 1) / sigma) ** 2)
    taps = (taps / (2 * taps.sum() - taps[0])).astype(np.float32)
    rows = np.ascontiguousarray(picture).reshape(len(picture), -1)
    return _convolve(rows, picture[0, 0].size, taps).reshape(picture.shape)


@cpu_kernel()
def derivatives(grey: np.ndarray, y: int, dx: np.ndarray, dy: np.ndarray) -> None:
    """Fill `dx` and `dy` for row y by central differences, or one-sided ones at the borders."""
    up, down, last = max(y - 1, 0), min(y + 1, len(grey) - 1), len(dx) - 1
    upper, row, lower, inverse_spacing = (
        grey[up],
        grey[y],
        grey[down],
        np.float32(1 / max(down - up, 1)),
    )
    for x in range(len(dy)):
        dy[x] = inverse_spacing * (lower[x] - upper[x])
    for x in range(last - 1):
        dx[x + 1] = np.float32(0.5) * (row[x + 2] - row[x])
    dx[0], dx[last] = row[min(1, last)] - row[0], row[last] - row[max(last - 1, 0)]
