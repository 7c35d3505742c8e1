"""What a corpus, a model or an index records of its encoder, so as never to meet another."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nearsight._errors import NearsightError
from nearsight.encoders._encoder import Encoder


def encoder_facts(encoder: Encoder) -> dict[str, Any]:
    weights = encoder._weights and str(encoder._weights.absolute())
    return {"encoder": encoder.name, "fingerprint": encoder.fingerprint, "weights": weights}


def matching_encoder(
    facts: Mapping[str, Any],
    encoder: str | Encoder | None,
    kind: str = "corpus",
    device: str = "auto",
) -> Encoder:
    """The one in the facts. Features from any other would be meaningless."""
    name = facts["encoder"]
    if encoder is None or encoder == name:
        if facts["weights"] and not Path(facts["weights"]).is_file():
            remedy = "Say where they are with --weights" if kind == "corpus" else "Put them back"
            raise NearsightError(
                f"The {kind} was built with the weights {facts['weights']}, which are not there. "
                f"{remedy}."
            )
        encoder = Encoder(name, weights=facts["weights"], device=device)
    elif isinstance(encoder, str):
        encoder = Encoder(encoder, device=device)
    if encoder.fingerprint != facts["fingerprint"]:
        other = "other weights" if encoder.name == name else encoder.name
        raise NearsightError(
            f"The {kind} was built with {name} and cannot be used with {other}. Use its own "
            f"encoder, or build another {kind}."
        )
    return encoder


def features_of(files: Sequence[Path], encoder: Encoder | None) -> np.ndarray:
    """As they are stored: float16, and of a clip's key frames. The files were readable just now."""
    assert encoder is not None
    encoded = encoder.encode(files, "key")
    if encoded.skipped:
        raise NearsightError(
            f"{next(iter(encoded.skipped.values()))}. Remove it, and run this again."
        )
    return encoded.features.astype(np.float16)
