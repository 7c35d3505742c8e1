"""A dataset's distances, by the stages of `annotate train`, kept in the cache."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from nearsight._core.errors import NearsightError
from nearsight._core.progress import progress
from nearsight._core.threads import spans
from nearsight._storage.atomic import checkpoint
from nearsight._storage.cache import cache_folder, source_digest
from nearsight._storage.fingerprint import digest
from nearsight.annotation import manhattan_distances
from nearsight.annotation._tags import Tags, folded
from nearsight.annotation._training import concept_matrix, readable
from nearsight.annotation._visual import SHARD, Shard, Visual, fit_encoders
from nearsight.datasets import Item
from nearsight.media.photos import Photos
from nearsight.study.chapter import Chapter
from nearsight.study.splits import open_dataset


@dataclass(frozen=True)
class Measured:
    """Distances to the training photos. Each array has their rows first, then the test photos'.

    `exact` and `linear` are for the two whole-picture vectors in float32: their Manhattan distances
    and their dot products.
    """

    name: str
    key: str
    concepts: list[str]
    train: list[Item]
    test: list[Item]
    truth: np.ndarray
    distances: list[np.ndarray]
    exact: list[np.ndarray]
    linear: list[np.ndarray]
    tags: Tags
    visual: Visual

    @property
    def test_truth(self) -> np.ndarray:
        return self.truth[len(self.train) :]


class _KeepingWholes(Visual):
    """Also saves each shard's whole-picture vectors before they are rounded."""

    def vectors(self, pictures: Iterable[object]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        self._wholes = []
        for kinds in super().vectors(pictures):
            self._wholes.append(np.concatenate([own[0] for own in kinds]))
            yield kinds

    def _numbered_shard(self, pictures: Iterable[object], name: str) -> Shard:
        shard = self.shard(pictures)
        checkpoint(self._folder / f"whole-{name}.npy", lambda: np.array(self._wholes))
        return shard


def measure(chapter: Chapter) -> Measured:
    profile, seed = chapter.profile, chapter.seeds[0]
    dataset = open_dataset(profile.labelled, chapter.data, ("train", "test"), captioned=False)
    skipped: list[str] = []
    train, contents, pixels = readable(dataset.split("train")[: profile.most_training], skipped)
    test, test_contents, _ = readable(dataset.split("test"), skipped)
    concepts, truth = concept_matrix(train + test, dataset.concepts)
    if not concepts:
        raise NearsightError(f"{dataset.name} has no labels.")
    tag_lists = [sorted(map(folded, item.tags)) for item in train + test]
    key = digest(contents, test_contents, truth, tag_lists)
    chapter.record_data(dataset.name, len(truth), key, skipped)

    code = source_digest("fisher", "annotation/_visual.py", "study/annotation/measuring.py")
    folder = (
        cache_folder()
        / f"annotation-{digest(contents, test_contents, profile.n_components, seed, code)}"
    )
    folder.mkdir(parents=True, exist_ok=True)
    photos = [Photos([item.file for item in own]) for own in (train, test)]
    fit_encoders(folder, photos[0], profile.n_components, pixels, "auto", seed)
    if not (folder / "linear-1.npy").exists():
        _compute(folder, *photos)
    tags = Tags(item.tags for item in train)
    visual, exact, linear = (
        [np.load(file, mmap_mode="r") for file in sorted(folder.glob(f"{name}-?.npy"))]
        for name in ("kernel", "exact", "linear")
    )
    textual = np.r_[tags.distances(), tags.distances([item.tags for item in test])]
    return Measured(
        *(dataset.name, digest(key, folder.name), concepts, train, test, truth),
        *([*visual, textual], exact, linear, tags, Visual(folder, len(train))),
    )


def _compute(folder: Path, train: Photos, test: Photos) -> None:
    visual, n = _KeepingWholes(folder, len(train)), len(train)
    on_training = visual.store(train).training_distances()

    def test_block(number: int, span: slice) -> np.ndarray:
        pictures = (test[i] for i in range(span.start, span.stop))
        return visual.distances(visual._numbered_shard(pictures, f"test-{number}"))

    on_test = []
    with progress(len(test), "Test photos", "photos") as bar:
        for number, span in enumerate(spans(len(test), SHARD)):
            file = folder / f"distances-test-{number}.npy"
            on_test.append(checkpoint(file, partial(test_block, number, span)))
            bar.update(span.stop - span.start)
    for k, own in enumerate(on_training):
        checkpoint(folder / f"kernel-{k}.npy", lambda: np.vstack([own, *(b[k] for b in on_test)]))  # noqa: B023

    names = [*map(str, range(len(spans(n, SHARD)))), *(f"test-{i}" for i in range(len(on_test)))]
    files, middle = (
        [folder / f"whole-{name}.npy" for name in names],
        2 * visual.encoders[0].gmm_.means_.size,
    )
    for kind, columns in enumerate((slice(middle), slice(middle, None))):
        vectors = np.vstack([np.load(file, mmap_mode="r")[:, columns] for file in files])
        exact = np.r_[
            manhattan_distances(vectors[:n]), manhattan_distances(vectors[n:], vectors[:n])
        ]
        checkpoint(folder / f"exact-{kind}.npy", exact.astype(np.float32).view)
        checkpoint(folder / f"linear-{kind}.npy", (vectors @ vectors[:n].T).view)
    visual.forget_distances()
    for file in files:
        file.unlink()
