"""Light Fisher vectors of a collection's pictures, on disk as bytes."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from nearsight._parallel.cluster import spread
from nearsight._storage.atomic import atomic_write
from nearsight.fisher import FisherEncoder
from nearsight.fisher._encoder import LIGHT_PICTURES_A_TASK
from nearsight.fisher.compact import STEPS_AN_RMS, as_bytes
from nearsight.fisher.manhattan import manhattan_distances
from nearsight.fisher.patches import suited_patches
from nearsight.fisher.state import dump_encoder, load_encoder
from nearsight.media.photos import Photos, load_photo
from nearsight.search._shards import Shards

ENCODER = "colour.safetensors"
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
    with atomic_write(folder / ENCODER) as draft:
        draft.write_bytes(dump_encoder(encoder))


def _similarities(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """1 less the Manhattan distance, as a share of the largest that unit vectors can have."""
    return 1 - manhattan_distances(a, b, device="cpu") / (2 * STEPS_AN_RMS * a.shape[1])


def _light_bytes(encoder: FisherEncoder, files: Iterable[Path]) -> np.ndarray:
    return as_bytes(encoder.transform_light(map(load_photo, files)))


class Pictures:
    """`rows` has each document's number among the pictures, or -1."""

    def __init__(self, folder: Path, rows: np.ndarray, device: str = "cpu") -> None:
        self.rows, self._shards = rows, Shards(folder, "light", int(rows.max()) + 1)
        self._encoder = load_encoder(folder / ENCODER, device)

    def encode(self, pictures: Iterable[object]) -> np.ndarray:
        return as_bytes(self._encoder.transform_light(pictures))

    def store(self, sources: Sequence[Path | int], earlier: Path | None) -> None:
        def encode(files: list[Path]) -> Iterable[np.ndarray]:
            of_files = partial(_light_bytes, self._encoder)
            return spread(of_files, map(Path.absolute, files), LIGHT_PICTURES_A_TASK)

        self._shards.store(sources, encode, earlier, "Light Fisher vectors")

    def similarities(self, hits: np.ndarray, top: np.ndarray) -> np.ndarray | None:
        """A document without a picture gets the others' mean. None if a side has no pictures."""
        known = [self.rows[own] >= 0 for own in (hits, top)]
        if not all(own.any() for own in known):
            return None
        vectors = (
            self._shards.read(self.rows[own][mask], 2 * self._encoder.gmm_.means_.size)
            for own, mask in zip((hits, top), known, strict=True)
        )
        own = _similarities(*vectors)
        result = np.full((len(hits), len(top)), own.mean())
        result[np.ix_(*known)] = own
        return result

    def similarities_to(self, picture: object) -> np.ndarray:
        """To every picture, in the order of their documents."""
        vector = self.encode([picture])
        return np.concatenate([_similarities(vector, own)[0] for own in self._shards])
