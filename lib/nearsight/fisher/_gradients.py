"""From sums to Fisher vectors, with NumPy or CuPy as `xp`.

The gradients of the log-likelihood, scaled by the Fisher information (Perronnin et al. 2010), are

    means      Σ γₖ(x) (x − μₖ) / σₖ            / √wₖ
    variances  Σ γₖ(x) ((x − μₖ)² / σₖ² − 1)   / √(2 wₖ)

laid out as in VLFeat: all K × D for the means, then all for the variances. The factor 1/n is left
out, since the vector ends at unit length. Gradients add over points, so a region's is the sum of
those of its groups of points.
"""

from collections.abc import Sequence
from typing import Any

from nearsight.fisher._model import Array, Model, Sums

Regions = Sequence[Sequence[int]]  # for each vector of a picture, the groups that it pools


def gradients(sums: Sums, model: Model, xp: Any) -> Array:
    """(..., 2 K D) in float32. The model's arrays must be `xp`'s."""
    result, weights = sums.moments.astype(xp.float32, order="C"), model.weights[:, None]
    of_means, of_variances = result[..., 0, :, :], result[..., 1, :, :]
    of_means *= xp.sqrt(model.precisions) / xp.sqrt(weights)
    of_variances *= model.precisions
    of_variances -= sums.counts[..., None].astype(xp.float32)
    of_variances /= xp.sqrt(2 * weights)
    return result.reshape(*result.shape[:-3], -1)


def normalised(vectors: Array, xp: Any) -> Array:
    """Signed square roots at unit length. Zeros stay zeros."""
    sizes = xp.abs(vectors)
    sizes /= xp.maximum(sizes.sum(axis=-1, keepdims=True), xp.float32(1e-30))
    return xp.copysign(xp.sqrt(sizes, out=sizes), vectors, out=sizes)
