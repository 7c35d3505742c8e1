"""Posteriors and their weighted sums on the CPU, a block of points at a time.

For posteriors, each lane of a vector is a point, so nothing is ever summed across lanes. For the
sums, each lane is a feature, and a Gaussian visits only the points that can change its sums: one
whose posterior is under 2⁻³² of the Gaussian's count so far would be lost in rounding anyway. That
is no cut-off, since a Gaussian with only tiny posteriors still sums those.
"""

import numpy as np
from numba import njit

from nearsight._core.bits import lowest_set_bit
from nearsight.fisher import _lanes as lanes
from nearsight.fisher._lanes import WIDTH, load, store

TILE = 2 * WIDTH  # points whose distances stay in registers
BLOCK = 4 * TILE  # points summed in float32, before float64 takes over
NEGLIGIBLE = 2.0**-32
UNDERFLOW = 1e-30  # smaller posteriors are 0: their products would be subnormal, and slow


@njit(inline="always")
def _exp(x: float) -> float:
    """eˣ for lanes x ≤ 0, as 2ⁿ eʳ with |r| ≤ ½ ln 2."""
    x = lanes.maximum(x, -75.0)
    n = (x * 1.4426950408889634 + 12582912.0) - 12582912.0  # adding 1.5 × 2²³ rounds
    r = x - n * 0.693359375 + n * 2.12194440e-4  # ln 2, in two parts
    series = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))
    return lanes.ldexp(1.0 + r * (1.0 + r * (0.5 + r * series)), n)


@njit(nogil=True, cache=True, error_model="numpy")
def _weigh(
    points: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    constants: np.ndarray,
    cutoff: float,
    posteriors: np.ndarray,
    log_densities: np.ndarray,
) -> None:
    """Fill `posteriors` (K, BLOCK) and `log_densities` for up to BLOCK points. The rest get 0."""
    n_components, n_features = precisions.shape
    tile = np.zeros((n_features, TILE), np.float32)
    peaks, sums = np.empty((1, BLOCK), np.float32), np.empty((1, BLOCK), np.float32)
    for first in range(0, len(points), TILE):
        for i in range(min(TILE, len(points) - first)):
            for d in range(n_features):
                tile[d, i] = points[first + i, d]
        for k in range(n_components):
            left = right = lanes.zeros()
            for d in range(n_features):
                u, v = means[k, d] - load(tile, d, 0), means[k, d] - load(tile, d, WIDTH)
                left += u * u * precisions[k, d]
                right += v * v * precisions[k, d]
            store(posteriors, k, first, constants[k] - left * 0.5)
            store(posteriors, k, first + WIDTH, constants[k] - right * 0.5)

    for first in range(0, len(points), WIDTH):
        peak, total = load(posteriors, 0, first), lanes.zeros()
        for k in range(1, n_components):
            peak = lanes.maximum(load(posteriors, k, first), peak)
        for k in range(n_components):
            share = _exp(load(posteriors, k, first) - peak)
            store(posteriors, k, first, share)
            total += share
        store(peaks, 0, first, peak)
        store(sums, 0, first, total)
    for i in range(len(points)):
        log_densities[i] = peaks[0, i] + np.log(np.float64(sums[0, i]))
        sums[0, i] = 1 / sums[0, i]
    sums[0, len(points) :] = 0
    for k in range(n_components):
        for first in range(0, BLOCK, WIDTH):
            share = load(posteriors, k, first) * load(sums, 0, first)
            store(posteriors, k, first, lanes.zero_below(share, max(cutoff, UNDERFLOW)))


@njit(nogil=True, cache=True)
def add_sums(
    points: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    constants: np.ndarray,
    cutoff: float,
    counts: np.ndarray,
    first_moments: np.ndarray,
    second_moments: np.ndarray,
) -> float:
    """Returns the log-likelihood. Points, means and moments are padded to a multiple of WIDTH."""
    posteriors = np.zeros((len(means), BLOCK + 16), np.float32)  # rows of 2ⁿ bytes share cache sets
    log_densities, log_likelihood = np.empty(BLOCK), 0.0
    chosen = np.empty(BLOCK, np.uint32)
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK]
        _weigh(block, means, precisions, constants, cutoff, posteriors, log_densities)
        log_likelihood += log_densities[: len(block)].sum()
        for k in range(len(means)):
            count = lanes.zeros()
            for first in range(0, BLOCK, WIDTH):
                count += load(posteriors, k, first)
            counts[k] += lanes.total(count)

            n_chosen, least = 0, NEGLIGIBLE * counts[k]
            for first in range(0, BLOCK, TILE):
                mask = lanes.above(load(posteriors, k, first), least)
                mask |= lanes.above(load(posteriors, k, first + WIDTH), least) << WIDTH
                while mask:
                    chosen[n_chosen] = first + lowest_set_bit(mask)
                    n_chosen += 1
                    mask &= mask - 1

            for d in range(0, points.shape[1] if n_chosen else 0, WIDTH):
                mean, ones, squares = load(means, k, d), lanes.zeros(), lanes.zeros()
                for j in range(n_chosen):
                    u = mean - load(block, chosen[j], d)
                    weighted = u * posteriors[k, chosen[j]]
                    ones = ones - weighted
                    squares += weighted * u
                lanes.add_wide(first_moments, k, d, ones)
                lanes.add_wide(second_moments, k, d, squares)
    return log_likelihood


def posteriors_of(
    points: np.ndarray, means: np.ndarray, precisions: np.ndarray, constants: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Posteriors (points, K) and log densities, for up to BLOCK points."""
    posteriors, log_densities = np.zeros((len(means), BLOCK), np.float32), np.empty(len(points))
    _weigh(points, means, precisions, constants, 0.0, posteriors, log_densities)
    return posteriors.T[: len(points)], log_densities
