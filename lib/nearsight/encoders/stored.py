"""How a stored corpus, model or index uses its encoder, and checks that it is the right one."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nearsight._core.errors import NearsightError
from nearsight._core.progress import ignore
from nearsight.encoders._encoder import Encoded, Encoder
from nearsight.media.frames import Frame


def encoder_metadata(encoder: Encoder) -> dict[str, Any]:
    weights = encoder._weights and str(encoder._weights.absolute())
    return {"encoder": encoder.name, "fingerprint": encoder.fingerprint, "weights": weights}


def matching_encoder(
    metadata: Mapping[str, Any],
    encoder: str | Encoder | None,
    kind: str = "corpus",
    device: str = "auto",
) -> Encoder:
    """Return the encoder that the metadata names. Other features would not be comparable."""
    name = metadata["encoder"]
    if encoder is None or encoder == name:
        if metadata["weights"] and not Path(metadata["weights"]).is_file():
            remedy = "Say where they are with --weights" if kind == "corpus" else "Put them back"
            raise NearsightError(
                f"The {kind} was built with the weights {metadata['weights']}, which are not "
                f"there. {remedy}."
            )
        encoder = Encoder(name, weights=metadata["weights"], device=device)
    elif isinstance(encoder, str):
        encoder = Encoder(encoder, device=device)
    if encoder.fingerprint != metadata["fingerprint"]:
        other = "other weights" if encoder.name == name else encoder.name
        raise NearsightError(
            f"The {kind} was built with {name} and cannot be used with {other}. Use its own "
            f"encoder, or build another {kind}."
        )
    return encoder


def encode_quietly(
    encoder: Encoder,
    files: list[Path],
    frame: Frame,
    advance: Callable[[int], object] = ignore,
) -> Encoded:
    """Encode like `Encoder.encode`, but let the caller report progress and skipped files."""
    return encoder._encode(files, frame, advance)


def encode_frames(encoder: Encoder, frames: Sequence[Image.Image]) -> np.ndarray:
    """Return the mean feature of frames in memory, with shape (1, n_features). It is not cached."""
    return encoder._of_frames(frames)


def features_of(files: Sequence[Path], encoder: Encoder | None) -> np.ndarray:
    """Return features in their stored form: float16, and from the key frames of a clip.

    The caller has just read these files, so one that is now unreadable raises an error.
    """
    assert encoder is not None
    encoded = encoder.encode(files, "key")
    if encoded.skipped:
        raise NearsightError(
            f"{next(iter(encoded.skipped.values()))}. Remove it, and run this again."
        )
    return encoded.features.astype(np.float16)
