"""Straightforward implementations: references to test the kernels with, and baselines to time."""

from typing import Any

import numpy as np

from nearsight._core.compiling import cpu_kernel


@cpu_kernel()
def _sums(
    points: np.ndarray,
    constants: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    cutoff: float,
) -> tuple[np.ndarray, np.ndarray, float]:
    n_components, n_features = means.shape
    counts, moments = np.zeros(n_components), np.zeros((2, n_components, n_features))
    log_likelihood = 0.0
    for n in range(len(points)):
        x, log_joint = points[n], constants.copy()
        for k in range(n_components):
            for d in range(n_features):
                log_joint[k] -= 0.5 * (x[d] - means[k, d]) ** 2 * precisions[k, d]
        maximum = log_joint.max()
        log_density = maximum + np.log(np.sum(np.exp(log_joint - maximum)))
        log_likelihood += log_density
        for k in range(n_components):
            posterior = np.exp(log_joint[k] - log_density)
            if posterior >= cutoff:
                counts[k] += posterior
                for d in range(n_features):
                    moments[0, k, d] += posterior * (x[d] - means[k, d])
                    moments[1, k, d] += posterior * (x[d] - means[k, d]) ** 2
    return counts, moments, log_likelihood


def sums(points: np.ndarray, gmm: Any, cutoff: float = 0.0) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the counts, moments and log-likelihood, by three loops in float64 on one thread."""
    constants = np.log(gmm.weights_) - 0.5 * np.log(2 * np.pi * gmm.covariances_).sum(axis=1)
    arrays = points, constants, gmm.means_, 1 / gmm.covariances_
    return _sums(*(np.ascontiguousarray(array, np.float64) for array in arrays), cutoff)


def fisher_vector(points: np.ndarray, gmm: Any, cutoff: float = 0.0) -> np.ndarray:
    counts, (first, second), _ = sums(points, gmm, cutoff)
    weights, variances = gmm.weights_[:, None], gmm.covariances_
    mean_gradients = first / np.sqrt(variances * weights)
    variance_gradients = (second / variances - counts[:, None]) / np.sqrt(2 * weights)
    vector = np.concatenate([mean_gradients.ravel(), variance_gradients.ravel()])
    vector = np.sign(vector) * np.sqrt(np.abs(vector))
    return vector / (np.linalg.norm(vector) or 1)


def torch_sums(points: Any, weights: Any, means: Any, variances: Any) -> tuple[Any, Any]:
    """Counts and raw moments of (..., n, D) tensors, by two matrix products on [x, x²]."""
    import torch

    powers = torch.cat([points, points**2], dim=-1)
    factors = torch.cat([means / variances, -0.5 / variances], dim=1)
    constants = weights.log() - 0.5 * (means**2 / variances + variances.log()).sum(dim=1)
    posteriors = torch.softmax(powers @ factors.T + constants, dim=-1)
    return posteriors.sum(dim=-2), posteriors.transpose(-1, -2) @ powers


def torch_fisher_vectors(points: Any, weights: Any, means: Any, variances: Any) -> Any:
    """Return the Fisher vectors of a batch: (pictures, n, D) -> (pictures, 2 K D)."""
    import torch

    counts, moments = torch_sums(points, weights, means, variances)
    counts, (first, second), weights = counts[..., None], moments.chunk(2, dim=-1), weights[:, None]
    mean_gradients = (first - counts * means) / (variances * weights).sqrt()
    squared_deviations = (second - 2 * means * first + counts * means**2) / variances
    vectors = torch.cat(
        [mean_gradients, (squared_deviations - counts) / (2 * weights).sqrt()], dim=1
    ).flatten(1)
    return torch.nn.functional.normalize(vectors.sign() * vectors.abs().sqrt(), dim=1)
