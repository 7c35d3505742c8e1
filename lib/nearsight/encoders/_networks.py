"""Loading and running the networks. The only module that imports torch."""

import pickle
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from nearsight._errors import NearsightError
from nearsight.encoders._catalogue import Network


def _vgg16(network: Network, weights: Path | None) -> torch.nn.Module:
    """fc7 after its ReLU: torchvision's VGG16 without the last dropout and fc8."""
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


def _timm(network: Network, weights: Path | None) -> torch.nn.Module:
    """The globally pooled last feature map."""
    import timm

    name = f"hf-hub:{network.source}@{network.revision}"
    return timm.create_model(name, pretrained=True, num_classes=0)


def _transformer(network: Network, weights: Path | None) -> torch.nn.Module:
    """DINOv2's class token or SigLIP's picture embedding, both called `pooler_output`."""
    from transformers import AutoModel

    model = AutoModel.from_pretrained(network.source, revision=network.revision)
    return getattr(model, "vision_model", model)


LOADERS = {"vgg16": _vgg16, "timm": _timm, "dinov2": _transformer, "siglip": _transformer}


def choose_device(device: str) -> str:
    if device not in ("auto", "cpu", "cuda"):
        raise NearsightError(f"The device must be auto, cpu or cuda, not {device!r}.")
    if device == "cuda" and not torch.cuda.is_available():
        raise NearsightError("torch finds no CUDA GPU. Use the device 'cpu' or 'auto'.")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def load(network: Network, weights: Path | None, device: str) -> Callable[[np.ndarray], np.ndarray]:
    """A function from prepared pictures (n, 224, 224, 3) to features (n, d)."""
    try:
        model = LOADERS[network.family](network, weights)
    except OSError as error:
        remedy = ", or name a file of weights" if network.family == "vgg16" else ""
        raise NearsightError(
            f"The weights of {network.source} could not be downloaded "
            f"({str(error).splitlines()[0]}). Check the network connection{remedy}."
        ) from error
    model = model.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def forward(pictures: np.ndarray) -> np.ndarray:
        output = model(torch.from_numpy(pictures).to(device).permute(0, 3, 1, 2))
        return getattr(output, "pooler_output", output).cpu().numpy()

    return forward
