"""The paper's eight visual kernels: pictures in, distances to the training pictures out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from nearsight._core.checks import as_list, check_count
from nearsight._core.errors import NearsightError, choose
from nearsight._core.paths import expanded
from nearsight._core.progress import progress
from nearsight._storage.atomic import atomic_write
from nearsight._storage.checkpoints import Checkpoints
from nearsight.annotation._pooling import (
    KERNEL_NAMES,
    KINDS,
    Shard,
    TrainingVectors,
    shard_names,
    shard_spans,
)
from nearsight.fisher import FisherEncoder
from nearsight.fisher.batches import sift_and_colour_vectors
from nearsight.fisher.compact import as_bytes
from nearsight.fisher.patches import Picture, suited_patches
from nearsight.fisher.state import dump_encoder, load_encoder
from nearsight.media.files import content_id
from nearsight.media.photos import load_photo

MIN_POINTS_PER_COMPONENT = 200

Source = str | Path | Picture


class FisherKernels(TransformerMixin, BaseEstimator):
    """Turn pictures into eight distances to each training picture: the kernels of `--method paper`.

    It fits a `FisherEncoder` for SIFT and one for colour, and keeps the nine vectors of each
    training picture as bytes. `pooled_distances` then gives four kernels for each of the two.

    Parameters
    ----------
    n_components : int, default=256
        The number of Gaussians in each mixture.
    step : int or None, default=None
        The distance between patches, in pixels. None follows the median size of the pictures.
    cells : sequence of int or None, default=None
        The sizes of a patch's cells, as for `describe`. None follows the median size too.
    points_per_picture : int, default=300
        A mixture is fitted to this many descriptors for each training picture, but to at least 200
        for each Gaussian.
    max_points : int, default=3000000
        The limit on that number.
    max_pictures : int, default=1000
        The descriptors are drawn from at most this many of the pictures.
    keep_whole : bool, default=False
        Also keep the training pictures' whole-picture vectors in float32, for `whole_vectors`.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where the mixtures, vectors and distances are computed.
    memory : str, Path or None, default=None
        A folder for the training vectors and distances. A fit with the same pictures, settings and
        code resumes from it. None keeps them in memory: 0.8 MB a picture with 256 Gaussians.
    random_state : int or None, default=0
        The seed of the mixtures.

    Attributes
    ----------
    encoders_ : list of two FisherEncoder
        The fitted encoders, for SIFT and for colour.
    kernel_names_ : list of 8 str
        The name of each kernel.

    References
    ----------
    Daróczy, Pethes and Benczúr 2011, *SZTAKI @ ImageCLEF 2011*, equation 2.

    Examples
    --------
    >>> import numpy as np
    >>> pictures = list(np.random.default_rng(0).random((4, 48, 48, 3)))
    >>> FisherKernels(n_components=2).fit(pictures[:3]).transform(pictures[3:]).shape
    (8, 1, 3)
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        step: int | None = None,
        cells: Sequence[int] | None = None,
        points_per_picture: int = 300,
        max_points: int = 3_000_000,
        max_pictures: int = 1000,
        keep_whole: bool = False,
        device: str = "auto",
        memory: str | Path | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.step = step
        self.cells = cells
        self.points_per_picture = points_per_picture
        self.max_points = max_points
        self.max_pictures = max_pictures
        self.keep_whole = keep_whole
        self.device = device
        self.memory = memory
        self.random_state = random_state

    def fit(self, X: Iterable[Source], y: object = None) -> Self:
        """Fit the two mixtures, and encode the training pictures.

        Parameters
        ----------
        X : iterable of n_train files, Pillow images or arrays
            The training pictures. A file is shrunk to 500 pixels if it is larger.
        y : ignored

        Returns
        -------
        self
        """
        for name in ("n_components", "points_per_picture", "max_points", "max_pictures"):
            check_count(getattr(self, name), name)
        sources = _sources(X)
        settings = self.get_params() | {"memory": None, "device": None}
        contents = [content_id(s) if isinstance(s, Path) else s for s in sources if self.memory]
        self._checkpoints = Checkpoints.under(self.memory, "fisher", type(self), settings, contents)
        patches = cache(partial(self._patches, sources))  # it may read every picture
        self.encoders_ = [self._encoder(kind, sources, patches) for kind in KINDS]
        return self._encode_training(len(sources), lambda span: self._vectors(sources[span]))

    def fit_transform(self, X: Iterable[Source], y: object = None) -> list[np.ndarray]:
        """Fit, and give the distances among the training pictures.

        Parameters
        ----------
        X : iterable of n_train files, Pillow images or arrays
            The training pictures.
        y : ignored

        Returns
        -------
        list of 8 ndarray of shape (n_train, n_train), float32
            With `memory`, they are memory maps.
        """
        return self.fit(X)._training.training_distances(self._checkpoints)

    def transform(self, X: Iterable[Source]) -> np.ndarray:
        """Give the distances from new pictures to the training pictures.

        Parameters
        ----------
        X : iterable of n files, Pillow images or arrays
            The new pictures.

        Returns
        -------
        ndarray of shape (8, n, n_train), float32
        """
        check_is_fitted(self)
        sources = _sources(X)
        shards = (_as_shard(self._vectors(sources[span])) for span in shard_spans(len(sources)))
        return np.concatenate(list(map(self._training.distances, shards)), axis=1)

    def encode(self, X: Iterable[Source]) -> tuple[np.ndarray, np.ndarray]:
        """Give the Fisher vectors of pictures: the first half of `transform`.

        Parameters
        ----------
        X : iterable of n files, Pillow images or arrays
            The pictures.

        Returns
        -------
        sift, colour : ndarray of shape (n, 9, n_dimensions), float32
        """
        check_is_fitted(self)
        sift, colour = map(np.stack, zip(*self._vectors(_sources(X)), strict=True))
        return sift, colour

    def distances(self, sift: ArrayLike, colour: ArrayLike) -> np.ndarray:
        """Compare Fisher vectors with the training pictures': the second half of `transform`.

        Parameters
        ----------
        sift : array-like of shape (n, 9, n_dimensions)
            The SIFT vectors, from `encode`.
        colour : array-like of shape (n, 9, n_dimensions)
            The colour vectors.

        Returns
        -------
        ndarray of shape (8, n, n_train), float32
        """
        check_is_fitted(self)
        pictures = zip(np.asarray(sift), np.asarray(colour), strict=True)
        return self._training.distances(_as_shard(pictures))

    def whole_vectors(self, kind: str) -> np.ndarray:
        """Give the training pictures' whole-picture vectors, as they were before rounding to bytes.

        Parameters
        ----------
        kind : {"sift", "colour"}
            The descriptor.

        Returns
        -------
        ndarray of shape (n_train, n_dimensions), float32
        """
        check_is_fitted(self)
        choose(dict.fromkeys(KINDS), kind, "descriptor")
        if not self.keep_whole:
            raise NearsightError("The whole-picture vectors are kept only with keep_whole=True.")
        numbers = range(len(self._training.spans))
        return np.vstack([self._checkpoints.load(f"whole-{kind}-{n}") for n in numbers])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _encoder(
        self, kind: str, sources: list[Source], patches: Callable[[], dict[str, Any]]
    ) -> FisherEncoder:
        file = (folder := self._checkpoints.folder) and folder / f"{kind}.safetensors"
        if file and file.exists():
            return load_encoder(file, self.device)
        sample = _Pictures(sources[:: -(-len(sources) // self.max_pictures)])
        n_points = min(self.points_per_picture * len(sources), self.max_points)
        encoder = FisherEncoder(
            kind,
            self.n_components,
            n_points=max(n_points, MIN_POINTS_PER_COMPONENT * self.n_components),
            device=self.device,
            random_state=self.random_state,
            **patches(),
        )
        with progress(1, f"Fitting the {kind} mixture", "mixtures", delay=0):
            encoder.fit(sample)
        if file:
            with atomic_write(file) as draft:
                draft.write_bytes(dump_encoder(encoder))
        return encoder

    def _patches(self, sources: list[Source]) -> dict[str, Any]:
        given = {"step": self.step, "cells": self.cells}
        given = {name: value for name, value in given.items() if value is not None}
        if len(given) == 2:
            return given
        pixels = [np.prod(np.shape(_load(source))[:2]) for source in sources]
        return suited_patches(float(np.median(pixels))) | given

    def _vectors(self, sources: list[Source]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        sift, colour = self.encoders_
        return sift_and_colour_vectors(sift, colour, sources, _load)

    def _encode_training(
        self, n_photos: int, vectors_of: Callable[[slice], Iterable[Sequence[np.ndarray]]]
    ) -> Self:
        with progress(n_photos, "Fisher vectors", "photos") as bar:
            for number, span in enumerate(shard_spans(n_photos)):
                names = shard_names(number)
                names += [f"whole-{name}" for name in names if self.keep_whole]
                self._checkpoints.arrays(names, partial(self._shard, vectors_of, span))
                bar.update(span.stop - span.start)
        return self._use(self._checkpoints.load, n_photos)

    def _shard(
        self, vectors_of: Callable[[slice], Iterable[Sequence[np.ndarray]]], span: slice
    ) -> list[np.ndarray]:
        return _as_shard(vectors_of(span), self.keep_whole)

    def _use(self, load: Callable[[str], np.ndarray], n_photos: int) -> Self:
        self._training = TrainingVectors(load, n_photos, self.device)
        self.kernel_names_ = list(KERNEL_NAMES)
        return self

    def _changed(self, sources: list[Path | int], checkpoints: Checkpoints) -> "FisherKernels":
        """The same mixtures with other training pictures: files, and rows that this has already."""

        def vectors_of(span: slice) -> Iterator[Sequence[np.ndarray]]:
            new = self._vectors([source for source in sources[span] if isinstance(source, Path)])
            return (
                self._training.photo(s) if isinstance(s, int) else next(new) for s in sources[span]
            )

        changed = FisherKernels(**self.get_params())
        changed.encoders_, changed._checkpoints = self.encoders_, checkpoints
        return changed._encode_training(len(sources), vectors_of)


def _as_shard(pictures: Iterable[Sequence[np.ndarray]], with_whole: bool = False) -> Shard:
    """Each picture is rounded as it comes, so a shard's floats are never in memory together."""
    rounded, whole = [], []
    for kinds in pictures:
        rounded.append([v if v.dtype == np.uint8 else as_bytes(v) for v in kinds])
        whole.append([vectors[0].copy() for vectors in kinds if with_whole])
    shard = [np.stack(kind, axis=1) for kind in zip(*rounded, strict=True)]
    return shard + [np.stack(kind) for kind in zip(*whole, strict=True)]


def _sources(X: Iterable[Source]) -> list[Source]:
    if not (sources := as_list(X, "X", "a list of pictures or of their files")):
        raise NearsightError("X must be a list of pictures or of their files, with at least one.")
    return [expanded(s).absolute() if isinstance(s, str | Path) else s for s in sources]


def _load(source: Source) -> Picture:
    return load_photo(source) if isinstance(source, Path) else source


class _Pictures:
    """A sequence that decodes each file when it is asked for."""

    def __init__(self, sources: list[Source]) -> None:
        self._sources = sources

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, number: int) -> Picture:
        return _load(self._sources[number])
