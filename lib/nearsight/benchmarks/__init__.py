"""`nearsight bench`: our kernels against their peers, in the same run."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

from nearsight.benchmarks import (
    annotation,
    captions,
    corpus,
    encoding,
    fisher,
    scale,
    search,
    text,
)
from nearsight.study.chapters.gmm_fisher_gpu.photos import workload
from nearsight.study.chapters.gmm_fisher_gpu.workload import Workload
from nearsight.study.report.measurement import Measurement

__all__: list[str] = []


@lru_cache(1)
def _photos(data: Path) -> Workload:
    return workload(data / "photos", 32)


BENCHMARKS: dict[str, Callable[[Path], Iterator[Measurement]]] = {
    "hamming": lambda data: search.hamming(),
    "memory": lambda data: search.memory(),
    "float": lambda data: search.floats(),
    "consensus": lambda data: captions.consensus_speed(),
    "corpus": lambda data: corpus.large_corpus(),
    "scale": lambda data: scale.coco_size(),
    "encoding": lambda data: encoding.encoding(_photos(data).pictures),
    "em": lambda data: fisher.em(_photos(data)),
    "fisher": lambda data: fisher.vectors(_photos(data)),
    "sift": lambda data: fisher.dense_sift(_photos(data)),
    "manhattan": lambda data: annotation.manhattan(),
    "annotation": lambda data: annotation.paper_size(),
    "text": lambda data: text.large_collection(),
}
