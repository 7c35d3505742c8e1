"""A user's function from a list of pictures to their features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from nearsight._core.arrays import unit_length
from nearsight._core.errors import NearsightError
from nearsight._storage.fingerprint import digest, fingerprint
from nearsight.encoders._samples import are_close, probe_pictures, sketch
from nearsight.media.pictures import MAX_PIXELS

Function = Callable[[list[Image.Image]], Any]
CONTRACT = "It must take a list of Pillow pictures, and return a row of numbers for each."


class PictureFunction:
    """It is tried on two pictures at once, so that a mistake shows before any work is done."""

    decoded_side = MAX_PIXELS  # The function decides how to resize.

    def __init__(self, function: Function) -> None:
        named = getattr(function, "func", function)  # functools.partial
        named = named if hasattr(named, "__qualname__") else type(named)
        self._function, self.name = function, f"{named.__module__}:{named.__qualname__}"
        code = fingerprint(function)  # before a call, which may fill the function's own caches
        self._probe_features = self._call(probe_pictures())
        # The same code gives other features if a file of weights that it loads has changed.
        self.fingerprint = digest(code, np.rint(100 * sketch(self._probe_features)).astype(int))
        self.n_features: int = self._probe_features.shape[1]

    def prepare(self, picture: Image.Image) -> Image.Image:
        return picture

    def forward(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        features = self._call(pictures)
        if features.shape[1] != self.n_features:
            raise NearsightError(
                f"{self.name} gave {self.n_features:,} features for some pictures and "
                f"{features.shape[1]:,} for others. Their number must not vary."
            )
        return features

    def check_unchanged(self) -> None:
        """A variable that the function reads may have changed, which would spoil the cache."""
        if not are_close(self._probe_features, self._call(probe_pictures())):
            raise NearsightError(
                f"{self.name} now gives other features for the same pictures. If you changed it, "
                "make a new Encoder. If it is a torch model, call its eval()."
            )

    def samples(self, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """Return the features of the probe pictures, as `FeaturesFile.samples` does its rows."""
        return {f"test picture {n}": row for n, row in enumerate(self._probe_features, start=1)}

    def _call(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        try:
            output = self._function(list(pictures))
            if hasattr(output, "detach"):  # a torch tensor
                output = output.detach().cpu().double().numpy()
            features = np.asarray(output, np.float64)
        except Exception as error:
            raise NearsightError(f"{self.name} failed with {error!r}. {CONTRACT}") from error
        if features.ndim != 2 or len(features) != len(pictures) or not features.size:
            raise NearsightError(
                f"{self.name} returned the shape {features.shape} for {len(pictures)} pictures. "
                f"{CONTRACT}"
            )
        if not np.isfinite(features).all():
            raise NearsightError(f"{self.name} returned NaN or infinity.")
        return unit_length(features).astype(np.float32)
