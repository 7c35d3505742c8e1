import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from nearsight import NearsightError
from nearsight._core.devices import find_cupy
from nearsight.annotation import manhattan_distances, pooled_distances
from nearsight.fisher import manhattan
from nearsight.fisher.compact import as_bytes
from nearsight.study.chapters.gmm_fisher_gpu import gpu


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8", "i8"])
@pytest.mark.parametrize("seed", range(8))
def test_matches_scipy(dtype, seed):
    rng = np.random.default_rng(seed)
    d = rng.choice([0, 1, 31, 33, 1024, 5003])
    x, y = ((256 * rng.random((n, d))).astype(dtype) for n in rng.choice([0, 1, 5, 49, 200], 2))
    for other in (y, x, x[::-1], y.astype(float)):
        tolerance = 1e-6 if dtype == "f4" else 1e-12
        assert_allclose(manhattan_distances(x, other), cdist(x, other, "cityblock"), rtol=tolerance)


def test_the_same_sides_take_half_the_work(rng, monkeypatch):
    pairs, kernel = [], manhattan._on_cpu
    monkeypatch.setattr(
        manhattan, "_on_cpu", lambda x, y: pairs.append(len(x) * len(y)) or kernel(x, y)
    )
    x = 1e4 + rng.random((1000, 40), "f4")
    distances = manhattan_distances(x, x[:], device="cpu")
    assert sum(pairs) < 0.53 * 1000**2
    assert_array_equal(distances, distances.T)
    assert_array_equal(distances.diagonal(), 0)


def test_a_cpu_without_avx2(tmp_path):
    code = (
        "import numpy as np; from nearsight.fisher.manhattan import manhattan_distances as m;"
        "x = np.random.default_rng(0).integers(256, size=(5, 99));"
        "assert (m(x.astype('u1')) == abs(x[:, None] - x).sum(2)).all()"
    )
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, check=True)


def test_the_cuda_source_agrees(host_cupy):
    gpu.check_distances()


def test_bytes_keep_distances(rng):
    x = rng.laplace(size=(20, 4096)).astype("f4")
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    assert_allclose(manhattan_distances(as_bytes(x)) / (12 * 64), manhattan_distances(x), rtol=3e-3)
    assert as_bytes(np.array([-1, 0, 0.02, 0.03], "f4")).tolist() == [104, 128, 128, 129]


@pytest.mark.parametrize(
    ("y", "message"), [([[1, np.nan]], "NaN"), ([[1]], "m, d"), ([1, 2], "m, d")]
)
def test_refuses(y, message):
    with pytest.raises(NearsightError, match=message):
        manhattan_distances([[1.0, 2.0]], y)


def test_a_pair_of_shards_fills_a_card_with_one_launch(host_cupy, rng, monkeypatch):
    threads = []
    monkeypatch.setattr(
        manhattan, "launch", lambda module, name, n, *a: threads.append(n) or a[-1].fill(0)
    )
    shard = np.zeros((192, 9, 40_960), np.uint8)
    pooled_distances(shard, shard)
    pooled_distances(shard[:1], shard)  # For one photo, the copy would be most of the work.
    assert len(threads) == 1 and threads[0] > 200_000


def test_pooled_distances_on_the_gpu_in_several_launches(host_cupy, rng, monkeypatch):
    monkeypatch.setattr(manhattan, "GPU_BYTES", 1)
    x, y = (rng.integers(256, size=(n, 9, 4099), dtype=np.uint8) for n in (9, 5))
    assert_array_equal(pooled_distances(x, y, device="cuda"), pooled_distances(x, y, device="cpu"))


def test_an_old_card_is_not_chosen(host_cupy, monkeypatch):
    monkeypatch.setattr(host_cupy.cuda, "Device", lambda: SimpleNamespace(compute_capability="61"))
    assert find_cupy("auto") is None
    with pytest.raises(NearsightError, match="sm_61"):
        find_cupy("cuda")
