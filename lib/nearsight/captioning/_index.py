"""Fitting a hasher to a corpus, and finding neighbours by its codes (Du et al., 3.2 and 3.3)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import clone

from nearsight._core.errors import NearsightError, choose
from nearsight._core.threads import spans
from nearsight.captioning._items import Items
from nearsight.captioning._labels import labels_from_captions
from nearsight.hashing import ITQ, LSH, FloatIndex, HammingIndex
from nearsight.hashing.catalogue import HASHERS, check_storable

AUTO = "auto"
N_BITS = 512
MAX_FIT_ITEMS = 30_000
MIN_ITEMS_FOR_SDH = 100
ITEMS_PER_BLOCK = 4096

Hasher = Any  # a scikit-learn transformer


def fit_hasher(
    items: Items, hasher: Hasher | str, n_bits: int, max_items: int, seed: int | None
) -> Hasher:
    """Fit a copy of `hasher`, or the hasher of that name, to a random sample of the items.

    A hasher without a seed gets this one.
    """
    if not len(slots := items.slots()):
        raise NearsightError("The corpus has no items to fit hash functions to.")
    sample = np.sort(np.random.default_rng(seed).permutation(slots)[:max_items]).tolist()
    labels = None
    if hasher not in ("lsh", "itq") and type(hasher) not in (LSH, ITQ):  # they need no labels
        labels, _ = labels_from_captions(*items.captions_and_categories(sample))
        if hasher == AUTO:
            # SDH is best when there is enough to learn from. A corpus cannot outgrow LSH.
            can_learn = len(labels) >= MIN_ITEMS_FOR_SDH and (labels != labels[0]).any()
            hasher = "sdh" if can_learn else "lsh"
    if isinstance(hasher, str):
        hasher = choose(HASHERS, hasher, "hasher")(n_bits, random_state=seed)
    unseeded = hasher.get_params().get("random_state", 0) is None
    hasher = clone(hasher).set_params(**({"random_state": seed} if unseeded else {}))
    return hasher.fit(items.features(sample), labels)


def check_hasher_size(name: str | None, n_items: int, n_features: int, n_bits: int) -> None:
    """For a corpus, whose hasher is stored. None is the default hasher."""
    name = name or ("sdh" if n_items >= MIN_ITEMS_FOR_SDH else "lsh")
    check_storable(name, min(n_items, MAX_FIT_ITEMS), n_features, n_bits)


def _codes(hasher: Hasher, features: np.ndarray) -> np.ndarray:
    """A transformer's uint8 output is packed bits already. Any other gives its signs."""
    output = hasher.transform(features)
    output = output.toarray() if scipy.sparse.issparse(output) else np.asarray(output)
    return output if output.dtype == np.uint8 else np.packbits(output > 0, axis=1)


@dataclass(frozen=True)
class NeighbourIndex:
    """The codes of all items, or their features if there is no hasher, and the slot of each."""

    hasher: Hasher | None
    index: HammingIndex | FloatIndex
    slots: np.ndarray

    @classmethod
    def build(cls, items: Items, hasher: Hasher | None) -> Self:
        slots = items.slots()
        first = items.features(slots[:1].tolist())
        index = (
            FloatIndex(first.shape[1])
            if hasher is None
            else HammingIndex(8 * _codes(hasher, first).shape[1])
        )
        built = cls(hasher, index, slots)
        for span in spans(len(slots), ITEMS_PER_BLOCK):
            index.add(built._represent(items.features(slots[span].tolist())))
        return built

    def search(self, features: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and slots of each row's k nearest items: both (rows, k)."""
        distances, positions = self.index.search(self._represent(features), k)
        return distances, self.slots[positions]

    def _represent(self, features: np.ndarray) -> np.ndarray:
        return features if self.hasher is None else _codes(self.hasher, features)
