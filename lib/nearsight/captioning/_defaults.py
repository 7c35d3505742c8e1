"""The hasher, k and m that suit a corpus. docs/method.md says how these rules were found."""

import numpy as np

BITS = 512
LEAST_FOR_SDH = 100  # items
LEAST_CANDIDATES, MOST_CANDIDATES = 5, 450


def default_hasher(labels: np.ndarray) -> str:
    """SDH when there is enough to learn from. Else LSH, which a corpus cannot outgrow."""
    return "sdh" if len(labels) >= LEAST_FOR_SDH and (labels != labels[0]).any() else "lsh"


def default_k(n_items: int, n_captions: int) -> int:
    """A larger corpus has more good neighbours; an item with few captions needs more company."""
    captions_an_item = n_captions / n_items
    k = round(0.4 * n_items**0.5 * max(1, 5 / captions_an_item) ** 0.25)
    if k * captions_an_item < LEAST_CANDIDATES:  # too few to outvote the nearest
        return 1
    return max(1, min(k, int(MOST_CANDIDATES / captions_an_item)))


def default_m(k: int, n_items: int, n_captions: int) -> int:
    """All the candidates, but no more than five for each neighbour."""
    return max(1, round(min(k, n_items) * min(5, n_captions / n_items)))
