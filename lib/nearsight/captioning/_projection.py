"""What a corpus says about its own features: which directions in them bear on the words.

Each caption is a unit vector of rarity-weighted words, and an item is the mean of its captions. A
ridge regression predicts that from the item's features. It is one linear solve, so it is simply
done again when the corpus changes.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh
from scipy.sparse import csr_array

from nearsight.captioning._words import Sentences

N_WORDS, N_DIRECTIONS = 3000, 256
LEAST_TO_PROJECT = 1000  # items
RIDGE = 3000  # times the features' mean variance, so it counts for less as the corpus grows


def unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-12))


class Vocabulary:
    """The commonest words that at least two items use. An item is its lines of plain words."""

    def __init__(self, items: Sequence[bytes]) -> None:
        held = np.concatenate([np.unique(Sentences.parse(lines).words) for lines in items])
        words, counts = np.unique(held, return_counts=True)
        common = np.sort(np.argsort(-counts, kind="stable")[:N_WORDS])
        common = common[(counts[common] > 1) & (counts[common] < len(items))]
        self._words, self._rarities = words[common], np.log(len(items) / counts[common])

    def __len__(self) -> int:
        return len(self._words)

    def vectors(self, items: Sequence[bytes]) -> tuple[csr_array, csr_array, np.ndarray]:
        """Of each caption, and of each item; and the item of each caption."""
        sentences = Sentences.parse(b"".join(items))
        known = np.isin(sentences.words, self._words)
        rows = np.repeat(np.arange(len(sentences)), np.diff(sentences.starts))[known]
        columns = np.searchsorted(self._words, sentences.words[known])
        captions = csr_array(
            (self._rarities[columns], (rows, columns)), (len(sentences), len(self)), np.float32
        )
        captions.data /= np.repeat(np.sqrt(captions.power(2).sum(axis=1)), np.diff(captions.indptr))
        counts = np.array([lines.count(b"\n") for lines in items])
        owners = np.repeat(np.arange(len(items)), counts)
        places = owners, np.arange(len(owners))
        means = csr_array((1 / counts[owners], places), (len(items), len(owners)), np.float32)
        return captions, means @ captions, owners


class Ridge:
    """Ridge regression on centred features. `ridge` is in units of their mean scatter."""

    def __init__(self, centred: np.ndarray, ridge: float) -> None:
        scatter = centred.T @ centred
        scatter[np.diag_indices_from(scatter)] += ridge * np.trace(scatter) / len(scatter) + 1e-6
        self._centred, self._factor = centred, cho_factor(scatter)

    def coefficients(self, targets: csr_array | np.ndarray) -> np.ndarray:
        """(features, targets)."""
        return np.asarray(cho_solve(self._factor, (targets.T @ self._centred).T))

    def leverages(self, centred: np.ndarray) -> np.ndarray:
        """The part that a fitted row's own target has in its prediction."""
        return np.asarray(np.einsum("ij,ji->i", centred, cho_solve(self._factor, centred.T)))


def telling_directions(centred: np.ndarray, items: Sequence[bytes]) -> np.ndarray | None:
    """(features, ≤ 256), or None if there is too little to learn from.

    They are the leading singular vectors of the coefficients, each scaled by the root of its value:
    halfway between the features' own geometry and that of the predicted words.
    """
    if len(items) < LEAST_TO_PROJECT or len(vocabulary := Vocabulary(items)) < N_DIRECTIONS:
        return None
    coefficients = Ridge(centred, RIDGE / len(items)).coefficients(vocabulary.vectors(items)[1])
    size = len(coefficients)
    leading = max(0, size - N_DIRECTIONS), size - 1
    squares, directions = eigh(coefficients @ coefficients.T, subset_by_index=leading)
    return np.asarray(directions * squares.clip(0) ** 0.25)
