"""Encode files as unit-length features, with a cache that is keyed by contents and settings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import Any, Self, TypeVar

import numpy as np
from PIL import Image

from nearsight._core.arrays import unit_length
from nearsight._core.checks import as_list, check_caption, check_precision
from nearsight._core.devices import check_device, torch_device
from nearsight._core.errors import NearsightError, UnreadableFile
from nearsight._core.paths import expanded
from nearsight._core.progress import SkipReport, progress
from nearsight._core.threads import spans, thread_count
from nearsight._parallel.cluster import current_workers, spread
from nearsight._parallel.tasks import Workers
from nearsight._storage.cache import Cache
from nearsight._storage.fingerprint import digest
from nearsight.encoders._features_file import FeaturesFile
from nearsight.encoders._function import Function, PictureFunction
from nearsight.encoders._runners import FEW_PICTURES, picture_runner, text_runner
from nearsight.encoders._samples import probe_pictures
from nearsight.encoders._timm import PREFIX, TimmNetwork
from nearsight.encoders.catalogue import BATCH_SIZES, NETWORKS, TEXTS_PER_PICTURE, Network
from nearsight.encoders.names import import_function, names_features_file, names_function
from nearsight.media.files import content_id, content_ids, is_clip, iterate_frames
from nearsight.media.frames import Frame, check_frame, moments

MAX_BATCHES_PER_TASK = 4  # This limits the work that one task on a cluster gets.

R = TypeVar("R")
# A batch has the frames or the features, and the error messages, both by cache key.
Batch = tuple[dict[str, Any], dict[str, str]]
Source = Network | TimmNetwork | PictureFunction | FeaturesFile


@dataclass(frozen=True)
class Encoded:
    """The features of a list of files, as `Encoder.encode` returns them.

    Parameters
    ----------
    features : ndarray of shape (n_kept, n_features), float32
        A row for each file that could be read.
    kept : list of int
        The positions of those files.
    skipped : dict of int to str
        The error message for each other position.

    Attributes
    ----------
    features : ndarray of shape (n_kept, n_features), float32
        A unit-length row for each file that could be read.
    kept : list of int
        The positions of those files in the input. `features[i]` belongs to the file at `kept[i]`.
    skipped : dict of int to str
        The position of each file that could not be read, and a message that says why.
    """

    features: np.ndarray
    kept: list[int]
    skipped: dict[int, str]


class Encoder:
    """Turn pictures and clips into feature vectors, by a pretrained network or your own function.

    Features are cached on disk by the contents of the file. A network that is named below is
    downloaded and loaded only when a feature is not in the cache.

    Parameters
    ----------
    name : str, Path or callable, default="resnet50"
        One of these:

        - `"vgg16"`, `"resnet18"`, `"resnet50"`, `"dinov2"`, `"siglip"` or `"siglip2"`. Their
          features have 4,096, 512, 2,048, 384, 768 and 768 dimensions, in this order.
        - `"timm/NAME"` or `"timm/NAME@COMMIT"`: any model of timm, with its own preprocessing.
        - A function from a list of RGB Pillow pictures to an array with a row for each, or its name
          as `"module:function"`. Its features are cached by its code.
        - A features file, `"features.npz"`, with the arrays `files` and `features`. A path gets the
          row of the longest name in `files` that it ends with. The pictures need not exist.
    weights : str, Path or None, default=None
        For `vgg16` only: a state dict (`.pth` or `.safetensors`), in torchvision's or timm's
        layout, to use instead of the pretrained weights.
    device : {"auto", "cpu", "cuda", "mps"}, default="auto"
        Where the network runs. `"auto"` uses a GPU if there is one that works, except for a few
        pictures or texts, which the CPU has done before a GPU is ready. No GPU has been tried yet.
    precision : {"exact", "fast"}, default="exact"
        `"fast"` computes in 8-bit integers on a CPU that has instructions for them, and in half
        precision on a GPU. Its features differ a little, and are cached apart.

    Attributes
    ----------
    name : str
        The name of the network, the function or the features file.
    precision : str
        As given.
    n_features : int
        The length of a feature vector.
    fingerprint : str
        A hash of the network, its weights, preprocessing and precision; of the function's code; or
        of the features file's arrays. Encoders with the same fingerprint give the same features.
    reads_text : bool
        Whether `encode_texts` can be used. This is true for `siglip` and `siglip2`.

    Raises
    ------
    NearsightError
        If the name is unknown, the function fails, the features file is malformed, or `weights` is
        missing on disk or is given for another network.

    Examples
    --------
    >>> from PIL import Image
    >>> Image.new("RGB", (64, 64), "red").save("red.png")
    >>> encoded = Encoder("resnet18").encode(["missing.png", "red.png"])
    >>> encoded.features.shape
    (1, 512)
    >>> encoded.kept, list(encoded.skipped)
    ([1], [0])
    """

    def __init__(
        self,
        name: str | Path | Function = "resnet50",
        *,
        weights: str | Path | None = None,
        device: str = "auto",
        precision: str = "exact",
    ) -> None:
        self._source = source = _open_source(name)
        self.name = str(name) if isinstance(source, Network | TimmNetwork) else source.name
        if weights is not None and name != "vgg16":
            raise NearsightError(f"Only vgg16 takes a file of weights, and not {self.name}.")
        self._weights = None if weights is None else expanded(weights)
        self._requested_device, self.precision = check_device(device), check_precision(precision)
        if precision == "fast" and not isinstance(source, Network | TimmNetwork):
            raise NearsightError(f"{self.name} is not a network, so it has no fast precision.")
        self._exact_fingerprint = (
            digest(astuple(source), self._weights and content_id(self._weights))
            if isinstance(source, Network)
            else source.fingerprint
        )
        self.fingerprint = self._fingerprint_at(precision)

    def __repr__(self) -> str:
        precision = ", precision='fast'" if self.precision == "fast" else ""
        return f"Encoder({self.name!r}{precision})"

    def _fingerprint_at(self, precision: str) -> str:
        exact = self._exact_fingerprint
        return exact if precision == "exact" else digest(exact, precision)

    def __nearsight_key__(self) -> str:
        return self.fingerprint

    def __getstate__(self) -> dict[str, Any]:
        """Leave the loaded networks and the chosen device out of a pickle."""
        loaded = ("_device", "_forward", "_read")
        return {name: value for name, value in vars(self).items() if name not in loaded}

    def __sklearn_clone__(self) -> Self:
        """Clones of an estimator share its encoder, so that the network is loaded only once."""
        return self

    @property
    def n_features(self) -> int:
        """The length of a feature vector."""
        return self._n_features

    @cached_property
    def _n_features(self) -> int:
        if isinstance(self._source, TimmNetwork):  # Its configuration may give another layer's.
            return self._of_frames(probe_pictures()).shape[1]
        return self._source.n_features

    @property
    def _pinned_name(self) -> str:
        """A name that means the same weights on any machine."""
        source = self._source
        return (
            f"{source.source}@{source.revision}" if isinstance(source, TimmNetwork) else self.name
        )

    @property
    def _network(self) -> Network | TimmNetwork | PictureFunction:
        if isinstance(self._source, FeaturesFile):
            raise NearsightError(f"{self.name} holds finished features, and cannot encode frames.")
        return self._source

    @cached_property
    def _device(self) -> str:
        if isinstance(self._source, PictureFunction):
            return "cpu"  # It gets small batches, since its pictures have their full size.
        return torch_device(self._requested_device)

    def _batch_size(self, n_pictures: int) -> int:
        """Choosing a device may import torch, so it is not done for a few pictures."""
        return BATCH_SIZES["cpu" if n_pictures <= FEW_PICTURES else self._device]

    @cached_property
    def _forward(self) -> Callable[[Any], np.ndarray]:
        if isinstance(network := self._network, PictureFunction):
            return network.forward
        return picture_runner(network, self._weights, self._requested_device, self.precision)

    @cached_property
    def _read(self) -> Callable[[Sequence[str]], np.ndarray]:
        assert isinstance(self._source, Network)
        return text_runner(self._source, self._requested_device, self.precision)

    @property
    def reads_text(self) -> bool:
        """Whether `encode_texts` can be used. This is true for `siglip` and `siglip2`."""
        return isinstance(self._source, Network) and self._source.family == "siglip"

    def encode_texts(self, texts: Iterable[str]) -> np.ndarray:
        """Encode texts into the same space as pictures. Only the two SigLIPs can do this.

        The dot product of a text's features and a picture's features says how well they match. Text
        features are cached on disk too.

        Parameters
        ----------
        texts : str or iterable of str
            The texts, of up to 10,000 characters each. Case is ignored, and only about the first 50
            words of a text are used.

        Returns
        -------
        ndarray of shape (n_texts, n_features), float32
            A unit-length row for each text.

        Raises
        ------
        NearsightError
            If this encoder cannot encode text, a text is too long, the device is not available, or
            the weights cannot be downloaded.
        """
        if not self.reads_text:
            raise NearsightError(f"{self.name} cannot encode text; siglip and siglip2 can.")
        texts = [texts] if isinstance(texts, str) else as_list(texts, "texts")
        keys = [
            " ".join(check_caption(text).lower().encode(errors="replace").decode().split())
            for text in texts
        ]
        cache, unique_keys = Cache(f"texts-{self.name}", self.fingerprint), dict.fromkeys(keys)
        cached_rows = dict(cache.get(unique_keys, self._is_feature_row))
        uncached = [key for key in unique_keys if key not in cached_rows]
        with progress(len(uncached), f"Reading with {self.name}", "texts", delay=10) as bar:
            for batch in self._run(Encoder._text_rows, uncached, TEXTS_PER_PICTURE):
                cache.put(batch)
                cached_rows |= batch
                bar.update(len(batch))
        features = np.frombuffer(bytearray().join(cached_rows[key] for key in keys), "<f4")
        return features.reshape(len(keys), self.n_features)

    def encode(self, files: str | Path | Iterable[str | Path], frame: Frame = "middle") -> Encoded:
        """Compute the features of pictures and clips.

        A file that cannot be read is named in a warning and skipped. The next batch of files is
        decoded while the network runs, and the features are cached on disk.

        Parameters
        ----------
        files : str, Path or iterable of these
            The pictures and clips.
        frame : {"first", "middle", "key"} or int, default="middle"
            Which frames represent a clip. `"key"` takes up to three frames, and avoids blank frames
            and titles. A number from 1 to 64 takes that many evenly spaced frames. The features of
            several frames are averaged. Pictures are not affected.

        Returns
        -------
        Encoded
            The unit-length `features`, the positions of the files that were `kept`, and messages
            for those that were `skipped`.

        Raises
        ------
        NearsightError
            If `frame` is not valid, the device is not available, or the weights cannot be loaded.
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
        """Do the work of `encode`, but leave the reporting of progress and errors to the caller."""
        frame = check_frame(frame)
        if isinstance(self._source, FeaturesFile):
            advance(len(paths))
            return _look_up(self._source, paths)
        features = np.empty((len(paths), self.n_features), np.float32)
        skipped: dict[int, str] = {}
        # Files with the same contents are encoded only once.
        positions_by_key: dict[str, list[int]] = {}
        for position, (path, content) in enumerate(zip(paths, content_ids(paths), strict=True)):
            if isinstance(content, str):
                key = content + (f" {frame}" if is_clip(path) else "")
                positions_by_key.setdefault(key, []).append(position)
            else:
                skipped[position] = str(content)

        is_function = isinstance(self._source, PictureFunction)
        kind = "function" if is_function else self.name.partition("/")[0]
        cache = Cache(f"features-{kind}", self.fingerprint)
        for key, value in cache.get(list(positions_by_key), self._is_feature_row):
            features[positions_by_key.pop(key)] = np.frombuffer(value, "<f4")
        advance(len(paths) - len(positions_by_key))

        uncached = [
            (key, paths[positions[0]].absolute()) for key, positions in positions_by_key.items()
        ]
        if uncached and isinstance(self._source, PictureFunction):
            self._source.check_unchanged()
        compute_rows = Encoder._verified_rows if uncached and self._workers() else Encoder._rows
        for rows, causes in self._run(partial(compute_rows, frame=frame), uncached):
            for key, cause in causes.items():
                skipped |= {index: f"{paths[index]}: {cause}" for index in positions_by_key[key]}
            cache.put({key: row.astype("<f4").tobytes() for key, row in rows.items()})
            for key, row in rows.items():
                features[positions_by_key[key]] = row
            advance(len(rows) + len(causes))

        kept = [position for position in range(len(paths)) if position not in skipped]
        return Encoded(features[kept] if skipped else features, kept, dict(sorted(skipped.items())))

    def _is_feature_row(self, value: bytes) -> bool:
        """Whether these bytes are a unit-length row. Damaged bytes hardly ever are."""
        if len(value) != 4 * self.n_features:
            return False
        with np.errstate(all="ignore"):
            return bool(abs(np.linalg.norm(np.frombuffer(value, "<f4")) - 1) < 1e-5)

    def _workers(self) -> Workers | None:
        """A function runs in this process, since workers could not be sure to have its code."""
        return None if isinstance(self._source, PictureFunction) else current_workers()

    def _run(
        self, method: Callable[..., Iterable[R]], items: list[Any], items_per_picture: int = 1
    ) -> Iterable[R]:
        """Call `method(self, items)` here or, on a cluster, divide the items among the workers."""
        if not items:
            return ()
        if not (workers := self._workers()):
            return method(self, items)
        weights = self._weights and self._weights.absolute()
        settings = self._pinned_name, weights, self._requested_device, self.precision
        # The workers may have GPUs even if this machine has none.
        (device,) = spread(_device_of_worker, [self._requested_device], 1)
        batch_size = BATCH_SIZES[device] * items_per_picture
        n_batches = min(-(-len(items) // (batch_size * workers.threads())), MAX_BATCHES_PER_TASK)
        task = partial(_on_worker, (*settings, self.fingerprint), method)
        return spread(task, items, batch_size * n_batches)

    def _text_rows(self, texts: list[str]) -> Iterator[dict[str, bytes]]:
        batch_size = TEXTS_PER_PICTURE * self._batch_size(len(texts) // TEXTS_PER_PICTURE)
        for span in spans(len(texts), batch_size):
            rows = unit_length(self._read(texts[span])).astype("<f4")
            yield dict(zip(texts[span], map(bytes, rows), strict=True))

    def _rows(self, files: list[tuple[str, Path]], frame: Frame) -> Iterator[Batch]:
        for pictures, causes in self._batches(dict(files), frame):
            yield dict(zip(pictures, self._infer(list(pictures.values())), strict=True)), causes

    def _verified_rows(self, files: list[tuple[str, Path]], frame: Frame) -> Iterator[Batch]:
        """Check the contents of the files, and then encode them.

        A worker may see a different file at the same path, and wrong features would stay cached.
        """
        for key, file in files:
            if not key.startswith(content_id(file)):
                raise UnreadableFile(file, "it has other contents")
        return self._rows(files, frame)

    def _batches(self, files: dict[str, Path], frame: Frame) -> Iterator[Batch]:
        """Yield the preprocessed pictures and the error messages of each batch, by key.

        The next batch is decoded in other threads while the caller uses the current one.
        """
        keys = list(files)
        frames_per_file = len(moments(frame)) if any(map(is_clip, files.values())) else 1
        batch_size = max(1, self._batch_size(len(keys) * frames_per_file) // frames_per_file)
        batches = [keys[span] for span in spans(len(keys), batch_size)]
        with ThreadPoolExecutor(thread_count()) as pool:
            upcoming = {key: pool.submit(self._prepare, files[key], frame) for key in batches[0]}
            for next_keys in [*batches[1:], []]:
                current = upcoming
                upcoming = {key: pool.submit(self._prepare, files[key], frame) for key in next_keys}
                pictures, causes = {}, {}
                for key, future in current.items():
                    try:
                        pictures[key] = future.result()
                    except UnreadableFile as error:
                        causes[key] = error.cause
                yield pictures, causes

    def _prepare(self, file: Path, frame: Frame) -> list[Any]:
        frames = iterate_frames(file, frame, self._network.decoded_side)
        return list(map(self._network.prepare, frames))

    def _of_frames(self, frames: Sequence[Image.Image]) -> np.ndarray:
        """Return one row for frames in memory. It is not cached, since there is no file."""
        return self._infer([list(map(self._network.prepare, frames))])

    def _as_batch(self, frames: list[Any]) -> Any:
        return frames if isinstance(self._source, PictureFunction) else np.stack(frames)

    def _infer(self, files: list[list[Any]]) -> np.ndarray:
        """Return one row per file: the normalised mean of the features of its frames."""
        if not files:
            return np.empty((0, self.n_features), np.float32)
        features = unit_length(self._forward(self._as_batch(list(chain(*files)))))
        start_indices = np.cumsum([0, *map(len, files[:-1])])
        return unit_length(np.add.reduceat(features, start_indices))


def _open_source(name: str | Path | Function) -> Source:
    if callable(name):
        return PictureFunction(name)
    if isinstance(name, str | Path) and names_features_file(name):
        return FeaturesFile(expanded(name))
    if isinstance(name, str):
        if name in NETWORKS:
            return NETWORKS[name]
        if names_function(name):
            return PictureFunction(import_function(name))
        if name.startswith(PREFIX):
            return TimmNetwork(name)
    raise NearsightError(
        f"There is no encoder {name!r}. Choose from: {', '.join(NETWORKS)}, timm/NAME, "
        "MODULE:FUNCTION, FILE.npz."
    )


def _look_up(features_file: FeaturesFile, paths: list[Path]) -> Encoded:
    found = dict(enumerate(features_file.rows(paths)))
    rows = {position: row for position, row in found.items() if isinstance(row, int)}
    skipped = {position: str(error) for position, error in found.items() if position not in rows}
    return Encoded(features_file.features[list(rows.values())], list(rows), skipped)


_network_lock = Lock()  # A worker may run several tasks at once.


def _device_of_worker(requested: Iterable[str]) -> list[str]:
    return list(map(torch_device, requested))


def _on_worker(
    encoder_settings: tuple[Any, ...], method: Callable[..., Iterable[R]], items: Iterable[object]
) -> list[R]:
    with _network_lock:
        return list(method(_kept_encoder(*encoder_settings), items))


@lru_cache(2)
def _kept_encoder(
    name: str, weights: Path | None, device: str, precision: str, fingerprint: str
) -> Encoder:
    encoder = Encoder(name, weights=weights, device=device, precision=precision)
    if encoder.fingerprint != fingerprint:
        raise UnreadableFile(weights or Path(name), "it has other contents")
    return encoder
