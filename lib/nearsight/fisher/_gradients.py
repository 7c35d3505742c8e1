"""From sums to Fisher vectors, with NumPy or CuPy as `xp`.

The gradients of the log-likelihood, scaled by the Fisher information (Perronnin et al. 2010), are

    means      Σ γₖ(x) (x − μₖ) / σₖ            / √wₖ
    variances  Σ γₖ(x) ((x − μₖ)² / σₖ² − 1)   / √(2 wₖ)

laid out as in VLFeat: all K × D for the means, then all for the variances. The factor 1/n is left
out, because the vector is normalised to unit length. A gradient is a sum over points, so the
gradient of a region is the sum of the gradients of its groups of points.
"""

from collections.abc import Sequence
from typing import Any

from nearsight.fisher._model import Array, Model, Sums

Regions = Sequence[Sequence[int]]  # For each region of a picture, the ids of its groups of points.


def gradients(sums: Sums, model: Model, xp: Any) -> Array:
    """Return the gradients (..., 2 K D) in float32. The model must hold arrays of `xp`."""
    result, weights = sums.moments.astype(xp.float32, order="C"), model.weights[:, None]
    mean_gradients, variance_gradients = result[..., 0, :, :], result[..., 1, :, :]
    mean_gradients *= xp.sqrt(model.precisions) / xp.sqrt(weights)
    variance_gradients *= model.precisions
    variance_gradients -= sums.counts[..., None].astype(xp.float32)
    variance_gradients /= xp.sqrt(2 * weights)
    return result.reshape(*result.shape[:-3], -1)


def normalised(vectors: Array, xp: Any) -> Array:
    """Apply power normalisation (signed square root), then L2 normalisation. Zeros stay zeros."""
    magnitudes = xp.abs(vectors)
    magnitudes /= xp.maximum(magnitudes.sum(axis=-1, keepdims=True), xp.float32(1e-30))
    return xp.copysign(xp.sqrt(magnitudes, out=magnitudes), vectors, out=magnitudes)
