"""A stored corpus of a million items: opening it, adding to it and captioning from it.

The features are random and short, which keeps the file near a gigabyte. Their length plays no part
in opening, search, look-up or consensus.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import faiss
import numpy as np

from nearsight._core.progress import progress
from nearsight._core.threads import spans
from nearsight.benchmarks.captions import generated_captions
from nearsight.captioning import Captioner
from nearsight.captioning.database import CorpusDatabase
from nearsight.datasets import Item
from nearsight.encoders import Encoder
from nearsight.encoders.timing import picture_batch
from nearsight.study.chapters.hashing_retrieval.costs import filled, random_codes
from nearsight.study.report.measurement import Measurement
from nearsight.study.timing import race, weigh

N_FEATURES, BITS, QUERIES = 64, 512, 256


class _Synthetic:
    """Stores of items with five generated captions each."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.rng = folder, np.random.default_rng(0)
        self._captions, self._numbers = generated_captions(20_000), count()

    def features(self, n: int) -> np.ndarray:
        return self.rng.standard_normal((n, N_FEATURES), np.float32)

    def items(self, n: int) -> tuple[list[Item], list[str], np.ndarray]:
        """New items, their content ids and their features."""
        names = [f"{next(self._numbers) * 2654435761 % 2**32:08x}" for _ in range(n)]  # unordered
        starts = self.rng.integers(len(self._captions) - 5, size=n)
        items = [
            Item(name, self.folder / f"{name}.jpg", tuple(self._captions[start : start + 5]))
            for name, start in zip(names, starts, strict=True)
        ]
        return items, names, self.features(n)

    def store(self, n: int) -> CorpusDatabase:
        store = CorpusDatabase(self.folder / str(n))
        with store.creating(Encoder(), "middle") as tables, progress(n, "Storing", "items") as bar:
            for span in spans(n, 10_000):
                tables.insert(*self.items(span.stop - span.start))
                bar.update(span.stop - span.start)
            tables.refit("lsh", BITS)
        return store

    def add(self, store: CorpusDatabase) -> None:
        with store.writing() as tables:
            tables.insert(*self.items(100))


def _open(store: CorpusDatabase) -> Captioner:
    return Captioner(store.folder, method="paper")


def large_corpus(
    n: int = 1_000_000, encoder: str = "resnet50", rounds: int = 7
) -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as folder:
        synthetic = _Synthetic(Path(folder))
        large, small = synthetic.store(n), synthetic.store(n // 100)

        peer_file = f"{folder}/codes.faiss"
        codes = random_codes(n, BITS, synthetic.rng)
        faiss.write_index_binary(filled(faiss.IndexBinaryFlat(BITS), codes), peer_file)
        opening = {
            "ours": partial(_open, large),
            "peer": partial(faiss.read_index_binary, peer_file),
        }
        case, seconds = f"Opening a corpus of {n:,} items", race(opening, rounds)
        yield Measurement.of(
            case, "faiss reading the bare codes", "ms", seconds["ours"], seconds["peer"]
        )

        queries = synthetic.features(QUERIES)
        _open(small).caption_features(queries)  # so that compiling is not weighed
        peak = weigh(lambda: _open(large).caption_features(queries))
        case = f"Peak memory to open it and caption {QUERIES} queries"
        yield Measurement.of(case, "the codes alone", "MiB", peak, codes.nbytes)

        forward, n_pictures = picture_batch(Encoder(encoder, device="cpu"))
        work: dict[str, Callable[[], object]] = {
            "ours": partial(_open(large).caption_features, queries),
            "peer": forward,
        }
        ours, network = race(work, rounds, least=0.5).values()
        case, peer = "Its search, look-up and consensus, a query", f"a forward pass of {encoder}"
        yield Measurement.of(case, peer, "ms", ours / QUERIES, network / n_pictures)

        adding = {"ours": partial(synthetic.add, large), "peer": partial(synthetic.add, small)}
        peer, seconds = f"the same at {n // 100:,} items", race(adding, rounds)
        yield Measurement.of(
            "Adding 100 encoded items to it", peer, "ms", seconds["ours"], seconds["peer"]
        )
