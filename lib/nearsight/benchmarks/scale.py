"""The heavy stages of the `paper` profile at COCO's size and at a tenth of it, on synthetic data.

Each stage is the study's own code, in a process of its own with an empty cache. Its memory is all
that the process holds, the features and captions included.
"""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from nearsight._core.threads import spans
from nearsight.captioning import Captioner
from nearsight.captioning.database import CorpusDatabase
from nearsight.datasets import Item
from nearsight.encoders import Encoder
from nearsight.metrics import CaptionScorer
from nearsight.study.chapters.video_captioning import vocabulary
from nearsight.study.experiments import NN, Method, nearest, predict_grid
from nearsight.study.report.measurement import Measurement
from nearsight.study.runner.profiles import PROFILES
from nearsight.study.splits import Part
from nearsight.study.timing import peak_memory

ITEMS, QUERIES, FEATURES = 123_287, 20_252, 4096
CATEGORIES, WORDS = 80, 25_000
PAPER = PROFILES["paper"]


def synthetic(n: int, n_features: int, seed: int) -> Part:
    """Three categories shape an item's features. Its five captions draw words by Zipf's law."""
    rng, shared_rng = np.random.default_rng(seed), np.random.default_rng(0)
    patterns = shared_rng.random((CATEGORIES, n_features), np.float32)
    labels, features = rng.integers(CATEGORIES, size=(n, 3)), np.empty((n, n_features), np.float32)
    for rows in spans(n, 1024):
        block = features[rows]
        block[:] = patterns[labels[rows]].mean(axis=1) + rng.random(block.shape, np.float32)
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    words = np.array([f"w{rank}" for rank in range(WORDS)], object)
    lengths = rng.integers(8, 14, size=(n, 5)).tolist()
    items = []
    for row in range(n):
        drawn = words[rng.zipf(1.3, (5, 13)) % WORDS]
        captions = tuple(
            " ".join(text[:end]) for text, end in zip(drawn, lengths[row], strict=True)
        )
        items.append(Item(str(row), Path(f"/{row}.jpg"), captions, tuple(map(str, labels[row]))))
    return Part(items, features)


def _search(method: Method) -> Callable[[Part, Part, Path], object]:
    return lambda corpus, queries, _: nearest(method, corpus, queries, 0, max(PAPER.ks))


def _sweep(corpus: Part, queries: Part, folder: Path) -> None:
    predict_grid(Method("LSH", PAPER.short_bits), corpus, queries, 0, PAPER.ks, PAPER.ms)


def _score(corpus: Part, queries: Part, folder: Path) -> None:
    CaptionScorer(queries.references).score(
        [captions[0] for captions in corpus.references[: len(queries)]]
    )


def _count(corpus: Part, queries: Part, folder: Path) -> None:
    vocabulary.ngram_counts([], {"corpus": corpus})
    vocabulary.coverage(queries, {"corpus": corpus})


def _store(corpus: Part, queries: Part, folder: Path) -> None:
    store = CorpusDatabase(folder / "corpus")
    with store.creating(Encoder(PAPER.encoder), "middle") as tables:
        for rows in spans(len(corpus), 1024):
            items = corpus.items[rows]
            tables.insert(items, [item.id for item in items], corpus.features[rows])
        tables.refit("sdh", PAPER.long_bits)
    Captioner(store.folder).caption_features(queries.features[:256])


STAGES = {
    "SDH: fit, hash and search": _search(Method("SDH", PAPER.long_bits)),
    "ITQ: fit, hash and search": _search(Method("ITQ", PAPER.long_bits)),
    "exact search": _search(NN),
    "one method's k–m sweep": _sweep,
    "scoring a caption for each query": _score,
    "n-grams and coverage": _count,
    "storing the corpus, and 256 best captions": _store,
}


def _run(stage: str, n_items: int, n_queries: int, n_features: int) -> tuple[float, int]:
    """Seconds and bytes."""
    parts = synthetic(n_items, n_features, 1), synthetic(n_queries, n_features, 2)
    with TemporaryDirectory() as folder:
        os.environ["NEARSIGHT_CACHE"], start = folder, time.perf_counter()
        peak = peak_memory(STAGES[stage], *parts, Path(folder))
        return time.perf_counter() - start, peak


def coco_size(
    n_items: int = ITEMS, n_queries: int = QUERIES, n_features: int = FEATURES
) -> Iterator[Measurement]:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as process:
        for stage in STAGES:
            tenth, full = (
                process.submit(_run, stage, n_items // part, n_queries // part, n_features).result()
                for part in (10, 1)
            )
            case = f"{n_items:,} items, {n_queries:,} queries: {stage}"
            yield Measurement.of(case, "at a tenth of both", "s", full[0], tenth[0])
            yield Measurement.of("Its peak memory", "at a tenth of both", "MiB", full[1], tenth[1])
