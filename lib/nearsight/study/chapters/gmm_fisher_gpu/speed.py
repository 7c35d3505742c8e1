"""The rivals for an EM iteration and for a Fisher vector, and their times against N, K and D."""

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
    """In float32, which is its faster type."""
    peer = mixture.GaussianMixture(gmm.n_components, covariance_type="diag")
    for name in ("weights_", "means_", "covariances_"):
        setattr(peer, name, getattr(gmm, name).astype(np.float32))
    peer.precisions_cholesky_, peer.n_features_in_ = peer.covariances_**-0.5, gmm.n_features_in_
    return peer


def _sklearn_iteration(points: np.ndarray, gmm: GaussianMixture) -> Any:
    peer = as_sklearn(gmm)
    peer._m_step(points, peer._e_step(points)[1])
    return peer.weights_, peer.means_, peer.covariances_


def _skimage_vector(points: np.ndarray, peer: mixture.GaussianMixture) -> np.ndarray:
    """Brought to VLFeat's layout: it adds K weight terms, and flips those of the variances."""
    from skimage.feature import fisher_vector

    vector = fisher_vector(points, peer, improved=True)[peer.n_components :]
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
    """`sizes` has values for N, K and D. Each varies while the others keep their last but one."""
    usual = {name: values[-2] for name, values in sizes.items()}
    cases = {tuple((usual | {name: value}).values()) for name in sizes for value in sizes[name]}
    for n, k, d in sorted(cases):
        for task, own in rivals(work.photo(n, d), work.mixture(k, d)).items():
            for name, seconds in race(own, rounds, least=0.02).items():
                case = {"task": task, "rival": name, "N": n, "K": k, "D": d}
                yield from (case | {"seconds": each} for each in seconds.tolist())
