"""How a corpus keeps a hasher object: as plain arrays and JSON, and never as a pickle.

LSH, ITQ and SDH are kept with their settings, so the corpus can fit them again. Of any other
hasher, only a copy of its fitted hash functions is kept.
"""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from nearsight._core.arrays import unit_length
from nearsight._core.checks import check_bits
from nearsight._core.errors import NearsightError, choose
from nearsight.captioning._index import MAX_FIT_ITEMS, Hasher, check_hasher_size
from nearsight.hashing.catalogue import HASHERS, check_storable, plain_copy

N_TRIAL_ITEMS, N_TRIAL_LABELS = 256, 1000


def library_name(hasher: Hasher | str | None) -> str | None:
    """The name of one of our hashers, given as a name or as an object. A subclass has none."""
    if isinstance(hasher, str):
        return hasher
    return next((name for name, cls in HASHERS.items() if type(hasher) is cls), None)


def is_foreign(hasher: Hasher | str | None) -> bool:
    return hasher is not None and library_name(hasher) is None


def settings_of(hasher: Hasher | str | None) -> dict[str, Any]:
    """The arguments of an LSH, ITQ or SDH object, except for its bits, as JSON values."""
    if hasher is None or isinstance(hasher, str) or is_foreign(hasher):
        return {}
    settings = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in hasher.get_params().items()
        if name != "n_bits"
    }
    for name, value in settings.items():
        if not isinstance(value, int | float | None):
            raise NearsightError(f"A corpus can keep {name} only as a number, not as {value!r}.")
    return settings


def chosen_bits(hasher: Hasher | str | None, bits: int | None, default: int) -> int:
    """Check a hasher and the bits that were asked for, and return the length of a code.

    That of a foreign hasher is known only once it is fitted.
    """
    if hasher is None or isinstance(hasher, str):
        if hasher is not None:
            choose(HASHERS, hasher, "hasher")
        return int(check_bits(default if bits is None else bits))
    methods = ("fit", "transform", "get_params")
    if isinstance(hasher, type) or not all(hasattr(hasher, method) for method in methods):
        raise NearsightError(
            f"hasher must be one of {', '.join(HASHERS)}, or a scikit-learn transformer such as "
            f"ITQ(64) or PCA(64), not {hasher!r}."
        )
    if bits is not None and bits != getattr(hasher, "n_bits", None):
        raise NearsightError(f"{hasher!r} sets the length of its codes itself. Leave out bits.")
    if is_foreign(hasher):
        return default
    settings_of(hasher)
    _fit_to_random_data(clone(hasher).set_params(n_bits=8), 32, 16)  # checks the other settings
    return int(check_bits(hasher.n_bits))


def check_size(hasher: Hasher | str | None, n_items: int, n_features: int, n_bits: int) -> None:
    if not is_foreign(hasher):
        check_hasher_size(library_name(hasher), n_items, n_features, n_bits)


def check_can_be_kept(hasher: Hasher, n_items: int, n_features: int) -> None:
    """Try a foreign hasher on random features, so that it is refused before any file is encoded."""
    n_items = min(n_items, MAX_FIT_ITEMS)
    try:
        fitted, features = _fit_to_random_data(hasher, min(n_items, N_TRIAL_ITEMS), n_features)
    except NearsightError:
        if n_items <= N_TRIAL_ITEMS:
            raise
        # PCA, for example, needs at least as many items as components.
        n_items = min(n_items, n_features + N_TRIAL_ITEMS)
        fitted, features = _fit_to_random_data(hasher, n_items, n_features)
    storable_copy(fitted, features)


def storable_copy(fitted: Hasher, features: np.ndarray) -> Hasher:
    """Copy a foreign hasher's hash functions, and check the copy on these features."""
    if (copy := plain_copy(fitted, features)) is None:
        raise NearsightError(
            f"A corpus cannot keep {type(fitted).__name__}. It stores plain arrays and no code, so "
            "it keeps only LSH, ITQ, SDH and transformers whose output is a linear function of the "
            "features, not yet packed into bits. Build the corpus without it, and use "
            "Captioner(corpus, estimator=ConsensusCaptioner(hasher)), which fits it in memory."
        )
    check_storable("lsh", len(features), features.shape[1], check_bits(copy.n_bits))
    return copy


def _fit_to_random_data(hasher: Hasher, n_items: int, n_features: int) -> tuple[Hasher, np.ndarray]:
    rng = np.random.default_rng(0)
    features = unit_length(rng.random((n_items, n_features), np.float32))
    try:
        with warnings.catch_warnings(action="ignore"):  # They would be about the random data.
            fitted = clone(hasher)
            fitted.fit(features, rng.random((n_items, N_TRIAL_LABELS)) < 0.5)
    except (ValueError, TypeError) as error:
        raise NearsightError(f"{hasher!r} cannot be fitted to this corpus: {error}") from error
    return fitted, features
