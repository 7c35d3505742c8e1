"""Run the networks with torch, as their makers wrote them: on a GPU, and any model of timm."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nearsight._core.errors import NearsightError
from nearsight.encoders._timm import TimmNetwork
from nearsight.encoders._weights import downloading, load_weights
from nearsight.encoders.catalogue import Network


def load(
    network: Network | TimmNetwork,
    weights: Path | None = None,
    tower: str = "pictures",
    engine: str = "cpu",
    is_fast: bool = False,
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from preprocessed pictures or, for the tower "texts", tokens to features.

    `engine` is a device, or "avx2" for SigLIP on a CPU with AVX2.
    """
    device = "cpu" if engine == "avx2" else engine
    with downloading(network.source):
        model = _model(network, weights, tower)
    run = model.eval().to(device, memory_format=torch.channels_last)
    if engine == "avx2":
        from nearsight.encoders._integer_towers import in_integers

        run = in_integers(model, is_fast)

    @torch.no_grad()
    def forward(batch: np.ndarray) -> np.ndarray:
        inputs = torch.from_numpy(batch).to(device)
        with torch.autocast(device, torch.float16, enabled=is_fast and device != "cpu"):
            output = run(inputs if tower == "texts" else inputs.permute(0, 3, 1, 2))
        return getattr(output, "pooler_output", output).float().cpu().numpy()

    return halving(forward)


def halving(forward: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """If a batch does not fit in a GPU's memory, use half of its size from then on."""
    largest = None

    def run(batch: np.ndarray) -> np.ndarray:
        nonlocal largest
        while True:
            size = min(largest or len(batch), len(batch))
            try:
                return np.concatenate(
                    [forward(batch[at : at + size]) for at in range(0, len(batch), size)]
                )
            except RuntimeError as error:  # MPS has no class of its own for this error.
                if "out of memory" not in str(error):
                    raise
                if size == 1:
                    raise NearsightError(
                        "The GPU has too little free memory for one picture. Use the device 'cpu'."
                    ) from error
                largest = size // 2

    return run


def _model(network: Network | TimmNetwork, weights: Path | None, tower: str) -> Any:
    if isinstance(network, Network) and network.family == "vgg16":
        return _vgg16(network, weights)
    if network.family in ("timm", "any-timm"):
        import timm

        name = f"hf-hub:{network.source}@{network.revision}"
        return timm.create_model(name, pretrained=True, num_classes=0)
    from transformers import AutoModel, logging

    logging.set_verbosity_error()  # SigLIP's published configuration causes two warnings.
    logging.disable_progress_bar()
    model = AutoModel.from_pretrained(network.source, revision=network.revision)
    return getattr(model, "text_model" if tower == "texts" else "vision_model", model)


def _vgg16(network: Network, weights: Path | None) -> torch.nn.Module:
    """VGG16 up to fc7 and its ReLU, without torchvision's last dropout and fc8."""
    from torchvision.models import vgg16

    with torch.device("meta"):
        model = vgg16()
    model.classifier, arrays = model.classifier[:5], load_weights(network, weights)
    model.load_state_dict({name: torch.tensor(arrays[name]) for name in arrays.names}, assign=True)
    return model
