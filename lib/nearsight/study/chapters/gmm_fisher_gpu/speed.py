"""Implementations of an EM iteration and of a Fisher vector, timed against N, K and D."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn import mixture

from nearsight.fisher import GaussianMixture, fisher_vector
from nearsight.fisher.em import em_iteration
from nearsight.study.chapters.gmm_fisher_gpu import plain, vlfeat
from nearsight.study.chapters.gmm_fisher_gpu.workload import Workload
from nearsight.study.timing import race

EM, ENCODING = "EM iteration", "Fisher vector"
Rivals = dict[str, Callable[[], Any]]


def as_sklearn(gmm: GaussianMixture) -> mixture.GaussianMixture:
    """Copy the mixture into scikit-learn's class, in float32 because that is faster there."""
    sklearn_gmm = mixture.GaussianMixture(gmm.n_components, covariance_type="diag")
    for name in ("weights_", "means_", "covariances_"):
        setattr(sklearn_gmm, name, getattr(gmm, name).astype(np.float32))
    sklearn_gmm.precisions_cholesky_ = sklearn_gmm.covariances_**-0.5
    sklearn_gmm.n_features_in_ = gmm.n_features_in_
    return sklearn_gmm


def _sklearn_iteration(points: np.ndarray, gmm: GaussianMixture) -> Any:
    sklearn_gmm = as_sklearn(gmm)
    sklearn_gmm._m_step(points, sklearn_gmm._e_step(points)[1])
    return sklearn_gmm.weights_, sklearn_gmm.means_, sklearn_gmm.covariances_


def _skimage_vector(points: np.ndarray, sklearn_gmm: mixture.GaussianMixture) -> np.ndarray:
    """Return scikit-image's Fisher vector in VLFeat's layout.

    scikit-image adds K gradients for the weights, and negates the gradients for the variances.
    """
    from skimage.feature import fisher_vector

    vector = fisher_vector(points, sklearn_gmm, improved=True)[sklearn_gmm.n_components :]
    vector[len(vector) // 2 :] *= -1
    return vector / np.linalg.norm(vector)


def cpu_rivals(points: np.ndarray, gmm: GaussianMixture) -> dict[str, Rivals]:
    encoding: Rivals = {
        "plain loops": partial(plain.fisher_vector, points, gmm),
        "scikit-image": partial(_skimage_vector, points, as_sklearn(gmm)),
        "VLFeat": partial(vlfeat.fisher_vector, points, gmm),
        "ours, CPU": partial(fisher_vector, points, gmm, device="cpu"),
    }
    if not vlfeat.library():
        del encoding["VLFeat"]
    fitting: Rivals = {
        "plain loops": partial(plain.sums, points, gmm),
        "scikit-learn": partial(_sklearn_iteration, points, gmm),
        "ours, CPU": em_iteration(points, gmm, "cpu"),
    }
    return {EM: fitting, ENCODING: encoding}


def gpu_rivals(points: np.ndarray, gmm: GaussianMixture) -> dict[str, Rivals]:
    return {
        EM: {"ours, GPU": em_iteration(points, gmm, "cuda")},
        ENCODING: {"ours, GPU": partial(fisher_vector, points, gmm, device="cuda")},
    }


def sweep(
    work: Workload,
    rivals: Callable[[np.ndarray, GaussianMixture], dict[str, Rivals]],
    sizes: Mapping[str, Sequence[int]],
    rounds: int,
) -> Iterator[dict[str, Any]]:
    """Time the implementations while varying N, K and D, one at a time.

    `sizes` lists the values of each. While one varies, the others keep their second-to-last value.
    """
    defaults = {name: values[-2] for name, values in sizes.items()}
    cases = {tuple((defaults | {name: value}).values()) for name in sizes for value in sizes[name]}
    for n, k, d in sorted(cases):
        for task, implementations in rivals(work.photo(n, d), work.mixture(k, d)).items():
            for name, seconds in race(implementations, rounds, least=0.02).items():
                case = {"task": task, "rival": name, "N": n, "K": k, "D": d}
                yield from (case | {"seconds": duration} for duration in seconds.tolist())
