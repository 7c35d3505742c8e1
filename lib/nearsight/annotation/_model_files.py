"""A fitted `KernelAnnotator` as the files of a model. docs/annotation.md describes them."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from nearsight._storage.artifacts import ArtifactStore
from nearsight.annotation._feature_kernels import FeatureKernels
from nearsight.annotation._fisher_kernels import FisherKernels
from nearsight.annotation._kernel_annotator import KernelAnnotator
from nearsight.annotation._names import NameAnnotator
from nearsight.annotation._pooling import KINDS, shard_names
from nearsight.annotation._svm import FITTED, KernelWeightedSVM
from nearsight.annotation._tags import TagKernel, plain_tags
from nearsight.annotation.labelled import Photos
from nearsight.datasets import Item
from nearsight.fisher.state import dump_encoder, load_encoder

FEATURES, SVMS, TAGS, PHOTOS = "deep.npy", "svm.safetensors", "tags.json", "photos.json"
LANDMARKS, NAMES = "landmarks", ("names.shares", "names.coef_", "names.intercept_")


def write_annotator(folder: Path, annotator: KernelAnnotator, photos: Photos) -> None:
    """Everything but the visual kernels."""
    svms = {"visual": annotator.visual_svm_, "tagged": annotator.tagged_svm_}
    arrays = {
        f"{name}.{key}": np.array(getattr(svm, key), order="C")
        for name, svm in svms.items()
        if svm is not None
        for key in FITTED
    }
    if annotator.landmarks_ is not None:
        arrays[LANDMARKS] = annotator.landmarks_
    if annotator.name_shares_ is not None:
        values = annotator.name_shares_, annotator._by_name.coef_, annotator._by_name.intercept_
        arrays |= zip(NAMES, map(np.ascontiguousarray, values), strict=True)
    (folder / SVMS).write_bytes(save(arrays))
    (folder / TAGS).write_text(json.dumps([plain_tags(item.tags) for item in photos.values()]))
    rows = [[item.id, content, item.labels] for content, item in photos.items()]
    (folder / PHOTOS).write_text(json.dumps(rows))


def write_fisher_kernels(folder: Path, kernels: FisherKernels) -> None:
    """The vectors are large, so they are moved out of the estimator's checkpoints, not copied."""
    assert kernels._checkpoints.folder
    for kind, encoder in zip(KINDS, kernels.encoders_, strict=True):
        (folder / f"{kind}.safetensors").write_bytes(dump_encoder(encoder))
    for number in range(len(kernels._training.spans)):
        for name in shard_names(number):
            (kernels._checkpoints.folder / f"{name}.npy").replace(folder / f"{name}.npy")


def read_fisher_kernels(
    store: ArtifactStore, folder: Path, n_photos: int, device: str
) -> FisherKernels:
    with store.checked():
        encoders = [load_encoder(folder / f"{kind}.safetensors", device) for kind in KINDS]
    sift = encoders[0]
    kernels = FisherKernels(sift.n_components, step=sift.step, cells=sift.cells, device=device)
    kernels.encoders_ = encoders
    return kernels._use(partial(store.map_array, folder), n_photos)


def read_annotator(
    store: ArtifactStore, folder: Path, metadata: dict[str, Any], device: str
) -> KernelAnnotator:
    with store.checked():
        annotator, arrays = KernelAnnotator(), load_file(folder / SVMS)
        tag_lists = json.loads((folder / TAGS).read_bytes())
        annotator.landmarks_, annotator.name_shares_ = arrays.get(LANDMARKS), arrays.get(NAMES[0])
        rows = arrays.get(LANDMARKS, range(len(tag_lists)))
        annotator._tags = TagKernel(tag_lists[row] for row in rows)
        if annotator.name_shares_ is not None:
            annotator._by_name = by_name = NameAnnotator()
            by_name.coef_, by_name.intercept_ = (arrays[name] for name in NAMES[1:])
        if not metadata["photos"]:
            annotator.visual_svm_ = annotator.tagged_svm_ = None
            return annotator
        if metadata["method"] == "best":
            kernels = FeatureKernels().fit(np.load(folder / FEATURES)[rows])
        else:
            kernels = read_fisher_kernels(store, folder, metadata["photos"], device)
        annotator.kernels = annotator.kernels_ = kernels

        def svm(name: str) -> KernelWeightedSVM:
            return KernelWeightedSVM()._restore([arrays[f"{name}.{key}"] for key in FITTED])

        annotator.visual_svm_ = visual = svm("visual")
        annotator.tagged_svm_ = svm("tagged") if annotator._tags else None
        if not annotator._tags and store.stored_version() < 3:
            # These formats have a tag kernel, with no weight, even if no photo had a tag.
            visual.means_, visual.coef_ = visual.means_[:-1], visual.coef_[:-1]
            visual.weights_ = visual.weights_[:, :-1]
    return annotator


def read_photos(folder: Path) -> Photos:
    """The training photos, without their files: their vectors are stored."""
    rows, tag_lists = (json.loads((folder / name).read_bytes()) for name in (PHOTOS, TAGS))
    return {
        content: Item(photo_id, Path(), labels=tuple(labels), tags=tuple(tags))
        for (photo_id, content, labels), tags in zip(rows, tag_lists, strict=True)
    }
