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
    """Indicators (items, labels): categories if most items have some, else common caption words."""
    if 2 * sum(map(bool, labels)) > len(labels) and len(set(map(frozenset, labels))) > 1:
        return _indicators([set(own) for own in labels], None)
    words = [{word for caption in own for word in plain_words(caption).split()} for own in captions]
    return _indicators([own - ENGLISH_STOP_WORDS for own in words], n_words)


def _indicators(names: Sequence[set[str]], limit: int | None) -> np.ndarray:
    counts = Counter(name for own in names for name in own)
    commonest = sorted(counts, key=lambda name: (-counts[name], name))[:limit]
    columns = {name: column for column, name in enumerate(commonest)}
    matrix = np.zeros((len(names), len(columns)), bool)
    for row, own in zip(matrix, names, strict=True):
        row[[columns[name] for name in own if name in columns]] = True
    return matrix
