"""From labelled photos to a stored model. docs/annotation.md describes its files."""

import json
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np
import psutil
from safetensors.numpy import load_file, save_file

from nearsight._core.checks import check_count, check_method
from nearsight._core.devices import find_cupy
from nearsight._core.errors import NearsightError
from nearsight._core.progress import SkipReport, log
from nearsight._storage.artifacts import model_store
from nearsight._storage.atomic import atomic_write, checkpoint
from nearsight._storage.cache import source_digest
from nearsight._storage.fingerprint import digest
from nearsight.annotation._deep import Deep
from nearsight.annotation._problem import Problem
from nearsight.annotation._svm import FITTED, KernelWeightedSVM
from nearsight.annotation._tags import Tags, folded, report_unsplit
from nearsight.annotation._visual import Visual, fit_encoders
from nearsight.datasets import Item
from nearsight.datasets.sources import Source, items_of
from nearsight.encoders import Encoder
from nearsight.encoders.stored import encoder_metadata, features_of
from nearsight.media.photos import Photos, survey

LEAST_PHOTOS, MOST_CONCEPTS, FEW = 4, 5000, 5
BYTES_A_PAIR = 64  # of photos: nine float32 Gram matrices, and LIBSVM's copies


@dataclass
class Trained:
    """How many `photos` it learned from, and each of its `concepts` with its number of positives.

    `skipped` says what is wrong with each of the other files."""

    photos: int
    concepts: dict[str, int]
    skipped: list[str] = field(default_factory=list)


def train_annotator(
    folder: str | Path,
    source: Source,
    *,
    split: str = "train",
    method: str = "best",
    n_components: int = 256,
    encoder: str | Encoder = "siglip",
    device: str = "auto",
    seed: int = 0,
) -> Trained:
    """Learn the `labels` of a source's photos. A model in `folder` is replaced once this is done.

    `best` judges pixels by the features of `encoder`, and `paper` by Fisher vectors of
    `n_components` Gaussians. An interrupted call resumes where it stopped.
    """
    check_method(method)
    check_count(n_components, "n_components")
    if method == "best" and n_components != 256:
        log.warning("The number of components counts only for the method paper.")
    find_cupy(device)
    network = Encoder(encoder, device=device) if isinstance(encoder, str) else encoder
    model_store(folder).check_writable()
    dataset, items = items_of(source, split, "labels")
    _check_size(dataset.name, items)
    skipped: list[str] = []
    listed, _ = concept_matrix(items, dataset.concepts)  # a concept outlives its unreadable photos
    report_unsplit(listed, "label")
    report_unsplit((tag for item in items for tag in item.tags), "tag")
    items, contents, pixels = readable(items, skipped)
    _check_size(dataset.name, items)
    concepts, truth = concept_matrix(items, listed)
    _report_rare(concepts, truth)

    code = source_digest("fisher", "annotation/_visual.py")
    key = digest(contents, n_components, seed, code, method == "best" and network.fingerprint)
    with model_store(folder).writing(key) as (work, facts):
        files, tags = [item.file for item in items], Tags(item.tags for item in items)
        if method == "best":
            features = checkpoint(work / "deep.npy", lambda: features_of(files, network))
            write_svms(work, list(Deep(features).distances()), tags, truth, seed)
            facts |= encoder_metadata(network)
        else:
            fit_encoders(work, Photos(files), n_components, pixels, device, seed)
            visual = Visual(work, len(files), device).store(Photos(files))
            write_svms(work, visual.training_distances(), tags, truth, seed)
            visual.forget_distances()
        (work / "tags.json").write_text(json.dumps(tags.photos))
        facts |= {"method": method, "photos": len(files), "concepts": concepts}
    return Trained(
        len(items), dict(zip(concepts, truth.sum(axis=0).tolist(), strict=True)), skipped
    )


