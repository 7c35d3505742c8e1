"""`nearsight bench`: our kernels against their peers, in the same run."""

from collections.abc import Callable, Iterator

from nearsight.study.benchmarks import captions, corpus, search
from nearsight.study.benchmarks.measurement import Measurement

BENCHMARKS: dict[str, Callable[[], Iterator[Measurement]]] = {
    "hamming": search.hamming,
    "memory": search.memory,
    "float": search.floats,
    "consensus": captions.consensus_speed,
    "corpus": corpus.large_corpus,
}
