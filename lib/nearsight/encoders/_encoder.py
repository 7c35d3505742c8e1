"""Files -> unit-length features, through a cache keyed by content and settings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, Self, TypeVar

import numpy as np
from PIL import Image

from nearsight._core.arrays import unit_length
from nearsight._core.checks import check_caption
from nearsight._core.errors import NearsightError, UnreadableFile, choose
from nearsight._core.paths import expanded
from nearsight._core.progress import SkipReport, progress
from nearsight._core.threads import spans, thread_count
from nearsight._parallel.cluster import current_workers, spread
from nearsight._storage.cache import Cache
from nearsight._storage.fingerprint import digest
from nearsight.encoders.catalogue import BATCH_SIZES, DECODED_SIDE, NETWORKS
from nearsight.media.files import content_id, is_clip, iterate_frames
from nearsight.media.frames import Frame, check_frame, moments

BATCHES_A_TASK = 4  # on a cluster, at most

R = TypeVar("R")
Batch = tuple[dict[str, np.ndarray], dict[str, str]]  # arrays, and causes of failure, by key


@dataclass(frozen=True)
class Encoded:
    """`features[i]` belongs to the file at position `kept[i]`; `skipped` explains the others."""

    features: np.ndarray
    kept: list[int]
    skipped: dict[int, str]


class Encoder:
    """A pretrained network: `vgg16`, `resnet18`, `resnet50`, `dinov2` or `siglip`.

    `weights` names a file to use in place of torchvision's VGG16 weights. `device` is `cpu`,
    `cuda` or `auto`. The network is loaded only when a picture is not in the cache.
    """

    def __init__(
        self, name: str = "resnet50", *, weights: str | Path | None = None, device: str = "auto"
    ) -> None:
        self._network = choose(NETWORKS, name, "encoder")
        if weights is not None and name != "vgg16":
            raise NearsightError(f"Only vgg16 takes a file of weights; {name} downloads its own.")
        self.name = name
        self.n_features = self._network.n_features
        self._weights = None if weights is None else expanded(weights)
        self._requested_device = device
        self.fingerprint = digest(
            astuple(self._network), self._weights and content_id(self._weights)
        )

    def __repr__(self) -> str:
        return f"Encoder({self.name!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the loaded networks, and the device that this machine chose."""
        loaded = ("_device", "_forward", "_read")
        return {name: value for name, value in vars(self).items() if name not in loaded}

    def __sklearn_clone__(self) -> Self:
        """Clones of an estimator share its encoder, so that the network is loaded only once."""
        return self

    @cached_property
    def _device(self) -> str:
        from nearsight.encoders.networks import choose_device

        return choose_device(self._requested_device)

    @cached_property
    def _forward(self) -> Callable[[np.ndarray], np.ndarray]:
        from nearsight.encoders.networks import load

        return load(self._network, self._weights, self._device)

    @cached_property
    def _read(self) -> Callable[[Sequence[str]], np.ndarray]:
        from nearsight.encoders.networks import load_text

        return load_text(self._network, self._device)

    @property
    def reads_text(self) -> bool:
        """Whether it has `encode_texts`. Only `siglip` does."""
        return self._network.family == "siglip"

    def encode_texts(self, texts: Iterable[str]) -> np.ndarray:
        """A unit row for each text, whose product with a picture's features says how well they fit.

        About the first 50 words of a text count. These features are cached too.
        """
        if not self.reads_text:
            raise NearsightError(f"{self.name} cannot encode text; siglip can.")
        texts = [texts] if isinstance(texts, str) else texts
        keys = [
            " ".join(check_caption(text).lower().encode(errors="replace").decode().split())
            for text in texts
        ]
        cache, distinct = Cache(f"texts-{self.name}-{self.fingerprint[:12]}"), dict.fromkeys(keys)
        known = dict(cache.get(distinct))
        new = [key for key in distinct if key not in known]
        with progress(len(new), f"Reading with {self.name}", "texts", delay=10) as bar:
            for batch in self._run(Encoder._text_rows, new, 3 * BATCH_SIZES["cpu"]):
                cache.put(batch)
                known |= batch
                bar.update(len(batch))
        features = np.frombuffer(bytearray().join(known[key] for key in keys), "<f4")
        return features.reshape(len(keys), self.n_features)

    def encode(self, files: str | Path | Iterable[str | Path], frame: Frame = "middle") -> Encoded:
        """Features of the files that can be read. Each other file is named in a warning.

        A clip is its `first` or `middle` frame, or the mean of that many evenly spaced ones, or of
        three `key` frames, which avoid black frames and titles.
        """
        files = [files] if isinstance(files, str | Path) else files
        paths = [expanded(file) for file in files]
        with progress(len(paths), f"Encoding with {self.name}", "files") as bar:
            encoded = self._encode(paths, frame, bar.update)
        skip = SkipReport()
        for message in encoded.skipped.values():
            skip(message)
        return encoded

    def _encode(self, paths: list[Path], frame: Frame, advance: Callable[[int], object]) -> Encoded:
        """For callers that report progress and failures themselves."""
        frame = check_frame(frame)
        features = np.empty((len(paths), self.n_features), np.float32)
        skipped: dict[int, str] = {}
        wanted: dict[str, list[int]] = {}  # content -> the positions that hold it
        for position, path in enumerate(paths):
            try:
                key = content_id(path) + (f" {frame}" if is_clip(path) else "")
                wanted.setdefault(key, []).append(position)
            except UnreadableFile as error:
                skipped[position] = str(error)

        cache = Cache(f"features-{self.name}-{self.fingerprint[:12]}")
        for key, value in cache.get(list(wanted)):
            features[wanted.pop(key)] = np.frombuffer(value, "<f4")
        advance(len(paths) - len(wanted))

        unknown = [(key, paths[positions[0]].absolute()) for key, positions in wanted.items()]
        rows_of = Encoder._verified_rows if unknown and current_workers() else Encoder._rows
        for rows, causes in self._run(partial(rows_of, frame=frame), unknown, BATCH_SIZES["cpu"]):
            for key, cause in causes.items():
                skipped |= {at: f"{paths[at]}: {cause}" for at in wanted[key]}
            cache.put({key: row.astype("<f4").tobytes() for key, row in rows.items()})
            for key, row in rows.items():
                features[wanted[key]] = row
            advance(len(rows) + len(causes))

        kept = [position for position in range(len(paths)) if position not in skipped]
        return Encoded(features[kept] if skipped else features, kept, dict(sorted(skipped.items())))

    def _run(self, method: Callable[..., Iterable[R]], items: list[Any], batch: int) -> Iterable[R]:
        """`method(self, items)`, or the same by each worker's own encoder for some batches."""
        if not items:
            return ()
        if not (workers := current_workers()):
            return method(self, items)
        size = batch * min(-(-len(items) // (batch * workers.threads())), BATCHES_A_TASK)
        weights = self._weights and self._weights.absolute()
        recipe = self.name, weights, self._requested_device, self.fingerprint
        return spread(partial(_on_worker, recipe, method), items, size)

    def _text_rows(self, texts: list[str]) -> Iterator[dict[str, bytes]]:
        for span in spans(len(texts), 3 * BATCH_SIZES[self._device]):
            rows = unit_length(self._read(texts[span])).astype("<f4")
            yield dict(zip(texts[span], map(bytes, rows), strict=True))

    def _rows(self, files: list[tuple[str, Path]], frame: Frame) -> Iterator[Batch]:
        for pictures, causes in self._batches(dict(files), frame):
            yield dict(zip(pictures, self._infer(list(pictures.values())), strict=True)), causes

    def _verified_rows(self, files: list[tuple[str, Path]], frame: Frame) -> Iterator[Batch]:
        """Another machine may have another file at a path, whose features would stay cached."""
        for key, file in files:
            if not key.startswith(content_id(file)):
                raise UnreadableFile(file, "it has other contents")
        return self._rows(files, frame)

    def _batches(self, files: dict[str, Path], frame: Frame) -> Iterator[Batch]:
        """Prepared pictures and causes of failure, by key, decoded one batch ahead of their use."""
        keys = list(files)
        frames = len(moments(frame)) if any(map(is_clip, files.values())) else 1
        size = max(1, BATCH_SIZES[self._device] // frames)
        batches = [keys[span] for span in spans(len(keys), size)]
        with ThreadPoolExecutor(thread_count()) as pool:
            upcoming = {key: pool.submit(self._prepare, files[key], frame) for key in batches[0]}
            for following in [*batches[1:], []]:
                current = upcoming
                upcoming = {key: pool.submit(self._prepare, files[key], frame) for key in following}
                pictures, causes = {}, {}
                for key, future in current.items():
                    try:
                        pictures[key] = future.result()
                    except UnreadableFile as error:
                        causes[key] = error.cause
                yield pictures, causes

    def _prepare(self, file: Path, frame: Frame) -> np.ndarray:
        return np.stack(list(map(self._network.prepare, iterate_frames(file, frame, DECODED_SIDE))))

    def _of_frames(self, frames: Sequence[Image.Image]) -> np.ndarray:
        """One row for frames that are no file, and so are not cached."""
        return self._infer([np.stack(list(map(self._network.prepare, frames)))])

    def _infer(self, files: list[np.ndarray]) -> np.ndarray:
        """Each file's prepared frames -> one row a file."""
        if not files:
            return np.empty((0, self.n_features), np.float32)
        frames = unit_length(self._forward(np.concatenate(files)))
        firsts = np.cumsum([0, *map(len, files[:-1])])
        return unit_length(np.add.reduceat(frames, firsts))


_network_in_use = Lock()  # a worker may run several tasks at once


def _on_worker(
    recipe: tuple[Any, ...], method: Callable[..., Iterable[R]], items: Iterable[object]
) -> list[R]:
    with _network_in_use:
        return list(method(_kept_encoder(*recipe), items))


@lru_cache(2)
def _kept_encoder(name: str, weights: Path | None, device: str, fingerprint: str) -> Encoder:
    encoder = Encoder(name, weights=weights, device=device)
    if weights and encoder.fingerprint != fingerprint:
        raise UnreadableFile(weights, "it has other contents")
    return encoder
