"""Training a model into its folder, from new photos and from those of an earlier model."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from nearsight._core.errors import NearsightError
from nearsight._core.memory import memory_limit
from nearsight._core.progress import log
from nearsight._storage.artifacts import ArtifactStore
from nearsight._storage.atomic import checkpoint
from nearsight._storage.checkpoints import Checkpoints
from nearsight._storage.fingerprint import digest
from nearsight.annotation import _model_files
from nearsight.annotation._fisher_kernels import FisherKernels
from nearsight.annotation._kernel_annotator import PRECOMPUTED, KernelAnnotator
from nearsight.annotation._names import NameAnnotator
from nearsight.annotation._svm import KernelWeightedSVM
from nearsight.annotation._tags import folded
from nearsight.annotation.labelled import Photos, concept_matrix
from nearsight.datasets import Item
from nearsight.encoders import Encoder
from nearsight.encoders.stored import features_of

MIN_PHOTOS, MIN_RELIABLE_POSITIVES = 4, 5
BYTES_PER_PAIR = 64  # of photos: nine float32 Gram matrices, and LIBSVM's copies
BYTES_PER_PHOTO = 50_000  # under `best`: its distances to the landmarks, and their principal parts


@dataclass(frozen=True)
class Earlier:
    """The model that is being changed: the folder of its files, and its photos."""

    folder: Path
    photos: Photos


def train(
    store: ArtifactStore,
    photos: Photos,
    metadata: dict[str, Any],
    visual: Encoder | FisherKernels | None,
    earlier: Earlier | None = None,
) -> dict[str, int]:
    """Write a model, and return the number of positives of each concept.

    `visual` encodes the photos that `earlier` lacks. It also reads any names in `metadata`.
    """
    items = list(photos.values())
    concepts, truth = concept_matrix(items, metadata["concepts"])
    named = set(map(folded, metadata.get("names", ())))
    names = [concept if folded(concept) in named else None for concept in concepts]
    is_unnamed = [name is None for name in names]
    _warn_of_rare_concepts(list(compress(concepts, is_unnamed)), truth[:, is_unnamed])
    rows = {content: row for row, content in enumerate(earlier.photos if earlier else ())}
    sources = [rows.get(content, item.file) for content, item in photos.items()]

    # The estimators key their own checkpoints by their settings and code.
    key = digest(list(photos), metadata.get("fingerprint"), earlier and earlier.folder.name)
    with store.writing(key, earlier.folder if earlier else None) as (work, stored_metadata):
        memory, tags = work / "checkpoints", [item.tags for item in items]
        annotator = KernelAnnotator(
            svm=KernelWeightedSVM(random_state=metadata["seed"]), memory=memory
        )
        if isinstance(visual, FisherKernels):
            fisher, distances = _fisher_distances(visual, sources, memory, earlier)
            annotator.set_params(kernels=PRECOMPUTED).fit(distances, truth, tags)
            del distances  # they may be maps of files that are about to be deleted
        else:
            file, features = work / _model_files.FEATURES, None
            if items:
                features = np.array(checkpoint(file, lambda: _features(visual, sources, earlier)))
            annotator.set_params(by_name=NameAnnotator(visual) if any(names) else None)
            annotator.fit(features, truth if items else None, tags, names if any(names) else None)
        _model_files.write_annotator(work, annotator, photos)
        if isinstance(visual, FisherKernels):  # It moves checkpoints away, so it comes last.
            _model_files.write_fisher_kernels(work, fisher)
        if memory.exists():
            shutil.rmtree(memory)
        stored_metadata |= metadata | {"photos": len(photos), "concepts": concepts}
    return dict(zip(concepts, truth.sum(axis=0).tolist(), strict=True))


def _features(
    encoder: Encoder | None, sources: list[Path | int], earlier: Earlier | None
) -> np.ndarray:
    files = [source for source in sources if isinstance(source, Path)]
    new = iter(features_of(files, encoder) if files else ())
    stored = (
        np.load(earlier.folder / _model_files.FEATURES)
        if earlier and earlier.photos
        else np.empty(0)
    )
    return np.stack(
        [stored[source] if isinstance(source, int) else next(new) for source in sources]
    )


def _fisher_distances(
    kernels: FisherKernels, sources: list[Path | int], memory: Path, earlier: Earlier | None
) -> tuple[FisherKernels, list[np.ndarray]]:
    if not earlier:
        return kernels, kernels.set_params(memory=memory).fit_transform(sources)
    checkpoints = Checkpoints.under(memory, "fisher", FisherKernels)
    kernels = kernels._changed(sources, checkpoints)
    return kernels, kernels._training.training_distances(checkpoints)


def check_size(name: str, items: Sequence[Item], method: str) -> None:
    if len(items) < MIN_PHOTOS:
        raise NearsightError(
            f"{name} has {len(items)} readable photos, and {MIN_PHOTOS} are needed."
        )
    if not any(item.labels for item in items):
        raise NearsightError(f"{name} has no labels. A table needs a 'labels' column.")
    growth, limit = "their number", int(memory_limit() / BYTES_PER_PHOTO)
    if method == "paper":
        growth, limit = "the square of their number", int((memory_limit() / BYTES_PER_PAIR) ** 0.5)
    if len(items) > limit:
        raise NearsightError(
            f"{name} has {len(items):,} photos. Memory grows with {growth}, and this machine's "
            f"allows {limit:,}. Train on a part."
        )


def _warn_of_rare_concepts(concepts: Sequence[str], truth: np.ndarray) -> None:
    counts, few = truth.sum(axis=0), MIN_RELIABLE_POSITIVES
    for which, message in (
        (counts == 0, "No training photo has these concepts, so they are never given"),
        (counts == len(truth), "Every training photo has these concepts, so they are always given"),
        (
            (counts > 0) & (counts < few),
            f"Fewer than {few} photos have these, so they are unreliable",
        ),
    ):
        if which.any():
            log.warning("%s: %s.", message, ", ".join(map(repr, compress(concepts, which))))
