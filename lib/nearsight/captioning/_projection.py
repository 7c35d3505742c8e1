"""The directions in feature space that predict the words of the captions.

Each caption is a unit TF-IDF vector, and an item is the mean of its captions. A ridge regression
predicts that from the item's features. It is one linear solve, so it is simply done again when the
corpus changes.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh
from scipy.sparse import csr_array

from nearsight.captioning.words import Sentences

N_WORDS = 3000


class Vocabulary:
    """The most common words that at least two items use. An item is its lines of plain words."""

    def __init__(self, items: Sequence[bytes]) -> None:
        used = np.concatenate([np.unique(Sentences.parse(lines).words) for lines in items])
        words, counts = np.unique(used, return_counts=True)
        common = np.sort(np.argsort(-counts, kind="stable")[:N_WORDS])
        common = common[(counts[common] > 1) & (counts[common] < len(items))]
        self._words, self._idf = words[common], np.log(len(items) / counts[common])

    def __len__(self) -> int:
        return len(self._words)

    def vectors(self, items: Sequence[bytes]) -> tuple[csr_array, csr_array, np.ndarray]:
        """The TF-IDF vector of each caption, that of each item, and the item of each caption."""
        sentences = Sentences.parse(b"".join(items))
        known = np.isin(sentences.words, self._words)
        rows = np.repeat(np.arange(len(sentences)), np.diff(sentences.starts))[known]
        columns = np.searchsorted(self._words, sentences.words[known])
        captions = csr_array(
            (self._idf[columns], (rows, columns)), (len(sentences), len(self)), np.float32
        )
        captions.data /= np.repeat(np.sqrt(captions.power(2).sum(axis=1)), np.diff(captions.indptr))
        counts = np.array([lines.count(b"\n") for lines in items])
        owners = np.repeat(np.arange(len(items)), counts)
        positions = owners, np.arange(len(owners))
        means = csr_array((1 / counts[owners], positions), (len(items), len(owners)), np.float32)
        return captions, means @ captions, owners


class Ridge:
    """Ridge regression on centred features. `alpha` is in units of their mean variance.

    So the regularisation counts for less as the number of rows grows.
    """

    def __init__(self, centred: np.ndarray, alpha: float) -> None:
        scatter = centred.T @ centred
        penalty = alpha / len(centred) * np.trace(scatter) / len(scatter) + 1e-6
        scatter[np.diag_indices_from(scatter)] += penalty
        self._centred, self._factor = centred, cho_factor(scatter)

    def coefficients(self, targets: csr_array | np.ndarray) -> np.ndarray:
        """(n_rows, n_targets) -> (n_features, n_targets)."""
        return np.asarray(cho_solve(self._factor, (targets.T @ self._centred).T))

    def leverages(self, centred: np.ndarray) -> np.ndarray:
        """For each training row, the weight that its own target has in its prediction."""
        return np.asarray(np.einsum("ij,ji->i", centred, cho_solve(self._factor, centred.T)))


def supervised_projection(
    centred: np.ndarray, items: Sequence[bytes], n_directions: int, alpha: float
) -> np.ndarray | None:
    """(n_features, ≤ n_directions), or None if the captions have fewer words than that.

    The directions are the leading singular vectors of the coefficients, each scaled by the square
    root of its singular value. That is halfway between the geometry of the features and that of
    the predicted words.
    """
    if len(vocabulary := Vocabulary(items)) < n_directions:
        return None
    coefficients = Ridge(centred, alpha).coefficients(vocabulary.vectors(items)[1])
    n_features = len(coefficients)
    leading = max(0, n_features - n_directions), n_features - 1
    squares, directions = eigh(coefficients @ coefficients.T, subset_by_index=leading)
    return np.asarray(directions * squares.clip(0) ** 0.25)
