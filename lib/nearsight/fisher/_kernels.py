"""Posteriors and their weighted sums on the CPU, a block of points at a time.

When posteriors are computed, each SIMD lane holds a point, so nothing is summed across lanes. When
the sums are computed, each lane holds a feature, and a Gaussian visits only the points that can
change its sums. A point whose posterior is below 2⁻³² of the Gaussian's count so far would be lost
in rounding anyway. This is not a cut-off: the limit is relative, so a Gaussian that has only tiny
posteriors still sums them.
"""

import numpy as np
from numba import njit

from nearsight._core.bits import lowest_set_bit
from nearsight._core.compiling import cpu_kernel
from nearsight.fisher import _lanes as lanes
from nearsight.fisher._lanes import WIDTH, load, store

TILE = 2 * WIDTH  # The distances of this many points stay in registers.
BLOCK = 4 * TILE  # This many points are summed in float32, then added to the float64 totals.
NEGLIGIBLE_FRACTION = 2.0**-32
MIN_POSTERIOR = 1e-30  # Smaller ones become 0, because subnormal products are slow.


@njit(inline="always")
def _exp(x: float) -> float:
    """Return eˣ for a vector of x ≤ 0, computed as 2ⁿ eʳ with |r| ≤ ½ ln 2."""
    x = lanes.maximum(x, -75.0)
    # Adding and subtracting 1.5 × 2²³ rounds a float32 to the nearest integer.
    n = (x * 1.4426950408889634 + 12582912.0) - 12582912.0
    r = x - n * 0.693359375 + n * 2.12194440e-4  # ln 2 is split in two parts for precision.
    series = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))
    return lanes.ldexp(1.0 + r * (1.0 + r * (0.5 + r * series)), n)


@cpu_kernel(error_model="numpy")
def _fill_posteriors(
    points: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    constants: np.ndarray,
    cutoff: float,
    posteriors: np.ndarray,
    log_densities: np.ndarray,
) -> None:
    """Fill `posteriors` (K, BLOCK) and `log_densities` for up to BLOCK points, by log-sum-exp.

    The unused columns of `posteriors` are set to 0.
    """
    n_components, n_features = precisions.shape
    tile = np.zeros((n_features, TILE), np.float32)
    maxima, sums = np.empty((1, BLOCK), np.float32), np.empty((1, BLOCK), np.float32)
    for first in range(0, len(points), TILE):
        for i in range(min(TILE, len(points) - first)):
            for d in range(n_features):
                tile[d, i] = points[first + i, d]
        for k in range(n_components):
            left_distances = right_distances = lanes.zeros()
            for d in range(n_features):
                u, v = means[k, d] - load(tile, d, 0), means[k, d] - load(tile, d, WIDTH)
                left_distances += u * u * precisions[k, d]
                right_distances += v * v * precisions[k, d]
            store(posteriors, k, first, constants[k] - left_distances * 0.5)
            store(posteriors, k, first + WIDTH, constants[k] - right_distances * 0.5)

    for first in range(0, len(points), WIDTH):
        maximum, total = load(posteriors, 0, first), lanes.zeros()
        for k in range(1, n_components):
            maximum = lanes.maximum(load(posteriors, k, first), maximum)
        for k in range(n_components):
            posterior = _exp(load(posteriors, k, first) - maximum)
            store(posteriors, k, first, posterior)
            total += posterior
        store(maxima, 0, first, maximum)
        store(sums, 0, first, total)
    for i in range(len(points)):
        log_densities[i] = maxima[0, i] + np.log(np.float64(sums[0, i]))
        sums[0, i] = 1 / sums[0, i]
    sums[0, len(points) :] = 0
    for k in range(n_components):
        for first in range(0, BLOCK, WIDTH):
            posterior = load(posteriors, k, first) * load(sums, 0, first)
            store(posteriors, k, first, lanes.zero_below(posterior, max(cutoff, MIN_POSTERIOR)))


@cpu_kernel()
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
    """Add the points to `counts` and the moments in place, and return their log-likelihood.

    The rows of the points, means and moments must be padded to a multiple of WIDTH.
    """
    # The rows are padded, because rows of 2ⁿ bytes would compete for the same cache sets.
    posteriors = np.zeros((len(means), BLOCK + 16), np.float32)
    log_densities, log_likelihood = np.empty(BLOCK), 0.0
    chosen = np.empty(BLOCK, np.uint32)
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK]
        _fill_posteriors(block, means, precisions, constants, cutoff, posteriors, log_densities)
        log_likelihood += log_densities[: len(block)].sum()
        for k in range(len(means)):
            count = lanes.zeros()
            for first in range(0, BLOCK, WIDTH):
                count += load(posteriors, k, first)
            counts[k] += lanes.total(count)

            n_chosen, threshold = 0, NEGLIGIBLE_FRACTION * counts[k]
            for first in range(0, BLOCK, TILE):
                mask = lanes.above(load(posteriors, k, first), threshold)
                mask |= lanes.above(load(posteriors, k, first + WIDTH), threshold) << WIDTH
                while mask:
                    chosen[n_chosen] = first + lowest_set_bit(mask)
                    n_chosen += 1
                    mask &= mask - 1

            for d in range(0, points.shape[1] if n_chosen else 0, WIDTH):
                mean, first_sum, second_sum = load(means, k, d), lanes.zeros(), lanes.zeros()
                for j in range(n_chosen):
                    difference = mean - load(block, chosen[j], d)
                    weighted = difference * posteriors[k, chosen[j]]
                    first_sum = first_sum - weighted
                    second_sum += weighted * difference
                lanes.add_to_float64(first_moments, k, d, first_sum)
                lanes.add_to_float64(second_moments, k, d, second_sum)
    return log_likelihood


def posteriors_of(
    points: np.ndarray, means: np.ndarray, precisions: np.ndarray, constants: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posteriors (points, K) and the log densities of up to BLOCK points."""
    posteriors, log_densities = np.zeros((len(means), BLOCK), np.float32), np.empty(len(points))
    _fill_posteriors(points, means, precisions, constants, 0.0, posteriors, log_densities)
    return posteriors.T[: len(points)], log_densities
