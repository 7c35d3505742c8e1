"""Building and changing a stored annotation model."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

from sklearn.utils import check_random_state

from nearsight._core.checks import check_count, check_method, is_large_loss
from nearsight._core.devices import find_cupy
from nearsight._core.errors import NearsightError
from nearsight._core.progress import OnSkip, SkipReport, ignore, log
from nearsight._core.wording import described
from nearsight._storage.artifacts import ArtifactStore, model_store
from nearsight._storage.ids import distinct_ids, report_unknown
from nearsight.annotation._fisher_kernels import FisherKernels
from nearsight.annotation._model_files import PHOTOS, read_fisher_kernels, read_photos
from nearsight.annotation._tags import folded
from nearsight.annotation._training import Earlier, check_size, train
from nearsight.annotation.labelled import (
    Photos,
    concept_matrix,
    merged,
    readable_photos,
    warn_of_separators,
)
from nearsight.datasets import Item
from nearsight.datasets.sources import Source, items_of, names
from nearsight.encoders.stored import (
    EncoderLike,
    as_encoder,
    check_can_add,
    encoder_metadata,
    optional_encoder,
    precision_of,
)
from nearsight.fisher.patches import suited_patches
from nearsight.media.views import store_html


@dataclass
class Trained:
    """What a model has learned from, after building it or adding to it.

    Attributes
    ----------
    photos : int
        The number of training photos.
    concepts : dict
        For each concept, the number of training photos that have it.
    skipped : list of str
        For each file that was left out, its name and what is wrong with it.
    """

    photos: int
    concepts: dict[str, int]
    skipped: list[str] = field(default_factory=list)


def build_model(
    folder: str | Path,
    source: Source | None = None,
    *,
    split: str = "train",
    method: str = "best",
    n_components: int = 256,
    encoder: EncoderLike = "siglip",
    device: str = "auto",
    seed: int = 0,
    force: bool = False,
    on_skip: OnSkip = ignore,
    precision: str | None = None,
    concepts: str | Iterable[str] = (),
) -> Trained:
    """Learn the labels of some photos, or names alone, as `nearsight annotate build` does.

    It fits a `KernelAnnotator` and stores it. An interrupted call resumes where it stopped.
    `train_annotator` is another name for this function, and `Annotator` has an example.

    Parameters
    ----------
    folder : str or Path
        Where to store the model. One that is there stays in use until the new one is complete.
    source : str, Path, Dataset, iterable of Item, or None, default=None
        A table, a dataset's folder, a folder of photos with keywords, or the items themselves. It
        may be left out if there are `concepts`.
    split : str, default="train"
        The split to take: "train", "tune", "test" or "all".
    method : {"best", "paper"}, default="best"
        `FeatureKernels` on a network's features, or `FisherKernels`.
    n_components : int, default=256
        For `paper`: the number of Gaussians.
    encoder : str, Path, callable or Encoder, default="siglip"
        For `best`: a network, a function or a features file, as `Encoder` takes them.
    device : {"auto", "cpu", "cuda", "mps"}, default="auto"
        Where to compute.
    seed : int, default=0
        The seed of the mixtures, and of the split into halves.
    force : bool, default=False
        Replace a model even if it would lose a tenth of its photos because they cannot be read now.
    on_skip : callable, optional
        Called with the message for each skipped file.
    precision : {"exact", "fast"} or None, default=None
        As for `Encoder`. None is "exact", or that of an `Encoder` that is passed.
    concepts : str or iterable of str, default=()
        Names for the encoder to read; one text may hold several, separated by `|`. They need no
        `source`. For one that is also a label, the name counts less the more photos have it.

    Returns
    -------
    Trained
    """
    check_method(method)
    check_count(n_components, "n_components")
    if method == "best" and n_components != 256:
        log.warning("The number of components counts only for the method paper.")
    find_cupy(device)
    network = as_encoder(encoder, device, precision)
    store, skip = model_store(folder), SkipReport(on_skip)
    store.check_writable()
    named = list(dict.fromkeys(names(concepts)))
    if named and not (method == "best" and network.reads_text):
        raise NearsightError("Names need the method best, and the encoder siglip or siglip2.")
    if source is None and not named:
        raise NearsightError("Give labelled photos, or the names of some concepts, or both.")
    dataset, items = (None, []) if source is None else items_of(source, split, "labels")
    if dataset and named and not any(item.labels for item in items):
        log.warning("%s has no labels, so only the names are used.", dataset.name)
        dataset, items = None, []
    if dataset:
        check_size(dataset.name, items, method)
    if not isinstance(seed, Integral):  # None or a generator. A model stores a number.
        seed = check_random_state(seed).randint(2**31)
    listed = [*named, *(dataset.concepts if dataset else ())]
    metadata = {"method": method, "seed": int(seed), "concepts": _concepts(items, listed)}
    metadata |= {"names": named} if named else {}
    photos, pixels = readable_photos(items, skip, network if method == "best" else None)
    if dataset:
        check_size(dataset.name, list(photos.values()), method)
    if not force:
        _check_photos_are_kept(store, len(photos), len(skip.messages))
    if method == "best":
        positives = train(store, photos, metadata | encoder_metadata(network), network)
    else:
        patches = suited_patches(pixels)
        kernels = FisherKernels(n_components, device=device, random_state=seed, **patches)
        positives = train(store, photos, metadata, kernels)
    return Trained(len(photos), positives, skip.messages)


train_annotator = build_model


class Model:
    """A stored annotation model.

    `len(model)` is the number of training photos, and `id in model` tells whether it has one. After
    `add` or `remove` the SVMs are trained again, but no stored photo is needed or encoded again.

    Parameters
    ----------
    folder : str or Path
        The folder that `build_model` made.
    """

    def __init__(self, folder: str | Path) -> None:
        self._store = model_store(folder)
        self.info()

    def __repr__(self) -> str:
        return described("Model", self._store.folder, self.info)

    def _repr_html_(self) -> str:
        return store_html("Model", self._store.folder, self._summary)

    def _summary(self) -> dict[str, Any]:
        """A model does not know its photos' files, so it has no pictures to show."""
        return {"info": self.info(), "results": [], "concepts": self._store.read()[1]["concepts"]}

    def __len__(self) -> int:
        return int(self.info()["photos"])

    def __contains__(self, photo_id: str) -> bool:
        return any(item.id == photo_id for item in self._open()[0].photos.values())

    def info(self) -> dict[str, Any]:
        """Describe the model.

        Returns
        -------
        dict
            Its `format`; the numbers of `photos` and `concepts`; its `method`; and its `encoder`
            and `precision`, which are None under `paper`.
        """
        _, metadata = self._store.read()
        return {
            "format": self._store.stored_version(),
            "photos": metadata["photos"],
            "concepts": len(metadata["concepts"]),
            "method": metadata["method"],
            "encoder": metadata.get("encoder"),
            "precision": precision_of(metadata),
        }

    def add(
        self,
        source: Source,
        *,
        split: str = "train",
        encoder: EncoderLike | None = None,
        device: str = "auto",
        on_skip: OnSkip = ignore,
        precision: str | None = None,
    ) -> Trained:
        """Learn from more photos. A known photo gains the labels and tags that it lacks.

        Under `paper`, the mixtures stay as they were first fitted.

        Parameters
        ----------
        source : str, Path, Dataset or iterable of Item
            As for `build_model`.
        split : str, default="train"
            The split to take.
        encoder : str, Path, callable, Encoder or None, default=None
            It must be the model's encoder. A function must be passed again. A features file may be
            another one, with the new rows.
        device : {"auto", "cpu", "cuda", "mps"}, default="auto"
            Where to compute.
        on_skip : callable, optional
            Called with the message for each skipped file.
        precision : {"exact", "fast"} or None, default=None
            It must be the model's precision, which None takes.

        Returns
        -------
        Trained
        """
        find_cupy(device)
        (earlier, metadata), skip = self._open(), SkipReport(on_skip)
        network = optional_encoder(metadata, encoder, "model", device, precision)
        check_can_add(metadata, network, "model")
        visual = network or self._fisher_kernels(earlier, metadata, device)
        dataset, items = items_of(source, split, "labels")
        if not any(item.labels or item.tags for item in items):
            raise NearsightError(f"{dataset.name} has no labels. A table needs a 'labels' column.")
        new = readable_photos(items, skip, network)[0]
        listed = [*dataset.concepts, *metadata["concepts"]]
        metadata["concepts"] = _concepts(list(new.values()), listed)
        photos = merged([*earlier.photos.items(), *new.items()])
        check_size("The model, with these,", list(photos.values()), metadata["method"])
        positives = train(self._store, photos, metadata, visual, earlier)
        return Trained(len(photos), positives, skip.messages)

    def remove(self, ids: str | Iterable[str]) -> list[str]:
        """Forget training photos. An id that the model does not have is skipped, with a warning.

        A concept goes with its last photo, unless it was given by name.

        Parameters
        ----------
        ids : str or iterable of str
            The ids that the photos had in their source.

        Returns
        -------
        list of str
            The ids that were skipped.
        """
        (earlier, metadata), removed = self._open(), dict.fromkeys(distinct_ids(ids))
        photos = {key: item for key, item in earlier.photos.items() if item.id not in removed}
        known = {item.id for item in earlier.photos.values()}
        report_unknown(unknown := [i for i in removed if i not in known], "model", "photo")
        if len(photos) < len(earlier.photos):
            named = metadata.get("names", [])
            if photos or not named:
                check_size("The model, without these,", list(photos.values()), metadata["method"])
            kernels = self._fisher_kernels(earlier, metadata, "auto")
            if named:
                kernels = optional_encoder(metadata, None, "model")
            gone = _labels(earlier.photos) - _labels(photos) - set(map(folded, named))
            metadata["concepts"] = [c for c in metadata["concepts"] if folded(c) not in gone]
            train(self._store, photos, metadata, kernels, earlier)
        return unknown

    def _open(self) -> tuple[Earlier, dict[str, Any]]:
        def read(folder: Path, metadata: dict[str, Any]) -> tuple[Earlier, dict[str, Any]]:
            if not (folder / PHOTOS).exists():
                raise NearsightError(
                    f"{self._store.folder} has format {self._store.stored_version()}, which does "
                    "not keep each photo's id and labels. It can be used; to change it, build it "
                    "again."
                )
            return Earlier(folder, read_photos(folder)), metadata

        return self._store.open(read)

    def _fisher_kernels(self, earlier: Earlier, metadata: dict[str, Any], device: str) -> Any:
        """None under `best`."""
        if metadata["method"] == "best":
            return None
        return read_fisher_kernels(self._store, earlier.folder, metadata["photos"], device)


def _check_photos_are_kept(store: ArtifactStore, n_photos: int, n_skipped: int) -> None:
    try:
        n_stored = store.read()[1]["photos"]
    except NearsightError:  # There is no model, or it is damaged.
        return
    if is_large_loss(min(n_skipped, n_stored - n_photos), n_stored):
        raise NearsightError(
            f"{n_skipped:,} photos cannot be read now, so {store.folder} would shrink from "
            f"{n_stored:,} to {n_photos:,} photos. Is their drive away? The model is unchanged; "
            "--force replaces it all the same."
        )


def _labels(photos: Photos) -> set[str]:
    return {folded(label) for item in photos.values() for label in item.labels}


def _concepts(items: list[Item], listed: Iterable[str]) -> list[str]:
    """They are listed before any file is read, so a concept stays if its photos are unreadable."""
    concepts, _ = concept_matrix(items, list(listed))
    warn_of_separators(concepts, "label")
    warn_of_separators((tag for item in items for tag in item.tags), "tag")
    return concepts
