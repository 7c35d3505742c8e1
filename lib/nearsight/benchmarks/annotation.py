"""Manhattan distances against faiss, and the memory of the paper's size on synthetic data."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import euclidean_distances

from nearsight._core.threads import spans, thread_count
from nearsight._storage.atomic import checkpoint
from nearsight.annotation import KernelAnnotator, KernelWeightedSVM, manhattan_distances
from nearsight.fisher.compact import as_bytes
from nearsight.study.report.measurement import Measurement
from nearsight.study.timing import in_child_process, peak_memory, race

DIMENSIONS = 40_960
BUDGET = 12e9
PHOTOS_PER_BATCH = 192


def manhattan(n: int = 384, d: int = DIMENSIONS, rounds: int = 3) -> Iterator[Measurement]:
    import faiss

    faiss.omp_set_num_threads(thread_count())
    x, y = np.random.default_rng(0).standard_normal((2, n, d), np.float32) / np.float32(d**0.5)
    compact = as_bytes(x), as_bytes(y)
    functions = {
        "float32": lambda: manhattan_distances(x, y, device="cpu"),
        "bytes": lambda: manhattan_distances(*compact, device="cpu"),
        "same": lambda: manhattan_distances(x, x, device="cpu"),
        "faiss": lambda: faiss.pairwise_distances(x, y, faiss.METRIC_L1),
    }
    seconds, case = race(functions, rounds), f"Manhattan distances, {n} × {n} × {d:,}"
    agrees = np.allclose(functions["float32"](), functions["faiss"](), rtol=1e-4)
    for kind, same in (("float32", agrees), ("bytes", None)):
        yield Measurement.of(
            f"{case}, {kind}", "faiss, float32", "ms", seconds[kind], seconds["faiss"], same
        )
    peer = "ours, for two different sides"
    yield Measurement.of(
        f"{case}, both sides the same", peer, "ms", seconds["same"], seconds["float32"]
    )


def paper_size(
    n_train: int = 8000, n_test: int = 10_000, n_concepts: int = 99
) -> Iterator[Measurement]:
    """Each stage runs in a process of its own, so that the peak is all that it held."""
    stages: dict[str, tuple[Any, ...]] = {
        "one pooling's distances": (_one_pooling, n_train, n_test),
        f"nine kernels through to {n_concepts} SVMs": (_svms, n_train, n_test, n_concepts),
    }
    for name, (stage, *sizes) in stages.items():
        with tempfile.TemporaryDirectory() as folder:
            peak = in_child_process(peak_memory, stage, Path(folder), *sizes)
        case = f"Peak memory, {n_train:,} + {n_test:,} photos: {name}"
        yield Measurement.of(case, "12 GB", "MiB", peak, BUDGET)


def library_size(n: int = 60_000, n_concepts: int = 24) -> Iterator[Measurement]:
    peak = in_child_process(peak_memory, _best_method, n, n_concepts)
    case = f"Peak memory to train `best` on {n:,} photos' features and tags, {n_concepts} concepts"
    yield Measurement.of(case, "4 GB", "MiB", peak, 4e9)


def _best_method(n: int, n_concepts: int) -> None:
    """The features' spectrum falls, as a network's does."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 768), np.float32) / np.sqrt(np.arange(1, 769, dtype=np.float32))
    scores = X @ rng.standard_normal((768, n_concepts), np.float32) + rng.normal(
        size=(n, n_concepts)
    )
    tags = (rng.zipf(1.3, (n, 5)) % 2000).astype(str).tolist()
    KernelAnnotator().fit(X.astype(np.float16), scores > 3, tags)


def _one_pooling(folder: Path, n_train: int, n_test: int) -> None:
    rng = np.random.default_rng(0)
    train = checkpoint(
        folder / "vectors.npy", rng.integers(256, size=(n_train, DIMENSIONS), dtype=np.uint8).view
    )
    manhattan_distances(train, device="cpu")
    for span in spans(n_test, PHOTOS_PER_BATCH):
        test = rng.integers(256, size=(span.stop - span.start, DIMENSIONS), dtype=np.uint8)
        manhattan_distances(test, train, device="cpu")


def _svms(folder: Path, n_train: int, n_test: int, n_concepts: int) -> None:
    """Concepts of 1% to 40% depend on hidden factors, which each kernel sees through noise."""
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((n_train + n_test, 24), np.float32)
    scores = factors[:n_train] @ rng.normal(size=(24, n_concepts)) + rng.normal(
        0, 2, (n_train, n_concepts)
    )
    truth = scores.argsort(axis=0).argsort(axis=0) < n_train * np.geomspace(0.01, 0.4, n_concepts)
    noise = (rng.standard_normal((len(factors), 400), np.float32) for _ in range(9))
    views = [np.c_[factors + values[:, :24], values] for values in noise]
    distances = [
        checkpoint(folder / f"{k}.npy", euclidean_distances(view[:n_train]).view)
        for k, view in enumerate(views)
    ]
    svm = KernelWeightedSVM(random_state=0).fit(distances, truth)
    for span in spans(n_test, PHOTOS_PER_BATCH):
        svm.predict([euclidean_distances(view[n_train:][span], view[:n_train]) for view in views])
