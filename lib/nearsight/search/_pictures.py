"""What an index keeps of its pictures: light Fisher vectors and, under `best`, features."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from nearsight._storage.artifacts import ArtifactStore
from nearsight._storage.atomic import atomic_write
from nearsight.encoders import Encoder
from nearsight.encoders.stored import features_of
from nearsight.fisher import FisherEncoder, describe
from nearsight.fisher.batches import light_bytes
from nearsight.fisher.patches import suited_patches
from nearsight.fisher.state import dump_encoder, load_encoder
from nearsight.media.photos import Photos, load_photo
from nearsight.search._shards import Shards

MIXTURE = "colour.safetensors"
MAX_PHOTOS, MIN_POINTS = 1000, 128  # to fit a mixture to
POINTS_PER_COMPONENT, MIN_POINTS_PER_COMPONENT = 1000, 20


def fit_mixture(
    files: Sequence[Path], pixels: float, n_components: int, device: str
) -> FisherEncoder | None:
    """With fewer components if the pictures have few patches. None if they have almost none."""
    sample, patches = Photos(files[:: -(-len(files) // MAX_PHOTOS)]), suited_patches(pixels)
    n_patches = 0
    for number in range(len(sample)):
        n_patches += len(describe(sample[number], "colour", **patches).values)
        if n_patches >= MIN_POINTS_PER_COMPONENT * n_components:
            break
    if n_patches < MIN_POINTS:
        return None
    k = min(n_components, n_patches // MIN_POINTS_PER_COMPONENT)
    return FisherEncoder(
        "colour", k, n_points=POINTS_PER_COMPONENT * k, device=device, random_state=0, **patches
    ).fit(sample)


def write_mixture(folder: Path, mixture: FisherEncoder) -> None:
    with atomic_write(folder / MIXTURE) as draft:
        draft.write_bytes(dump_encoder(mixture))


def write_light_vectors(
    folder: Path, sources: Sequence[Path | int], earlier: Path | None, device: str
) -> None:
    mixture = load_encoder(folder / MIXTURE, device)
    Shards(folder, "light", len(sources)).store(
        sources,
        lambda files: light_bytes(mixture, map(Path.absolute, files), load_photo),
        earlier,
        "Light Fisher vectors",
    )


def write_features(
    folder: Path, sources: Sequence[Path | int], earlier: Path | None, encoder: Encoder | None
) -> None:
    shards = Shards(folder, "deep", len(sources))
    shards.store(sources, lambda files: features_of(files, encoder), earlier, "Features")


def read_features(folder: Path, n_pictures: int) -> np.ndarray:
    blocks = [np.array(block) for block in Shards(folder, "deep", n_pictures)]
    return np.concatenate(blocks, dtype=np.float32)


class StoredVectors:
    """The light vectors of an index. They stay on disk, and are read for each query."""

    def __init__(self, store: ArtifactStore, folder: Path, n_pictures: int) -> None:
        self._store, self._shards = store, Shards(folder, "light", n_pictures)
        self.mixture = load_encoder(folder / MIXTURE, "cpu")
        self.width = 2 * self.mixture.gmm_.means_.size

    def read(self, rows: np.ndarray) -> np.ndarray:
        with self._store.checked():
            return self._shards.read(rows, self.width)

    def blocks(self) -> Iterator[np.ndarray]:
        with self._store.checked():
            yield from self._shards
