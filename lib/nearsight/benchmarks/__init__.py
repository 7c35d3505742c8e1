"""`nearsight bench`: our code against its peers, in the same run."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from nearsight._core.progress import log
from nearsight.benchmarks import annotation, captions, encoding, fisher, scale, text, waiting
from nearsight.benchmarks.baseline import with_versions
from nearsight.study.chapters.gmm_fisher_gpu.photos import workload
from nearsight.study.chapters.gmm_fisher_gpu.workload import Workload
from nearsight.study.report.measurement import Measurement
from nearsight.study.timing import in_child_process

__all__: list[str] = []


@lru_cache(1)
def _photos(data: Path) -> Workload:
    return workload(data / "photos", 32)


def _against_faiss(module: str, name: str) -> Iterator[Measurement]:
    if find_spec("faiss"):
        yield from in_child_process(_measurements, module, name)
    else:
        log.warning("faiss is not installed, so this benchmark has no peer.")


def _measurements(module: str, name: str) -> list[Measurement]:
    return list(getattr(import_module(f"{__name__}.{module}"), name)())


BENCHMARKS: dict[str, Callable[[Path], Iterator[Measurement]]] = {
    "hamming": lambda data: _against_faiss("search", "hamming"),
    "memory": lambda data: _against_faiss("search", "memory"),
    "float": lambda data: _against_faiss("search", "floats"),
    "consensus": lambda data: captions.consensus_speed(),
    "corpus": lambda data: _against_faiss("corpus", "large_corpus"),
    "scale": lambda data: scale.coco_size(),
    "commands": lambda data: with_versions(waiting.commands),
    "add-again": lambda data: with_versions(waiting.adding_again),
    "add-one": lambda data: waiting.adding_one(),
    "encoding": lambda data: with_versions(encoding.networks, _photos(data).pictures[:16]),
    "describing": lambda data: with_versions(encoding.fisher_vectors, _photos(data).pictures[:16]),
    "em": lambda data: fisher.em(_photos(data)),
    "fisher": lambda data: fisher.vectors(_photos(data)),
    "sift": lambda data: fisher.dense_sift(_photos(data)),
    "manhattan": lambda data: _against_faiss("annotation", "manhattan"),
    "annotation": lambda data: annotation.paper_size(),
    "library": lambda data: annotation.library_size(),
    "text": lambda data: text.large_collection(),
}
