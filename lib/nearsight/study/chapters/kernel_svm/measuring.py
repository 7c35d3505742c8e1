"""The distances between a labelled dataset's photos, by `FisherKernels`, kept in the cache."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nearsight._core.errors import NearsightError
from nearsight._core.progress import SkipReport, progress
from nearsight._core.threads import spans
from nearsight._storage.cache import cache_folder
from nearsight._storage.checkpoints import Checkpoints
from nearsight._storage.fingerprint import digest
from nearsight.annotation import FisherKernels, manhattan_distances
from nearsight.annotation.labelled import concept_matrix, readable_photos
from nearsight.datasets import Item
from nearsight.fisher.patches import suited_patches
from nearsight.study.inputs import Inputs
from nearsight.study.splits import open_dataset

KINDS = ("sift", "colour")
PHOTOS_PER_BATCH = 64


class Kernels(NamedTuple):
    """For each kernel, its values among the training photos, and from the test photos to those."""

    train: list[np.ndarray]
    test: list[np.ndarray]

    def only(self, *numbers: int) -> "Kernels":
        return Kernels([self.train[k] for k in numbers], [self.test[k] for k in numbers])

    def joined(self, other: "Kernels") -> "Kernels":
        return Kernels(self.train + other.train, self.test + other.test)


@dataclass(frozen=True)
class Measured:
    """`visual` has the paper's eight kernels.

    `exact` and `linear` are for the two whole-picture vectors in float32: their Manhattan distances
    and their dot products.
    """

    name: str
    concepts: list[str]
    train: list[Item]
    test: list[Item]
    train_truth: np.ndarray
    test_truth: np.ndarray
    visual: Kernels
    exact: Kernels
    linear: Kernels
    fisher: FisherKernels

    @property
    def tags(self) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
        """Those of the training photos, and of the test photos."""
        return [item.tags for item in self.train], [item.tags for item in self.test]


def measure(inputs: Inputs) -> Measured:
    settings, skip = inputs.settings, SkipReport()
    dataset = open_dataset(settings.labelled, settings.data, ("train", "test"), captioned=False)
    train_photos, pixels = readable_photos(dataset.split("train")[: settings.most_training], skip)
    test_photos, _ = readable_photos(dataset.split("test"), skip)
    train, test = list(train_photos.values()), list(test_photos.values())
    concepts, truth = concept_matrix(train + test, dataset.concepts)
    if not concepts:
        raise NearsightError(f"{dataset.name} has no labels.")
    contents, tags = [list(train_photos), list(test_photos)], [item.tags for item in train + test]
    inputs.record(dataset.name, len(truth), digest(*contents, truth, tags), skip.messages)

    fisher = FisherKernels(
        settings.n_components,
        keep_whole=True,
        memory=cache_folder(),
        random_state=settings.seed,
        **suited_patches(pixels),
    )
    checkpoints = Checkpoints.under(cache_folder(), "annotation", _compare, fisher, contents)
    on_training = fisher.fit_transform([item.file for item in train])
    names = ["test", *(f"{form}-{kind}" for kind in KINDS for form in ("exact", "linear"))]
    compare = partial(_compare, fisher, [item.file for item in test], checkpoints)
    on_test, *wholes = checkpoints.arrays(names, compare)
    n = len(train)
    exact, linear = (
        Kernels([matrix[:n] for matrix in form], [matrix[n:] for matrix in form])
        for form in (wholes[0::2], wholes[1::2])
    )
    visual = Kernels(on_training, list(on_test))
    return Measured(
        dataset.name, concepts, train, test, truth[:n], truth[n:], visual, exact, linear, fisher
    )


def _compare(
    fisher: FisherKernels, files: list[Path], checkpoints: Checkpoints
) -> list[np.ndarray]:
    """The test photos' eight kernels. Then, for each kind, all photos' exact and linear ones."""

    def encode(batch: slice) -> list[np.ndarray]:
        sift, colour = fisher.encode(files[batch])
        return [fisher.distances(sift, colour), sift[:, 0], colour[:, 0]]

    batches = spans(len(files), PHOTOS_PER_BATCH)
    names = [[f"batch-{n}-{part}" for part in ("distances", *KINDS)] for n in range(len(batches))]
    with progress(len(files), "Test photos", "photos") as bar:
        for batch_names, batch in zip(names, batches, strict=True):
            checkpoints.arrays(batch_names, partial(encode, batch))
            bar.update(batch.stop - batch.start)

    distances, *wholes = zip(*names, strict=True)
    results = [np.concatenate(list(map(checkpoints.load, distances)), axis=1)]
    for kind, whole_names in zip(KINDS, wholes, strict=True):
        vectors = np.vstack([fisher.whole_vectors(kind), *map(checkpoints.load, whole_names)])
        train, test = np.split(vectors, [-len(files)])
        exact = np.r_[manhattan_distances(train), manhattan_distances(test, train)]
        results += [exact.astype(np.float32), vectors @ train.T]
    for name in np.ravel(names):
        checkpoints.discard(name)
    return results
