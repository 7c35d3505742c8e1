"""The hashers by name, and the serialisation of fitted hashers."""

from typing import Any

import numpy as np
import safetensors.numpy
import scipy.sparse

from nearsight._core.errors import NearsightError
from nearsight._core.memory import check_memory
from nearsight.hashing._base import Hasher
from nearsight.hashing._itq import ITQ
from nearsight.hashing._linear import LinearCopy
from nearsight.hashing._lsh import LSH
from nearsight.hashing._sdh import SDH, check_sdh_memory

HASHERS: dict[str, type[LSH | ITQ | SDH]] = {"lsh": LSH, "itq": ITQ, "sdh": SDH}
STORED_HASHERS: dict[str, type[LSH | ITQ | SDH | LinearCopy]] = {**HASHERS, "linear": LinearCopy}

MAX_STORED_BYTES = 999_000_000  # SQLite's limit for one value, less a margin
COPIES_WHILE_STORING = 5

_FITTED_ATTRIBUTES = ("mean_", "projection_", "anchors_", "gamma_", "n_features_in_")


def check_storable(name: str, n_samples: int, n_features: int, n_bits: int) -> None:
    """Refuse a hasher that could not be fitted or stored, before any work is done for it."""
    if name == "sdh":
        check_sdh_memory(n_samples, n_bits)
    elif name == "lsh":
        job = f"LSH with {n_bits:,} bits on {n_features:,} features"
        if (size := 4 * n_features * n_bits) > MAX_STORED_BYTES:
            raise NearsightError(f"{job} is too large to store. Use fewer bits.")
        check_memory(COPIES_WHILE_STORING * size, job, "Use fewer bits.")


def plain_copy(fitted: Any, sample: np.ndarray) -> Hasher | None:
    """Copy a fitted transformer into a class that can be stored.

    Return None if no such class hashes the sample as the transformer does.
    """

    def transform(features: np.ndarray) -> np.ndarray:
        output = fitted.transform(features)
        return output.toarray() if scipy.sparse.issparse(output) else np.asarray(output)

    if (output := transform(sample)).dtype != np.uint8:
        return LinearCopy.of(lambda features: transform(features).astype(np.float64), sample)
    if not isinstance(fitted, Hasher) or not hasattr(fitted, "projection_"):
        return None
    # It is a subclass of one of ours. That may change only how the arrays are fitted.
    copy = load_hasher("sdh" if isinstance(fitted, SDH) else "lsh", dump_hasher(fitted))
    is_unchanged = type(fitted)._embed is type(copy)._embed
    return copy if is_unchanged and np.array_equal(copy.transform(sample), output) else None


def dump_hasher(hasher: Hasher) -> bytes:
    """Serialise what `transform` needs as safetensors. Stored corpora hold these bytes."""
    names = [name for name in _FITTED_ATTRIBUTES if hasattr(hasher, name)]
    return safetensors.numpy.save(
        {name: np.asarray(getattr(hasher, name), order="C") for name in names}
    )


def load_hasher(name: str, data: bytes) -> Hasher:
    """Restore a fitted hasher from its name in `STORED_HASHERS` and `dump_hasher`'s bytes."""
    arrays = safetensors.numpy.load(data)
    hasher = STORED_HASHERS[name](arrays["projection_"].shape[1])
    for attribute, array in arrays.items():
        setattr(hasher, attribute, array if array.ndim else array.item())
    return hasher