def write_svms(
    folder: Path, distances: list[np.ndarray], tags: Tags, truth: np.ndarray, seed: int
) -> None:
    """One set on all the kernels, and one that needs only pixels."""
    problem = Problem([*distances, tags.distances()], truth, seed)
    stages = folder / f"stages-{digest(truth, tags.photos, source_digest('annotation'))}"
    stages.mkdir(exist_ok=True)
    if problem.halved.any():
        problem.singles = (
            checkpoint(stages / "scores.npy", lambda: problem.singles[0]),
            checkpoint(stages / "lengths.npy", lambda: problem.singles[1]),
        )
    arrays: dict[str, np.ndarray] = {}
    for name, n_kernels in {"visual": len(distances), "tagged": len(distances) + 1}.items():
        if name == "tagged" and not tags:
            continue
        if not (file := stages / f"{name}.safetensors").exists():
            svm = KernelWeightedSVM()._fit(problem, range(n_kernels))
            with atomic_write(file) as draft:
                save_file({key: np.array(getattr(svm, key), order="C") for key in FITTED}, draft)
        arrays |= {f"{name}.{key}": own for key, own in load_file(file).items()}
    save_file(arrays, folder / "svm.safetensors")
    for own in folder.glob("stages-*"):
        shutil.rmtree(own)


def readable(items: Sequence[Item], skipped: list[str]) -> tuple[list[Item], list[str], float]:
    """The photos that can be read, each once; their content ids; and their median size."""
    skip = SkipReport(skipped.append)
    distinct: dict[str, Item] = {}
    sizes = []
    for place, content, pixels in survey([item.file for item in items], skip):
        item, first = items[place], distinct.get(content)
        distinct[content] = (
            replace(first, labels=first.labels + item.labels, tags=first.tags + item.tags)
            if first
            else item
        )
        sizes.append(pixels)
    return list(distinct.values()), list(distinct), float(np.median(sizes or [0]))


def concept_matrix(
    items: Sequence[Item], listed: Sequence[str] = ()
) -> tuple[list[str], np.ndarray]:
    """Names and (photos, concepts) truth. Of a label's spellings, the commonest is its name."""
    names = {folded(name): name for name in listed}
    for name, _ in Counter(label for item in items for label in item.labels).most_common():
        names.setdefault(folded(name), name)
    if len(names) > MOST_CONCEPTS:
        raise NearsightError(f"There are {len(names):,} labels; the limit is {MOST_CONCEPTS:,}.")
    columns = {name: column for column, name in enumerate(sorted(names))}
    truth = np.zeros((len(items), len(names)), bool)
    for row, item in enumerate(items):
        truth[row, [columns[folded(label)] for label in item.labels]] = True
    return [names[name] for name in columns], truth


def _check_size(name: str, items: Sequence[Item]) -> None:
    if len(items) < LEAST_PHOTOS:
        raise NearsightError(
            f"{name} has {len(items)} readable photos, and {LEAST_PHOTOS} are needed."
        )
    if not any(item.labels for item in items):
        raise NearsightError(f"{name} has no labels. A table needs a 'labels' column.")
    most = int((psutil.virtual_memory().total / BYTES_A_PAIR) ** 0.5)
    if len(items) > most:
        raise NearsightError(
            f"{name} has {len(items):,} photos. Memory grows with the square of their number, and "
            f"this machine's allows {most:,}. Train on a part."
        )


def _report_rare(concepts: Sequence[str], truth: np.ndarray) -> None:
    counts = truth.sum(axis=0)
    for which, words in (
        (counts == 0, "No training photo has these concepts, so they are never given"),
        (counts == len(truth), "Every training photo has these concepts, so they are always given"),
        (
            (counts > 0) & (counts < FEW),
            f"Fewer than {FEW} photos have these, so they are unreliable",
        ),
    ):
        if which.any():
            log.warning("%s: %s.", words, ", ".join(map(repr, compress(concepts, which))))
