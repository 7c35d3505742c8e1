"""Exact top-100 search against faiss."""

from collections.abc import Iterator
from functools import partial

import faiss
import numpy as np

from nearsight._core.threads import thread_count
from nearsight.hashing import FloatIndex, HammingIndex
from nearsight.study.chapters.hashing_retrieval.costs import FC7, K, filled, random_codes
from nearsight.study.report.measurement import Measurement
from nearsight.study.timing import race, weigh

QUERIES = 256
BATCHES = {QUERIES: f"{QUERIES} queries", 1: "one query"}


def hamming(n: int = 1_000_000, rounds: int = 7) -> Iterator[Measurement]:
    """faiss selects by heap or by counting; whichever is faster for a case is the peer."""
    rng = np.random.default_rng(0)
    faiss.omp_set_num_threads(thread_count())
    for bits in (64, 512):
        codes = random_codes(n, bits, rng)
        ours = filled(HammingIndex(bits), codes)
        peers = {name: filled(faiss.IndexBinaryFlat(bits), codes) for name in ("heap", "counting")}
        peers["counting"].use_heap = False
        for count in BATCHES:
            queries = random_codes(count, bits, rng)
            indexes = {"ours": ours, **peers}
            searches = {name: partial(index.search, queries, K) for name, index in indexes.items()}
            seconds = race(searches, rounds, least=0.1)
            best = min(peers, key=lambda name: np.median(seconds[name]))
            yield Measurement.of(
                f"Top {K} of {n:,} codes, {bits} bits, {BATCHES[count]}",
                f"faiss IndexBinaryFlat, {best}",
                "ms",
                seconds["ours"],
                seconds[best],
                np.array_equal(searches["ours"]()[0], searches[best]()[0]),
            )


def memory(n: int = 1_000_000) -> Iterator[Measurement]:
    rng = np.random.default_rng(0)
    for bits in (64, 512):
        codes, queries = random_codes(n, bits, rng), random_codes(QUERIES, bits, rng)

        def build_and_search(codes: np.ndarray, queries: np.ndarray) -> object:
            return filled(HammingIndex(8 * codes.shape[1]), codes).search(queries, K)

        build_and_search(codes[:K], queries)  # so that compiling is not weighed
        peak = weigh(partial(build_and_search, codes, queries))
        case = f"Peak memory to index {n:,} codes of {bits} bits and search {QUERIES} queries"
        yield Measurement.of(case, "the codes alone", "MiB", peak, codes.nbytes)


def floats(n: int = 50_000, rounds: int = 3) -> Iterator[Measurement]:
    """The baseline that hashing is compared with has to be fast too."""
    rng = np.random.default_rng(0)
    faiss.omp_set_num_threads(thread_count())
    features = rng.standard_normal((n + QUERIES, FC7), np.float32)
    faiss.normalize_L2(features)
    ours, peer = (
        filled(index, features[:n]) for index in (FloatIndex(FC7), faiss.IndexFlatIP(FC7))
    )
    for count in BATCHES:
        searches = {
            "ours": partial(ours.search, features[n : n + count], K),
            "peer": partial(peer.search, features[n : n + count], K),
        }
        seconds = race(searches, rounds)
        yield Measurement.of(
            f"Top {K} of {n:,} × {FC7:,} floats, {BATCHES[count]}",
            "faiss IndexFlatIP",
            "ms",
            seconds["ours"],
            seconds["peer"],
            np.allclose(searches["ours"]()[0], 1 - searches["peer"]()[0], atol=1e-5),
        )
