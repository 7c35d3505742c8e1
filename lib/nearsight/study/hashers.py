"""The hashers that a chapter compares: ours by name, and any others that a user gives."""

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from nearsight._core.errors import NearsightError
from nearsight.hashing import ITQ, LSH, SDH

LENGTH_SETTINGS = ("n_bits", "n_components")


@dataclass(frozen=True)
class Family:
    """A class that is called with the bits, or an estimator that is copied and given the bits."""

    source: Any

    @property
    def has_length(self) -> bool:
        """An estimator with no setting for its length is used as it is."""
        return isinstance(self.source, type) or bool(self._length_setting())

    def make(self, bits: int, seed: int) -> Any:
        if isinstance(self.source, type):
            hasher = self.source(bits)
        else:
            hasher = clone(self.source).set_params(**dict.fromkeys(self._length_setting(), bits))
        is_unseeded = hasher.get_params().get("random_state", 0) is None
        return hasher.set_params(random_state=seed) if is_unseeded else hasher

    def _length_setting(self) -> list[str]:
        return [name for name in LENGTH_SETTINGS if name in self.source.get_params()][:1]


Hashers = dict[str, Family]
PAPERS_HASHERS: Hashers = {"LSH": Family(LSH), "ITQ": Family(ITQ), "SDH": Family(SDH)}


def parse_hashers(value: Any) -> Hashers:
    """A text with commas, a list, or a mapping from names. If it is empty, the paper's three."""
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",") if part.strip()]
    elif value is not None and not isinstance(value, list | tuple | dict):
        value = [value]
    named: Iterable[Any] = (
        value.items() if isinstance(value, dict) else ((None, entry) for entry in value or ())
    )
    hashers: Hashers = {}
    for given_name, entry in named:
        family = Family(_resolve(entry) if isinstance(entry, str) else entry)
        cls = family.source if isinstance(family.source, type) else type(family.source)
        if not all(hasattr(cls, method) for method in ("fit", "transform", "get_params")):
            raise NearsightError(f"hashers: {entry!r} is not a scikit-learn transformer.")
        try:
            family.make(64, 0)
        except TypeError as error:
            raise NearsightError(f"hashers: {cls.__name__}(64) fails: {error}.") from error
        if family in hashers.values():
            continue
        name = first_choice = str(given_name or cls.__name__)
        copies = 1
        while name in hashers or name in ("NN", "Supervised NN"):
            name = f"{first_choice} ({(copies := copies + 1)})"
        hashers[name] = family
    return hashers or PAPERS_HASHERS


def _resolve(name: str) -> Any:
    if name.upper() in PAPERS_HASHERS:
        return PAPERS_HASHERS[name.upper()].source
    if ":" not in name:
        raise NearsightError(
            f"hashers: there is no {name!r}. Give LSH, ITQ, SDH, or module:class, such as "
            "sklearn.decomposition:PCA."
        )
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise NearsightError(f"hashers: {name} cannot be imported: {error}.") from error
