"""Find a network's published files, and read its weights as NumPy arrays."""

import json
import pickle
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from nearsight._core.errors import NearsightError
from nearsight.encoders.catalogue import HUB_COPIES, Network

VGG16_CONVOLUTIONS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
_VGG16_CHANNELS = (64, 128, 256, 512, 512)
_TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
_TIMM_NAMES = {"classifier.0": "pre_logits.fc1", "classifier.3": "pre_logits.fc2"}


class Weights:
    """Arrays by name. Each is read when it is asked for, so a tower loads only its own."""

    def __init__(self, names: Collection[str], read: Callable[[str], np.ndarray]) -> None:
        self.names, self._read = frozenset(names), read

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> np.ndarray:
        return np.asarray(self._read(name), np.float32)

    def pair(self, layer: str) -> tuple[np.ndarray, np.ndarray]:
        return self[f"{layer}.weight"], self[f"{layer}.bias"]


@contextmanager
def downloading(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NearsightError(
            f"The weights of {source} could not be downloaded ({str(error).splitlines()[0]}). "
            "Check the network connection."
        ) from error


def published_file(network: Network, name: str) -> Path:
    """The file in Hugging Face's cache. Its client is slow to import, and only needed once."""
    from huggingface_hub.constants import HF_HUB_CACHE

    source, revision = HUB_COPIES.get(network.source, (network.source, network.revision))
    file = Path(HF_HUB_CACHE, f"models--{source.replace('/', '--')}", "snapshots", revision, name)
    if file.is_file():
        return file
    from huggingface_hub import hf_hub_download

    with downloading(source):
        return Path(hf_hub_download(source, name, revision=revision))


def load_weights(network: Network, file: Path | None = None) -> Weights:
    """`file` takes the place of VGG16's published weights."""
    file = file or published_file(network, "model.safetensors")
    return _vgg16(file) if network.family == "vgg16" else _safetensors(file)


def _safetensors(file: Path) -> Weights:
    """The library checks the file, but would copy every array. So they are mapped here."""
    try:
        safe_open(file, "numpy")
    except SafetensorError as error:
        raise NearsightError(f"{file} is damaged ({error}). Delete it and try again.") from error
    stored = np.asarray(np.memmap(file, mode="c"))
    start = 8 + int(stored[:8].view("<u8")[0])
    header = json.loads(stored[8:start].tobytes())
    header.pop("__metadata__", None)

    def read(name: str) -> np.ndarray:
        entry = header[name]
        data = stored[start:][slice(*entry["data_offsets"])]
        if entry["dtype"] == "BF16":  # the upper half of a float32
            return (data.view("<u2").astype("<u4") << 16).view("<f4").reshape(entry["shape"])
        return np.require(data.view(_TYPES[entry["dtype"]]).reshape(entry["shape"]), None, "A")

    return Weights(header, read)


def _vgg16(file: Path) -> Weights:
    """The layers up to fc7, under torchvision's names. The file may have timm's."""
    arrays = {}
    try:
        stored = _safetensors(file) if file.suffix.lower() == ".safetensors" else _pth(file)
        for layer, shape in _vgg16_shapes():
            name = layer if f"{layer}.weight" in stored else _TIMM_NAMES[layer]
            weight, bias = stored.pair(name)
            arrays[f"{layer}.weight"] = weight.reshape(shape)
            arrays[f"{layer}.bias"] = bias.reshape(shape[0])
    except (
        *(NearsightError, SafetensorError, pickle.PickleError, EOFError),
        *(RuntimeError, TypeError, AttributeError, LookupError, ValueError),
    ) as error:
        raise NearsightError(
            f"{file} is not a state dict of torchvision's or timm's VGG16 (.pth or .safetensors)."
        ) from error
    return Weights(arrays, arrays.__getitem__)


def _vgg16_shapes() -> Iterator[tuple[str, tuple[int, ...]]]:
    n_inputs = 3
    for stage, n_channels in zip(VGG16_CONVOLUTIONS, _VGG16_CHANNELS, strict=True):
        for number in stage:
            yield f"features.{number}", (n_channels, n_inputs, 3, 3)
            n_inputs = n_channels
    yield "classifier.0", (4096, 512 * 7 * 7)
    yield "classifier.3", (4096, 4096)


def _pth(file: Path) -> Weights:
    import torch

    state = torch.load(file, map_location="cpu", weights_only=True)
    return Weights(state.keys(), lambda name: state[name].detach().float().numpy())
