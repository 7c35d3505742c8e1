"""Load and run the networks. Only this module and its speed-ups import torch."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from nearsight._core.errors import NearsightError
from nearsight.encoders._timm import TimmNetwork
from nearsight.encoders.catalogue import Network
from nearsight.encoders.speed import Run, SpeedUp, suited

N_TOKENS = 64


def _vgg16(network: Network | TimmNetwork, weights: Path | None) -> torch.nn.Module:
    """Load VGG16 up to fc7 and its ReLU, without torchvision's last dropout and fc8."""
    from torchvision.models import vgg16

    if weights is None:
        model = vgg16(weights=network.revision)
    else:
        with torch.device("meta"):
            model = vgg16()
        try:
            is_safetensors = weights.suffix.lower() == ".safetensors"
            state = (
                load_file(weights)
                if is_safetensors
                else torch.load(weights, map_location="cpu", weights_only=True)
            )
            model.load_state_dict(state, assign=True)
        except (RuntimeError, TypeError, EOFError, pickle.PickleError, SafetensorError) as error:
            raise NearsightError(
                f"{weights} is not a state dict of torchvision's VGG16 (.pth or .safetensors)."
            ) from error
    model.classifier = model.classifier[:5]
    return model.float()


def _timm(network: Network | TimmNetwork, weights: Path | None) -> torch.nn.Module:
    """Load a timm network whose output is its last feature map after global pooling."""
    import timm

    name = f"hf-hub:{network.source}@{network.revision}"
    return timm.create_model(name, pretrained=True, num_classes=0)


def _transformer(
    network: Network | TimmNetwork, weights: Path | None, tower: str = "vision"
) -> torch.nn.Module:
    """Load DINOv2 or a tower of SigLIP. `pooler_output` is the class token or the embedding."""
    from transformers import AutoModel, logging

    logging.set_verbosity_error()  # SigLIP's published configuration causes two warnings.
    logging.disable_progress_bar()
    model = AutoModel.from_pretrained(network.source, revision=network.revision)
    return getattr(model, f"{tower}_model", model)


LOADERS = {
    "vgg16": _vgg16,
    "timm": _timm,
    "any-timm": _timm,
    "dinov2": _transformer,
    "siglip": _transformer,
}


def choose_device(device: str) -> str:
    if device not in ("auto", "cpu", "cuda"):
        raise NearsightError(f"The device must be auto, cpu or cuda, not {device!r}.")
    if device == "cuda" and not torch.cuda.is_available():
        raise NearsightError("torch finds no CUDA GPU. Use the device 'cpu' or 'auto'.")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


@contextmanager
def _downloading(network: Network | TimmNetwork) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = ", or name a file of weights" if network.family == "vgg16" else ""
        raise NearsightError(
            f"The weights of {network.source} could not be downloaded "
            f"({str(error).splitlines()[0]}). Check the network connection{remedy}."
        ) from error


def load(
    network: Network | TimmNetwork,
    weights: Path | None,
    device: str,
    speed_up: SpeedUp | None = None,
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from preprocessed pictures (n, height, width, 3) to features (n, d)."""
    with _downloading(network):
        model = LOADERS[network.family](network, weights)
    model = model.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    run = (speed_up or suited(network.family, device))(model)
    return lambda pictures: _output(run, torch.from_numpy(pictures).to(device).permute(0, 3, 1, 2))


def load_text(network: Network | TimmNetwork, device: str) -> Callable[[Sequence[str]], np.ndarray]:
    """Return a function from texts to features (n, d), in the space of the picture features."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    with _downloading(network):
        model = _transformer(network, None, "text")
        file = hf_hub_download(network.source, "tokenizer.json", revision=network.revision)
    run = suited(network.family, device)(model.eval().to(device))
    tokenizer = Tokenizer.from_file(file)
    tokenizer.enable_truncation(N_TOKENS)
    # SigLIP was trained on fully padded texts and reads its output from the last position.
    tokenizer.enable_padding(length=N_TOKENS, pad_id=1)

    def forward(texts: Sequence[str]) -> np.ndarray:
        tokens = [encoding.ids for encoding in tokenizer.encode_batch(list(texts))]
        return _output(run, torch.tensor(tokens, device=device))

    return forward


@torch.no_grad()
def _output(run: Run, inputs: torch.Tensor) -> np.ndarray:
    output: Any = run(inputs)
    return getattr(output, "pooler_output", output).float().cpu().numpy()
