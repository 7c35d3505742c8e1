"""The hashers by name, and the serialisation of fitted hashers."""

import numpy as np
import safetensors.numpy

from nearsight.hashing._itq import ITQ
from nearsight.hashing._lsh import LSH
from nearsight.hashing._sdh import SDH

HASHERS: dict[str, type[LSH | ITQ | SDH]] = {"lsh": LSH, "itq": ITQ, "sdh": SDH}

_FITTED_ATTRIBUTES = ("mean_", "projection_", "anchors_", "gamma_", "n_features_in_")


def dump_hasher(hasher: LSH | ITQ | SDH) -> bytes:
    """Serialise what `transform` needs as safetensors. Stored corpora hold these bytes."""
    names = [name for name in _FITTED_ATTRIBUTES if hasattr(hasher, name)]
    return safetensors.numpy.save(
        {name: np.array(getattr(hasher, name), order="C") for name in names}
    )


def load_hasher(name: str, data: bytes) -> LSH | ITQ | SDH:
    """Restore a fitted hasher from its name in `HASHERS` and the bytes of `dump_hasher`."""
    arrays = safetensors.numpy.load(data)
    hasher = HASHERS[name](arrays["projection_"].shape[1])
    for attribute, array in arrays.items():
        setattr(hasher, attribute, array if array.ndim else array.item())
    return hasher
