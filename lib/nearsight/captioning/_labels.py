"""The labels that train SDH, which Du et al. leave open."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from nearsight.captioning._words import plain_words

N_WORDS = 1000


def training_labels(
    labels: Sequence[Sequence[str]], captions: Sequence[Sequence[str]], n_words: int = N_WORDS
) -> np.ndarray:
    """Indicators (items, labels): categories if nearly all items have some, else key words."""
    if sum(map(bool, labels)) >= 0.9 * len(labels) and len(set(map(frozenset, labels))) > 1:
        return _indicators([set(own) for own in labels], None)
    return _indicators([key_words(own) for own in captions], n_words)


def content_words(caption: str) -> set[str]:
    return set(plain_words(caption).split()) - ENGLISH_STOP_WORDS


def key_words(captions: Sequence[str]) -> set[str]:
    """The content words that more than a fifth of an item's captions use."""
    counts = Counter(word for caption in captions for word in content_words(caption))
    return {word for word, count in counts.items() if 5 * count > len(captions)}


def _indicators(names: Sequence[set[str]], limit: int | None) -> np.ndarray:
    counts = Counter(name for own in names for name in own)
    commonest = sorted(counts, key=lambda name: (-counts[name], name))[:limit]
    columns = {name: column for column, name in enumerate(commonest)}
    matrix = np.zeros((len(names), len(columns)), bool)
    for row, own in zip(matrix, names, strict=True):
        row[[columns[name] for name in own if name in columns]] = True
    return matrix
