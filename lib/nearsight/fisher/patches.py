"""The positions of patches: a dense grid at each scale, and Harris-Laplace points.

A Harris-Laplace point (Mikolajczyk and Schmid 2004) is a corner at some scale σ, where the
Laplacian σ²|∇²L| is stronger than at half an octave above and below. As in SIFT, its cells are 3σ
wide.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from nearsight._core.compiling import cpu_kernel
from nearsight.fisher.filters import derivatives, smooth

CELL_SIZES = (4, 6, 8, 12, 16)  # Even numbers of pixels, about half an octave apart.
HARRIS_K = 0.04
MIN_HARRIS_RESPONSE = 1e-8  # For pixel values from 0 to 1.
DERIVATIVE_SCALE = 0.7

Picture = Any  # A Pillow image or an array.


def grid(shape: tuple[int, ...], cell: int, step: int) -> np.ndarray:
    """Return the (x, y) centres of VLFeat's grid. A side too short for a patch gets its middle."""
    xs, ys = (
        np.arange(3 * cell // 2, side - 3 * cell // 2, step) if side > 3 * cell else [side // 2]
        for side in shape[::-1]
    )
    return np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)


def corners(grey: np.ndarray, cell: int) -> np.ndarray:
    """Return the (x, y) of the Harris-Laplace points at the scale of this cell size."""
    sigma = cell / 3
    sigmas = sigma / 2**0.5, sigma, sigma * 2**0.5
    xx, yy, xy = (
        smooth(product, sigma)
        for product in _gradient_products(smooth(grey, DERIVATIVE_SCALE * sigma))
    )
    is_peak = _harris_peaks(xx, yy, xy, MIN_HARRIS_RESPONSE / (DERIVATIVE_SCALE * sigma) ** 4)
    points = np.stack(np.divmod(np.flatnonzero(is_peak), grey.shape[1])[::-1], axis=1)
    finer, current, coarser = (
        np.abs(_laplacians(grey, points, _laplacian_filter(scale))) for scale in sigmas
    )
    return points[(current > finer) & (current > coarser)]


@lru_cache(64)
def _laplacian_filter(sigma: float) -> np.ndarray:
    """Return the filter σ²∇²G, shifted by a multiple of G so that a flat picture gives 0."""
    steps = (np.arange(-int(4 * sigma), int(4 * sigma) + 1) / sigma) ** 2
    squares = steps[:, None] + steps
    gaussian = np.exp(-squares / 2) / np.exp(-squares / 2).sum()
    return (gaussian * (squares - (gaussian * squares).sum())).astype(np.float32)


@cpu_kernel()
def _gradient_products(grey: np.ndarray) -> np.ndarray:
    products = np.empty((3, *grey.shape), np.float32)
    for y in range(len(grey)):
        xx, yy, xy = products[0, y], products[1, y], products[2, y]
        derivatives(grey, y, xx, yy)
        for x in range(len(xy)):
            xx[x], yy[x], xy[x] = xx[x] * xx[x], yy[x] * yy[x], xx[x] * yy[x]
    return products


@cpu_kernel()
def _harris_peaks(xx: np.ndarray, yy: np.ndarray, xy: np.ndarray, threshold: float) -> np.ndarray:
    """Mark the pixels whose Harris response exceeds `threshold` and their 8 neighbours.

    Among equal neighbours, the first in row order is the peak.
    """
    response = xx * yy - xy * xy - np.float32(HARRIS_K) * (xx + yy) * (xx + yy)
    is_peak = np.zeros(response.shape, np.bool_)
    for y in range(1, len(response) - 1):
        upper, row, lower = response[y - 1], response[y], response[y + 1]
        for x in range(len(row) - 2):
            before = max(upper[x], upper[x + 1], upper[x + 2], row[x], np.float32(threshold))
            after = max(row[x + 2], lower[x], lower[x + 1], lower[x + 2])
            is_peak[y, x + 1] = (row[x + 1] > before) & (row[x + 1] >= after)
    return is_peak


@cpu_kernel(fastmath=True)
def _laplacians(grey: np.ndarray, points: np.ndarray, window: np.ndarray) -> np.ndarray:
    (height, width), radius = grey.shape, len(window) // 2
    responses = np.empty(len(points), np.float32)
    for n in range(len(points)):
        total, left = np.float32(0), points[n, 0] - radius
        for i in range(len(window)):
            y = min(max(points[n, 1] + i - radius, 0), height - 1)
            if 0 <= left <= width - len(window):  # This loop is vectorised.
                for j in range(len(window)):
                    total += window[i, j] * grey[y, np.uint64(left + j)]
            else:
                for j in range(len(window)):
                    total += window[i, j] * grey[y, min(max(left + j, 0), width - 1)]
        responses[n] = total
    return responses


def suited_patches(pixels: float) -> dict[str, Any]:
    """Return the `step` and `cells` for pictures with this many pixels.

    Small pictures get smaller patches, because their detail is at finer scales.
    """
    side = pixels**0.5
    return {
        "step": min(max(round(side / 50), 3), 8),
        "cells": CELL_SIZES if side > 300 else (2, 4, 6, 8),
    }
