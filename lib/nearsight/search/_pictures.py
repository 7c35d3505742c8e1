"""Light Fisher vectors of a collection's pictures, on disk as bytes."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from nearsight._progress import progress
from nearsight._shelf import kept_array, whole
from nearsight._threads import spans
from nearsight.fisher import FisherEncoder
from nearsight.fisher._compact import STEPS_AN_RMS, as_bytes
from nearsight.fisher._encoder import suited_patches
from nearsight.fisher._manhattan import manhattan_distances
from nearsight.fisher._state import dump_encoder, load_encoder
from nearsight.media._photos import Photos

ENCODER = "colour.safetensors"
SHARD = 1024  # pictures
MOST_PHOTOS, POINTS_A_COMPONENT, LEAST_POINTS = 1000, 1000, 128  # to fit a mixture on


def fit_encoder(
    photos: Photos, pixels: float, n_components: int, device: str
) -> FisherEncoder | None:
    """With fewer components if the pictures have few patches. None if they have next to none."""
    some = Photos(photos.files[:: -(-len(photos) // MOST_PHOTOS)])
    encoder = FisherEncoder("colour", device=device, random_state=0, **suited_patches(pixels))
    n_patches = 0
    for number in range(len(some)):
        if (
            n_patches := n_patches + len(encoder._describe(some[number]).values)
        ) >= 20 * n_components:
            break
    if n_patches < LEAST_POINTS:
        return None
    k = min(n_components, n_patches // 20)
    return encoder.set_params(n_components=k, n_points=POINTS_A_COMPONENT * k).fit(some)


def store_encoder(folder: Path, encoder: FisherEncoder) -> None:
    with whole(folder / ENCODER) as draft:
        draft.write_bytes(dump_encoder(encoder))


def _similarities(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """1 less the Manhattan distance, as a share of the largest that unit vectors can have."""
    return 1 - manhattan_distances(a, b, device="cpu") / (2 * STEPS_AN_RMS * a.shape[1])


class Pictures:
    """`rows` has each document's number among the pictures, or -1."""

    def __init__(self, folder: Path, rows: np.ndarray, device: str = "cpu") -> None:
        self._folder, self.rows = folder, rows
        self._encoder = load_encoder(folder / ENCODER, device)
        self._n_pictures = int(rows.max()) + 1

    def encode(self, pictures: Iterable[object]) -> np.ndarray:
        return as_bytes(self._encoder.transform_light(pictures))

    def store(self, photos: Photos) -> None:
        with progress(len(photos), "Light Fisher vectors", "pictures") as bar:
            for number, span in enumerate(spans(len(photos), SHARD)):
                pictures = (photos[i] for i in range(span.start, span.stop))
                kept_array(self._file(number), partial(self.encode, pictures))
                bar.update(span.stop - span.start)

    def similarities(self, hits: np.ndarray, top: np.ndarray) -> np.ndarray | None:
        """A document without a picture gets the others' mean. None if a side has no pictures."""
        known = [self.rows[own] >= 0 for own in (hits, top)]
        if not all(own.any() for own in known):
            return None
        vectors = (
            self._vectors(self.rows[own][mask])
            for own, mask in zip((hits, top), known, strict=True)
        )
        own = _similarities(*vectors)
        result = np.full((len(hits), len(top)), own.mean())
        result[np.ix_(*known)] = own
        return result

    def similarities_to(self, picture: object) -> np.ndarray:
        """To every picture, in the order of their documents."""
        vector = self.encode([picture])
        shards = map(self._load, range(len(spans(self._n_pictures, SHARD))))
        return np.concatenate([_similarities(vector, own)[0] for own in shards])

    def _vectors(self, rows: np.ndarray) -> np.ndarray:
        """Read, not mapped: a large index has more shards than a process may keep open."""
        width = 2 * self._encoder.gmm_.means_.size
        vectors = np.empty((len(rows), width), np.uint8)
        for vector, row in zip(vectors, rows.tolist(), strict=True):
            number, place = divmod(row, SHARD)
            held = min(SHARD, self._n_pictures - number * SHARD)
            with self._file(number).open("rb") as stream:
                stream.seek((place - held) * width, os.SEEK_END)
                stream.readinto(vector.data)
        return vectors

    def _file(self, number: int) -> Path:
        return self._folder / f"light-{number}.npy"

    def _load(self, number: int) -> np.ndarray:
        return np.asarray(np.load(self._file(number), mmap_mode="r"))
