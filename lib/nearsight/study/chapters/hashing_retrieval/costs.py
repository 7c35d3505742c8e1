"""What search costs in memory and time, at the 4,096 dimensions of fc7 (Du et al., 4.2 and 4.3).

Exhaustive search does the same work whatever the values, so the features and codes are random.
"""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nearsight._core.progress import progress
from nearsight._core.threads import spans, thread_count
from nearsight.hashing import FloatIndex, HammingIndex
from nearsight.study.report import style
from nearsight.study.report.claims import Ratio
from nearsight.study.timing import array_bytes, in_child_process, race

FC7 = 4096
K = 100
BATCHES = (1, 32)
MAX_FLOATS = 125_000  # 2 GB, far more than any processor's cache
PAPER_CORPORA = {"MSVD (Y2T)": 1_970, "COCO 2014": 123_287}
FLOATS, CODES, SHORT_CODES = "4,096 floats", "512 bits", "64 bits"
FAISS = f"{CODES}, faiss"

Index = TypeVar("Index")


def filled(index: Index, data: np.ndarray) -> Index:
    index.add(data)  # type: ignore[attr-defined]
    return index


def random_codes(n: int, n_bits: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(256, size=(n, n_bits // 8), dtype=np.uint8)


def memory(seed: int, n: int = 8192) -> pd.DataFrame:
    """Table 2: the bytes that each index really allocates for an item, scaled to the corpora."""
    rng = np.random.default_rng(seed)
    indexes = {
        FLOATS: filled(FloatIndex(FC7), rng.random((n, FC7), np.float32)),
        CODES: filled(HammingIndex(512), random_codes(n, 512, rng)),
        SHORT_CODES: filled(HammingIndex(64), random_codes(n, 64, rng)),
    }
    sizes = pd.Series({name: array_bytes(index) / n for name, index in indexes.items()})
    corpora = {f"{name}, MiB": sizes * count / 2**20 for name, count in PAPER_CORPORA.items()}
    return pd.DataFrame({"bytes an item": sizes, **corpora}).rename_axis("stored as").reset_index()


def _float_search(size: int, rng: np.random.Generator) -> Callable[[np.ndarray], object]:
    """Past `MAX_FLOATS`, an equal part of the corpus is scanned once for each such part."""
    passes = -(-size // MAX_FLOATS)
    index = FloatIndex(FC7)
    for rows in spans(size // passes, 8192):
        index.add(rng.random((rows.stop - rows.start, FC7), np.float32))
    return lambda queries: [index.search(queries, K) for _ in range(passes)]


def search_times(sizes: Sequence[int], seed: int, rounds: int = 5) -> pd.DataFrame:
    """Fig. 5: milliseconds a query for the top 100, with a row for each round.

    faiss has rows only if it is installed.
    """
    return in_child_process(_search_times, sizes, seed, rounds, bool(find_spec("faiss")))


def _faiss_index(codes: np.ndarray) -> Any:
    import faiss

    faiss.omp_set_num_threads(thread_count())
    return filled(faiss.IndexBinaryFlat(8 * codes.shape[1]), codes)


def _search_times(sizes: Sequence[int], seed: int, rounds: int, with_faiss: bool) -> pd.DataFrame:
    rng, rows = np.random.default_rng(seed), []
    with progress(len(sizes) * len(BATCHES), "Timing", "cases") as bar:
        for size in sizes:
            floats, codes = _float_search(size, rng), random_codes(size, 512, rng)
            ours, peer = filled(HammingIndex(512), codes), with_faiss and _faiss_index(codes)
            short = filled(HammingIndex(64), codes[:, :8])
            for batch in BATCHES:
                queries = random_codes(batch, 512, rng)
                searches = {
                    FLOATS: partial(floats, rng.random((batch, FC7), np.float32)),
                    **({FAISS: partial(peer.search, queries, K)} if peer else {}),
                    CODES: partial(ours.search, queries, K),
                    SHORT_CODES: partial(short.search, queries[:, :8], K),
                }
                rows += [
                    {"items": size, "batch": batch, "search": name, "ms": 1000 * duration / batch}
                    for name, seconds in race(searches, rounds, least=0.02).items()
                    for duration in seconds
                ]
                bar.update()
    return pd.DataFrame(rows)


@style.styled
def plot_times(times: pd.DataFrame) -> Figure:
    figure, (row,) = style.panels(1, len(BATCHES), 3.2, sharey=True)
    looks = {
        FLOATS: (style.BLACK, "s"),
        FAISS: (style.GREY, "x"),
        CODES: (style.GREEN, "o"),
        SHORT_CODES: (style.BLUE, "v"),
    }
    for axes, (batch, runs_of_batch) in zip(row, times.groupby("batch"), strict=True):
        for name, runs in runs_of_batch.groupby("search", sort=False):
            colour, marker = looks[name]
            style.band(axes, runs.groupby("items")["ms"], "median", colour, name, marker=marker)
        title = "One query at a time" if batch == 1 else f"{batch} queries at once"
        axes.set(title=title, xlabel="items in the corpus", yscale="log")
        style.plain_log_labels(axes)
        style.log_ticks(axes, runs_of_batch["items"])
    row[0].set_ylabel("milliseconds a query")
    style.shared_legend(figure)
    return figure


def memory_ratio(sizes: pd.DataFrame) -> Ratio:
    size = sizes.set_index("stored as")["bytes an item"]
    return Ratio("random vectors", "bytes, floats ÷ codes", [size[FLOATS]], [size[CODES]])


def time_ratio(times: pd.DataFrame, items: int, batch: int) -> Ratio:
    runs = times[(times["items"] == items) & (times["batch"] == batch)]
    floats, codes = (runs[runs["search"] == name]["ms"] for name in (FLOATS, CODES))
    return Ratio(f"{items:,} random vectors", "time, floats ÷ codes", floats, codes)
