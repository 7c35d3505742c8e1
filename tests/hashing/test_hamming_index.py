import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest

from nearsight import NearsightError
from nearsight.hashing import HammingIndex, _hamming_index
from nearsight.study.chapters.hashing_retrieval.costs import filled, random_codes
from nearsight.study.timing import weigh


def assert_exact(index, codes, queries, k):
    distances = np.bitwise_count(queries[:, None] ^ codes).sum(axis=2)
    ids = np.argsort(distances, kind="stable")[:, :k]
    found_distances, found_ids = index.search(queries, k)
    np.testing.assert_array_equal(found_ids, ids)
    np.testing.assert_array_equal(found_distances, np.take_along_axis(distances, ids, 1))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("bits", [8, 24, 48, 64, 96, 512, 2056, 4096])
def test_matches_brute_force(bits, threads, rng, monkeypatch):
    monkeypatch.setattr(_hamming_index, "thread_count", lambda: threads)
    monkeypatch.setattr(_hamming_index, "MIN_BYTES_PER_THREAD", 1)
    for _ in range(12):
        n, n_queries, k = (
            rng.integers(1, 1500),
            rng.choice([1, 5, 40]),
            rng.choice([1, 7, 100, 2000]),
        )
        codes, index = random_codes(n, bits, rng), HammingIndex(bits)
        for piece in np.split(codes, np.sort(rng.integers(n, size=3))):
            index.add(piece)
        assert len(index) == n
        assert_exact(index, codes, random_codes(n_queries, bits, rng), k)


def test_ties_go_to_the_lower_id(rng):
    codes = random_codes(3, 64, rng)[rng.integers(3, size=5000)]
    assert_exact(filled(HammingIndex(64), codes), codes, codes[:300], 50)


def test_every_code_nearer_than_the_last():
    codes = np.packbits(np.tri(512, dtype=np.uint8)[::-1], axis=1).repeat(3, axis=0)
    extremes = np.array([[0] * 64, [255] * 64], np.uint8)
    assert_exact(filled(HammingIndex(512), codes), codes, extremes, 10)


@pytest.mark.parametrize("bits", [64, 512])
def test_same_distances_as_faiss(bits, rng):
    codes, queries = random_codes(50_000, bits, rng), random_codes(40, bits, rng)
    ours, reference = (
        filled(index_class(bits), codes) for index_class in (HammingIndex, faiss.IndexBinaryFlat)
    )
    np.testing.assert_array_equal(ours.search(queries, 100)[0], reference.search(queries, 100)[0])


def test_empty_index_and_no_queries(rng):
    index, codes = HammingIndex(64), random_codes(4, 64, rng)
    assert [part.shape for part in index.search(codes, 3)] == [(4, 0)] * 2
    index.add(codes)
    assert [part.shape for part in index.search(codes[:0], 3)] == [(0, 3)] * 2


def test_takes_any_layout_and_keeps_its_own_copy(rng):
    codes = random_codes(200, 128, rng)[::2, 1:9]
    added_codes = np.asfortranarray(codes)
    index = filled(HammingIndex(64), added_codes)
    added_codes[:] = 0
    unaligned = np.frombuffer(b"." + codes.tobytes(), np.uint8, offset=1).reshape(codes.shape)
    assert_exact(index, codes, unaligned, 5)


def test_searches_from_several_threads(rng):
    codes = random_codes(30_000, 64, rng)
    index = filled(HammingIndex(64), codes)
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda start: assert_exact(index, codes, codes[start : start + 40], 9), range(8)
            )
        )


def test_search_memory_does_not_grow_with_the_index(rng):
    queries = random_codes(64, 64, rng)
    index = filled(HammingIndex(64), random_codes(400_000, 64, rng))
    index.search(queries, 10)
    assert weigh(lambda: index.search(queries, 10)) < 200_000


def test_exact_without_vector_instructions(tmp_path):
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    test = f"{__file__}::test_same_distances_as_faiss"
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", test], env=os.environ | settings, check=True
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HammingIndex(12), "multiple of 8"),
        (lambda: HammingIndex(0), "multiple of 8"),
        (lambda: HammingIndex(16).add(np.zeros((3, 16), np.uint8)), r"shape \(n, 2\)"),
        (lambda: HammingIndex(16).add(np.zeros((3, 2))), "uint8"),
        (lambda: HammingIndex(16).search(np.zeros(2, np.uint8), 1), r"shape \(n, 2\)"),
        (lambda: HammingIndex(16).search(np.zeros((1, 2), np.uint8), 0), "at least 1"),
        (lambda: HammingIndex(16).search(np.zeros((1, 2), np.uint8), 1.5), "whole number"),
    ],
)
def test_refuses(call, message):
    with pytest.raises(NearsightError, match=message):
        call()
