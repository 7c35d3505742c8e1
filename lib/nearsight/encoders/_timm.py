"""Any model that timm publishes, with the preprocessing that it was published with."""

import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nearsight._core.errors import NearsightError
from nearsight._storage.fingerprint import digest

PREFIX = "timm/"


class TimmNetwork:
    """The model `timm/NAME` or `timm/NAME@REVISION`, pinned to one commit of its repository.

    The commit fixes both the weights and the preprocessing, so it is the fingerprint.
    """

    family = "any-timm"

    def __init__(self, name: str) -> None:
        source, _, revision = name.partition("@")
        self.source = _with_default_tag(source)
        config_file = _config_file(self.source, revision or "main")
        self.revision = config_file.parent.name  # The hub names a snapshot by its commit.
        config = json.loads(config_file.read_bytes())
        self._config = config.get("pretrained_cfg", config)
        if "input_size" not in self._config:
            raise NearsightError(f"{self.source} is not in timm's format: it has no input size.")
        self.decoded_side = 2 * max(self._config["input_size"])
        self.fingerprint = digest("timm", self.source, self.revision)

    @cached_property
    def _transform(self) -> Callable[[Image.Image], Any]:
        from timm.data import create_transform, resolve_data_config

        return create_transform(**resolve_data_config(pretrained_cfg=self._config))

    def prepare(self, picture: Image.Image) -> np.ndarray:
        """Convert an RGB picture to a standardised float32 array of shape (height, width, 3)."""
        return np.ascontiguousarray(self._transform(picture).permute(1, 2, 0))


def _with_default_tag(source: str) -> str:
    """Complete a name such as `timm/resnet34` with the weights that timm would choose."""
    if "." in source:
        return source
    from timm.models import get_pretrained_cfg

    config = get_pretrained_cfg(source.removeprefix(PREFIX))
    return (config and config.hf_hub_id) or source


def _config_file(source: str, revision: str) -> Path:
    """Prefer the copy on disk, so that a name keeps its meaning and works offline."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        file = try_to_load_from_cache(source, "config.json", revision=revision)
        if not isinstance(file, str):
            file = hf_hub_download(source, "config.json", revision=revision)
    except (OSError, ValueError) as error:
        raise NearsightError(
            f"{source} could not be downloaded ({str(error).splitlines()[0]}). Check the network "
            "connection, and the name at https://huggingface.co/timm."
        ) from error
    return Path(file)
