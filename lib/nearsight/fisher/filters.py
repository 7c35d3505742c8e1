"""Filters on float32 pictures (rows, columns, channels). Borders repeat the nearest pixel."""

import numpy as np

from nearsight._core.compiling import cpu_kernel
from nearsight.fisher._lanes import WIDTH, load, store


@cpu_kernel()
def _convolve(rows: np.ndarray, channels: int, taps: np.ndarray) -> np.ndarray:
    """The filter is symmetric, and `taps` starts at its centre. A row has at least WIDTH values.

    The sums of WIDTH values stay in registers. A row's last block overlaps the one before.
    """
    (height, width), margin = rows.shape, (len(taps) - 1) * channels
    result, line = np.empty_like(rows), np.empty((1, width + 2 * margin), np.float32)
    for y in range(height):
        for start in range(0, width, WIDTH):
            x = min(start, width - WIDTH)
            total = load(rows, y, x) * taps[0]
            for t in range(1, len(taps)):
                upper, lower = load(rows, max(y - t, 0), x), load(rows, min(y + t, height - 1), x)
                total += (upper + lower) * taps[t]
            store(line, 0, margin + x, total)
        for i in range(margin):
            line[0, margin - 1 - i] = line[0, margin - 1 - i + channels]
            line[0, margin + width + i] = line[0, margin + width + i - channels]
        for start in range(0, width, WIDTH):
            x = min(start, width - WIDTH) + margin
            total = load(line, 0, x) * taps[0]
            for t in range(1, len(taps)):
                left, right = load(line, 0, x - t * channels), load(line, 0, x + t * channels)
                total += (left + right) * taps[t]
            store(result, y, x - margin, total)
    return result


def smooth(picture: np.ndarray, sigma: float) -> np.ndarray:
    """Apply a Gaussian blur, truncated at three standard deviations. Channels are optional."""
    taps = np.exp(-0.5 * (np.arange(int(3 * sigma + 0.5) + 1) / sigma) ** 2)
    taps = (taps / (2 * taps.sum() - taps[0])).astype(np.float32)
    width = picture.shape[1]
    if width < WIDTH:
        picture = picture.take(range(WIDTH), axis=1, mode="clip")
    rows = np.require(picture, np.float32, ["C", "W"]).reshape(len(picture), -1)
    smoothed = _convolve(rows, picture[0, 0].size, taps).reshape(picture.shape)
    return np.ascontiguousarray(smoothed[:, :width])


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
