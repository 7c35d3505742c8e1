"""The eight visual kernels (equation 2), from Fisher vectors kept on disk as bytes.

Every stage leaves its files in a folder, and skips those that it finds.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, tee
from pathlib import Path
from typing import Self

import numpy as np

from nearsight._core.progress import progress
from nearsight._core.threads import spans
from nearsight._parallel.cluster import shard_map, spread
from nearsight._parallel.tasks import Held
from nearsight._storage.atomic import atomic_write, checkpoint
from nearsight.fisher import FisherEncoder
from nearsight.fisher._descriptors import KINDS, in_colour
from nearsight.fisher._encoder import PICTURES_A_TASK
from nearsight.fisher.compact import as_bytes
from nearsight.fisher.manhattan import manhattan_distances
from nearsight.fisher.patches import suited_patches
from nearsight.fisher.poolings import POOLINGS
from nearsight.fisher.state import dump_encoder, load_encoder
from nearsight.media.photos import Photos, load_photo

KERNELS = [f"{kind} {pooling}" for kind in ("SIFT", "colour") for pooling in POOLINGS]
POOLING_OF_REGION = [n for n, regions in enumerate(POOLINGS.values()) for _ in regions]
SHARD = 192  # photos
POINTS_A_PHOTO, MOST_POINTS, MOST_PHOTOS = 300, 3_000_000, 1000  # to fit a mixture on

Shard = list[np.ndarray]  # for each kind, bytes (9, photos, 2 K D)


def fit_encoders(
    folder: Path, photos: Photos, n_components: int, pixels: float, device: str, seed: int
) -> None:
    n_points = max(min(POINTS_A_PHOTO * len(photos), MOST_POINTS), 200 * n_components)
    some = Photos(photos.files[:: -(-len(photos) // MOST_PHOTOS)])
    for kind in KINDS:
        if not (file := folder / f"{kind}.safetensors").exists():
            encoder = FisherEncoder(
                kind,
                n_components,
                n_points=n_points,
                device=device,
                random_state=seed,
                **suited_patches(pixels),
            )
            with (
                progress(1, f"Fitting the {kind} mixture", "mixtures", delay=0),
                atomic_write(file) as draft,
            ):
                draft.write_bytes(dump_encoder(encoder.fit(some)))


class Visual:
    """The encoders and the training photos' vectors in a folder."""

    def __init__(self, folder: Path, n_photos: int, device: str = "auto") -> None:
        self._folder, self._device, self._spans = folder, device, spans(n_photos, SHARD)
        self.encoders = [load_encoder(folder / f"{kind}.safetensors", device) for kind in KINDS]

    def vectors(self, pictures: Iterable[object]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The nine of each kind for each picture, or for each absolute `Path`."""
        return spread(partial(_vectors, *self.encoders), pictures, PICTURES_A_TASK)

    def shard(self, pictures: Iterable[object]) -> Shard:
        photos = [list(map(as_bytes, kinds)) for kinds in self.vectors(pictures)]
        return [np.stack(own, axis=1) for own in zip(*photos, strict=True)]

    def store(self, photos: Photos) -> Self:
        with progress(len(photos), "Fisher vectors", "photos") as bar:
            for number, span in enumerate(self._spans):
                if not all(file.exists() for file in self._files(number)):
                    shard = self._numbered_shard(
                        map(Path.absolute, photos.files[span]), str(number)
                    )
                    for file, vectors in zip(self._files(number), shard, strict=True):
                        checkpoint(file, vectors.view)
                bar.update(span.stop - span.start)
        return self

    def training_distances(self) -> list[np.ndarray]:
        """(8, T, T) float32 as a list of memory maps. `forget_distances` removes their files."""
        n, rows = self._spans[-1].stop, []
        files = [self._folder / f"distances-kernel-{k}.npy" for k in range(len(KERNELS))]
        if not all(file.exists() for file in files):
            with progress(sum(n - span.start for span in self._spans), "Distances", "rows") as bar:
                for number, span in enumerate(self._spans):
                    file = self._folder / f"distances-shard-{number}.npy"
                    rows.append(checkpoint(file, lambda: self._from_shard(number)))  # noqa: B023
                    bar.update(n - span.start)

        def assemble(kernel: int) -> np.ndarray:
            distances = np.empty((n, n), np.float32)
            for span, own in zip(self._spans, rows, strict=True):
                distances[span, span.start :] = own[kernel]
                distances[span.start :, span] = own[kernel].T
            return distances

        return [checkpoint(file, lambda: assemble(k)) for k, file in enumerate(files)]  # noqa: B023

    def forget_distances(self) -> None:
        for file in self._folder.glob("distances-*"):
            file.unlink()

    def distances(self, shard: Shard) -> np.ndarray:
        """(8, photos, T): to the training photos."""
        return self._to_training(Held(shard), map(self._held, range(len(self._spans))))

    def _numbered_shard(self, pictures: Iterable[object], name: str) -> Shard:
        """The study overrides this, to keep more of a shard."""
        return self.shard(pictures)

    def _from_shard(self, number: int) -> np.ndarray:
        own, later = self._held(number), map(self._held, range(number + 1, len(self._spans)))
        return self._to_training(own, chain([own], later))

    def _to_training(self, shard: Held, others: Iterable[Held]) -> np.ndarray:
        blocks = shard_map(block_distances, ((shard, own, self._device) for own in others))
        return np.concatenate(list(blocks), axis=2)

    def _files(self, number: int) -> list[Path]:
        return [self._folder / f"{kind}-{number}.npy" for kind in KINDS]

    def _held(self, number: int) -> Held:
        shard = [np.asarray(np.load(file, mmap_mode="r")) for file in self._files(number)]
        return Held(shard, self, number)


def _vectors(
    shape: FisherEncoder, colour: FisherEncoder, sources: Iterable[object]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Both kinds describe the same patches."""
    pictures = (load_photo(own) if isinstance(own, Path) else own for own in sources)
    first, second = tee((picture, shape._describe(picture)) for picture in pictures)
    of_shape = shape._encode(patches for _, patches in first)
    return zip(of_shape, colour._encode(in_colour(*pair) for pair in second), strict=True)


def block_distances(a: Sequence[np.ndarray], b: Sequence[np.ndarray], device: str) -> np.ndarray:
    """(8, photos of a, photos of b). A pyramid's cells are summed: equation 2 takes the scale."""
    sums = np.zeros((len(a), len(POOLINGS), a[0].shape[1], b[0].shape[1]))
    for kind, (ours, theirs) in enumerate(zip(a, b, strict=True)):
        for region, pooling in enumerate(POOLING_OF_REGION):
            sums[kind, pooling] += manhattan_distances(ours[region], theirs[region], device=device)
    return sums.reshape(-1, *sums.shape[2:]).astype(np.float32)
