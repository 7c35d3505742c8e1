"""The available networks and their preprocessing. This module does not import torch."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from PIL import Image

SIDE = 224
# On a CPU, larger batches do not fit in the cache and run slower.
BATCH_SIZES = {"cpu": 8, "cuda": 128, "mps": 32}
HEAD_SIZE = 64  # of attention, in all these transformers
N_TOKENS = 64  # of a text
TEXTS_PER_PICTURE = 3  # They take about the same time.
# A JPEG whose sides are at least twice this long is decoded at a reduced size.
DECODED_SIDE = 2 * SIDE


@dataclass(frozen=True)
class Network:
    """The settings that determine a picture's features. They are the key of the feature cache."""

    family: str  # The architecture. "timm" is a ResNet.
    source: str
    revision: str
    n_features: int
    # The shorter side is resized to this before the centre crop. None resizes to a square.
    shorter_side: int | None
    resampling: Image.Resampling = Image.Resampling.BICUBIC
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    deviation: tuple[float, ...] = (0.229, 0.224, 0.225)
    decoded_side: ClassVar[int] = DECODED_SIDE

    def prepare(self, picture: Image.Image) -> np.ndarray:
        """Convert an RGB picture to a standardised float32 array of shape (224, 224, 3)."""
        square = picture.resize((SIDE, SIDE), self.resampling, self._crop(picture))
        mean, deviation = np.array([self.mean, self.deviation], np.float32)
        return (np.asarray(square, np.float32) / 255 - mean) / deviation

    def _crop(self, picture: Image.Image) -> tuple[float, float, float, float] | None:
        """Return the centre crop in the original pixels, so that only that part is resized."""
        if self.shorter_side is None:
            return None
        edges = []
        for length in picture.size:
            resized = self.shorter_side * length // min(picture.size)
            margin = (resized - SIDE) / 2
            # Round in the same way as the network's original preprocessing.
            start = int(margin) if self.family == "dinov2" else round(margin)
            edges.append((start * length / resized, (start + SIDE) * length / resized))
        (left, right), (top, bottom) = edges
        return left, top, right, bottom


NETWORKS = {
    "vgg16": Network(
        "vgg16", "torchvision/vgg16", "IMAGENET1K_V1", 4096, 256, Image.Resampling.BILINEAR
    ),
    "resnet18": Network(
        "timm", "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", 512, 235
    ),
    "resnet50": Network(
        "timm", "timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef", 2048, 235
    ),
    "dinov2": Network(
        "dinov2", "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", 384, 256
    ),
    "siglip": Network(
        "siglip",
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        768,
        None,
        mean=(0.5, 0.5, 0.5),
        deviation=(0.5, 0.5, 0.5),
    ),
    "siglip2": Network(
        "siglip",
        "google/siglip2-base-patch16-224",
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        768,
        None,
        Image.Resampling.BILINEAR,
        mean=(0.5, 0.5, 0.5),
        deviation=(0.5, 0.5, 0.5),
    ),
}
# timm publishes torchvision's weights. Stored corpora know them by torchvision's name.
HUB_COPIES = {
    "torchvision/vgg16": ("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
}
