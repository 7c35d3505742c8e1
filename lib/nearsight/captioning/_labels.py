"""The labels that train a supervised hasher. Du et al. do not say which they used."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nearsight._core.checks import check_count, texts_per_item
from nearsight.captioning.words import content_words


def labels_from_captions(
    captions: Sequence[Sequence[str]],
    categories: Sequence[Sequence[str]] | None = None,
    n_words: int = 1000,
) -> tuple[np.ndarray, list[str]]:
    """Make the label matrix that a supervised hasher such as SDH is fitted to.

    If at least 90% of the items have categories, and not all have the same, those are the labels.
    Otherwise an item's labels are the words that more than a fifth of its captions use, without
    English stop words.

    Parameters
    ----------
    captions : sequence of n_items lists of str
        The captions of each item.
    categories : sequence of n_items lists of str, default=None
        The category names of each item.
    n_words : int, default=1000
        Only this many of the most common words become labels.

    Returns
    -------
    Y : ndarray of shape (n_items, n_labels), bool
        Which item has which label.
    names : list of n_labels str
        The labels, the most common first.

    Examples
    --------
    >>> Y, names = labels_from_captions([["A dog runs."], ["The dog sleeps."]])
    >>> names
    ['dog', 'runs', 'sleeps']
    >>> Y.astype(int).tolist()
    [[1, 1, 0], [1, 0, 1]]
    """
    captions = texts_per_item(captions, "captions")
    if categories is not None:
        sets = list(map(frozenset, texts_per_item(categories, "categories", len(captions))))
        if sum(map(bool, sets)) >= 0.9 * len(sets) and len(set(sets)) > 1:
            return _indicators(sets, None)
    return _indicators(list(map(key_words, captions)), check_count(n_words, "n_words"))


def key_words(captions: Sequence[str]) -> frozenset[str]:
    """The content words that more than a fifth of an item's captions use."""
    counts = Counter(word for caption in captions for word in content_words(caption))
    return frozenset(word for word, count in counts.items() if 5 * count > len(captions))


def _indicators(items: list[frozenset[str]], limit: int | None) -> tuple[np.ndarray, list[str]]:
    counts = Counter(name for labels in items for name in labels)
    names = sorted(counts, key=lambda name: (-counts[name], name))[:limit]
    columns = {name: column for column, name in enumerate(names)}
    matrix = np.zeros((len(items), len(columns)), bool)
    for row, labels in zip(matrix, items, strict=True):
        row[[columns[name] for name in labels if name in columns]] = True
    return matrix, names
