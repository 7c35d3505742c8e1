"""Mixtures, Fisher vectors and SIFT against scikit-learn, scikit-image and VLFeat."""

import time
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning

from nearsight._core.progress import log
from nearsight.fisher import Descriptors, GaussianMixture, fisher_vector
from nearsight.fisher.patches import CELL_SIZES, grid
from nearsight.fisher.poolings import REGIONS, grouped
from nearsight.fisher.sift import sift
from nearsight.fisher.vectors import encode
from nearsight.study.chapters.gmm_fisher_gpu import speed, vlfeat
from nearsight.study.chapters.gmm_fisher_gpu.workload import PAPER_POINTS, D, K, N, Workload
from nearsight.study.report.measurement import Measurement
from nearsight.study.timing import race, weigh

OURS = "ours, CPU"


def iteration(work: Workload, n: int = 200_000, k: int = K) -> Iterator[Measurement]:
    functions = speed.cpu_rivals(work.points(n), work.mixture(k))[speed.EM]
    square = np.random.default_rng(0).random((2048, 2048), np.float32)
    del functions["plain loops"]
    seconds = race(functions | {"product": lambda: square @ square}, 5)
    case = f"An EM iteration, {n:,} points from {work.name}, K = {k}, D = {D}"
    agrees = np.allclose(functions[OURS]()[1], functions["scikit-learn"]()[1], atol=1e-3)
    yield Measurement.of(case, "scikit-learn", "ms", seconds[OURS], seconds["scikit-learn"], agrees)
    at_full_rate = seconds["product"] * (8 * n * k * D) / (2 * len(square) ** 3)
    peer = "its 8NKD operations at the rate of a large float32 matrix product"
    yield Measurement.of(case, peer, "ms", seconds[OURS], at_full_rate)


def whole_fit(work: Workload, n: int = 100_000, k: int = K) -> Iterator[Measurement]:
    points, seconds, scores = work.points(n), [], []
    for gmm in (
        GaussianMixture(k, device="cpu", random_state=0),
        mixture.GaussianMixture(k, covariance_type="diag", random_state=0),
    ):
        began = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            gmm.fit(points)
        seconds.append(time.perf_counter() - began)
        scores.append(f"{gmm.score(points):.2f}")
    case = f"A whole fit, {n:,} points; mean log-likelihood {scores[0]}, the peer's {scores[1]}"
    agrees = float(scores[0]) >= float(scores[1]) - 0.1
    yield Measurement.of(case, "scikit-learn", "s", seconds[0], seconds[1], agrees)


def memory(work: Workload, n: int = PAPER_POINTS, k: int = K) -> Iterator[Measurement]:
    points, gmm = (
        work.points(n),
        GaussianMixture(k, max_iter=2, tol=0, device="cpu", random_state=0),
    )
    peak = weigh(partial(gmm.fit, points))
    case = f"Peak memory to fit {n:,} points, the points included"
    yield Measurement.of(case, "the points alone", "MiB", points.nbytes + peak, points.nbytes)


def em(work: Workload) -> Iterator[Measurement]:
    for benchmark in (iteration, whole_fit, memory):
        yield from benchmark(work)


def vectors(work: Workload, k: int = K, rounds: int = 7) -> Iterator[Measurement]:
    gmm = work.mixture(k)
    functions = speed.cpu_rivals(work.photo(), gmm)[speed.ENCODING]
    del functions["plain loops"]
    seconds, ours = race(functions, rounds, least=0.1), functions.pop(OURS)()
    for peer, run in functions.items():
        case = f"A Fisher vector, {N:,} descriptors from {work.name}, K = {k}, D = {D}"
        agrees = bool(ours @ run() > 0.999)
        yield Measurement.of(case, peer, "ms", seconds[OURS], seconds[peer], agrees)

    pictures: list[tuple[np.ndarray, Descriptors]] = [
        (np.ascontiguousarray(values[:, :D]), patches)
        for values, patches in zip(work.sets[:8], work.patches, strict=False)
    ]
    functions = {
        "nine": lambda: [nine[0] for nine in encode((grouped(*p) for p in pictures), gmm, REGIONS)],
        "one": lambda: [fisher_vector(values, gmm) for values, _ in pictures],
    }
    for_nine, for_one = (times / len(pictures) for times in race(functions, rounds).values())
    agrees = np.allclose(functions["nine"](), functions["one"](), atol=1e-3)
    yield Measurement.of(
        "A picture's nine vectors", "ours, for one vector", "ms", for_nine, for_one, agrees
    )


def dense_sift(work: Workload, step: int = 8, rounds: int = 7) -> Iterator[Measurement]:
    if not vlfeat.library():
        log.warning("VLFeat is not installed (Debian: libvlfeat1), so SIFT has no peer.")
        return
    grey = np.asarray(work.pictures[0], np.float32).mean(axis=2) / 255
    cells = CELL_SIZES
    functions = {
        "ours": lambda: [sift(grey, grid(grey.shape, c, step), c) for c in cells],
        "peer": lambda: [vlfeat.dense_sift(grey, cell, step) for cell in cells],
    }
    seconds = race(functions, rounds, least=0.1)
    ours, theirs = (np.vstack(run()) for run in functions.values())
    yield Measurement.of(
        f"Dense SIFT, {len(ours):,} descriptors at five scales, one thread",
        "VLFeat's vl_dsift, flat window",
        "ms",
        seconds["ours"],
        seconds["peer"],
        bool(np.quantile(np.abs(ours - theirs).max(axis=1), 0.9) < 0.01),
    )
