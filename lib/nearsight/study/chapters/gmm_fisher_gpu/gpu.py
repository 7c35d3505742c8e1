"""Checks and times the CUDA back end, and records the figures.

    PYTHONPATH=lib python -m nearsight.study.chapters.gmm_fisher_gpu.gpu [docs/gpu.json]

It needs only NumPy, SciPy, scikit-learn, Numba, CuPy and torch.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from nearsight._core.devices import find_cupy
from nearsight._core.devices import torch_device as usable_device
from nearsight._core.errors import NearsightError
from nearsight._core.threads import thread_count
from nearsight.fisher import GaussianMixture, cuda, fisher_vectors, manhattan
from nearsight.fisher.em import em_iteration
from nearsight.fisher.poolings import REGIONS
from nearsight.fisher.vectors import encode
from nearsight.study.chapters.gmm_fisher_gpu import plain, speed
from nearsight.study.chapters.gmm_fisher_gpu.leaves import leaves
from nearsight.study.chapters.gmm_fisher_gpu.workload import PAPER_POINTS, Workload
from nearsight.study.runner.profiles import PROFILES
from nearsight.study.timing import race

FORMAT_VERSION = 1
RECORD = Path(__file__).parents[5] / "docs" / "gpu.json"
SHAPES = ((1, 1), (5, 3), (33, 17), (256, 80))


def check(k: int, d: int, batch_points: int) -> None:
    """Compare the CUDA back end with the plain loops, in batches of about `batch_points` points.

    The points are far from the origin, where careless float32 arithmetic loses its precision.
    """
    rng = np.random.default_rng(k)
    points = (1e4 + rng.normal(size=(3001, d)) + rng.integers(3, size=(3001, 1))).astype("f4")
    gmm = GaussianMixture(k, max_iter=3, tol=0, reg_covar=0.1, device="cpu", random_state=0)
    gmm.fit(points)
    counts, (first, second), log_likelihood = plain.sums(points, gmm)
    mean_shift = first / counts[:, None]
    start = {"weights_init": gmm.weights_, "means_init": gmm.means_}
    settings: dict[str, Any] = start | {
        "precisions_init": 1 / gmm.covariances_,
        "tol": 0,
        "reg_covar": 0.1,
    }

    padded_k, padded_d = cuda.padded_shape(k, d)
    with patch.object(cuda, "BATCH_BYTES", 4 * (padded_k + 2 * padded_d) * batch_points):
        single_step = GaussianMixture(k, max_iter=1, device="cuda", **settings).fit(points)
        assert_allclose(single_step.lower_bound_, log_likelihood / len(points), rtol=1e-5)
        assert_allclose(single_step.weights_, counts / len(points), rtol=1e-3)
        assert_allclose(single_step.means_, gmm.means_ + mean_shift, rtol=0, atol=1e-3)
        assert_allclose(
            single_step.covariances_, second / counts[:, None] - mean_shift**2 + 0.1, rtol=2e-3
        )

        on_cpu = GaussianMixture(k, max_iter=3, device="cpu", **settings).fit(points)
        # With 0.5 the points stay on the GPU, and with 0 they are streamed.
        for fraction in (0.5, 0.0):
            with patch.object(cuda, "MAX_MEMORY_FRACTION", fraction):
                on_gpu = GaussianMixture(k, max_iter=3, device="cuda", **settings).fit(points)
            assert_allclose(on_gpu.lower_bounds_, on_cpu.lower_bounds_, rtol=1e-4)

        sets = [points[:size] for size in (0, 1, 7, 1500, 2, 130)]
        for cutoff in (0.0, 0.05):
            expected = np.array(
                [plain.fisher_vector(descriptors, gmm, cutoff) for descriptors in sets]
            )
            _assert_close_vectors(fisher_vectors(sets, gmm, cutoff=cutoff, device="cuda"), expected)
        pictures = [
            np.split(points[:size], np.sort(rng.integers(size, size=8))) for size in (9, 900, 50)
        ]
        gpu_vectors = np.array(list(encode(pictures, gmm, REGIONS, 0, "cuda")))
        cpu_vectors = np.array(list(encode(pictures, gmm, REGIONS, 0, "cpu")))
        _assert_close_vectors(gpu_vectors, cpu_vectors)


def check_distances() -> None:
    rng = np.random.default_rng(0)
    for dtype in (np.uint8, np.float32, np.float64):
        x, y = ((255 * rng.random((n, 2501))).astype(dtype) for n in (37, 22))
        with patch.object(manhattan, "GPU_BLOCK", 19):
            for other in (x, y):
                distances = manhattan.manhattan_distances(x, other, device="cuda")
                assert_allclose(distances, cdist(x, other, "cityblock"), rtol=1e-5)


def _assert_close_vectors(vectors: np.ndarray, expected: np.ndarray) -> None:
    """Undo the square root before comparing, because it magnifies rounding errors near 0."""
    assert_allclose(vectors * np.abs(vectors), expected * np.abs(expected), rtol=2e-3, atol=1e-5)


def compare(
    work: Workload, gmm: GaussianMixture, n_points: int, n_photos: int, torch_device: str = "cuda"
) -> Iterator[dict[str, Any]]:
    """Time our GPU code against torch and the CPU.

    For EM, the points are already on the GPU. Encoding includes the copies to and from the GPU.
    If torch cannot use the GPU, it has no rows.
    """
    import torch

    try:
        device = usable_device(torch_device)
    except NearsightError:
        device = None

    def tensor(array: np.ndarray) -> Any:
        return torch.as_tensor(array, dtype=torch.float32).to(device or "cpu")

    model = [tensor(array) for array in (gmm.weights_, gmm.means_, gmm.covariances_)]
    points = work.points(n_points, gmm.n_features_in_)
    chunks = tensor(points).split(1 << 19)
    photos = np.tile(work.photo(d=gmm.n_features_in_), (n_photos, 1, 1))
    batches = np.array_split(photos, -(-n_photos // 32))

    def torch_iteration() -> object:
        parts = zip(*(plain.torch_sums(chunk, *model) for chunk in chunks), strict=True)
        return [torch.stack(chunk_sums).sum(dim=0).cpu() for chunk_sums in parts]

    def torch_encoding() -> object:
        return [plain.torch_fisher_vectors(tensor(batch), *model).cpu() for batch in batches]

    fitting = {"ours, GPU": em_iteration(points, gmm, "cuda"), "torch, GPU": torch_iteration}
    fitting["ours, CPU"] = em_iteration(points, gmm, "cpu")
    if not device:
        del fitting["torch, GPU"]
    for name, seconds in race(fitting, 5).items():
        yield {"task": speed.EM, "size": n_points, "rival": name, "seconds": seconds.tolist()}
    encoding: speed.Rivals = {
        "ours, GPU": partial(fisher_vectors, photos, gmm, device="cuda"),
        "torch, GPU": torch_encoding,
        "ours, CPU": partial(fisher_vectors, photos, gmm, device="cpu"),
        "plain loops": partial(plain.fisher_vector, photos[0], gmm),
    }
    if not device:
        del encoding["torch, GPU"]
    for name, seconds in race(encoding, 5).items():
        seconds_per_photo = seconds / (1 if name == "plain loops" else n_photos)
        yield {
            "task": speed.ENCODING,
            "size": len(photos[0]),
            "rival": name,
            "seconds": seconds_per_photo.tolist(),
        }


def measure() -> dict[str, Any]:
    """Run all the timings and return their record. Raises `NearsightError` without a GPU."""
    cupy = find_cupy("cuda")
    from llvmlite.binding import get_host_cpu_name

    work = Workload(map(leaves, range(8)), "8 generated pictures")
    commit = subprocess.getoutput("git describe --always --dirty 2> /dev/null")
    return {
        "format": FORMAT_VERSION,
        "gpu": cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "cpu": f"{get_host_cpu_name()}, {thread_count()} threads",
        "commit": commit or "unknown",
        "comparisons": list(compare(work, work.mixture(), PAPER_POINTS, 512)),
        "sweep": list(speed.sweep(work, speed.gpu_rivals, PROFILES["small"].fisher_sizes, 3)),
    }


def measured_or_recorded(file: Path = RECORD) -> dict[str, Any] | None:
    try:
        return measure()
    except NearsightError:
        if not file.is_file():
            return None
    record: dict[str, Any] = json.loads(file.read_text())
    if record["format"] > FORMAT_VERSION:
        raise NearsightError(f"{file} was written by a newer Nearsight.")
    return record


def main(file: Path) -> None:
    find_cupy("cuda")
    for k, d in SHAPES:
        for batch_points in (700, 100_000):
            check(k, d, batch_points)
        print(f"K = {k}, D = {d}: agrees with the oracle")
    check_distances()
    record = measure()
    file.write_text(json.dumps(record, indent=1) + "\n")
    for row in record["comparisons"]:
        milliseconds = 1e3 * np.median(row["seconds"])
        print(f"{row['task']}, {row['size']:,} points, {row['rival']}: {milliseconds:.3f} ms")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]) if sys.argv[1:] else RECORD)
    except NearsightError as error:
        sys.exit(f"Error: {error}")
