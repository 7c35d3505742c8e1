"""The consensus caption (Du et al., section 3.3, step 3).

    c* = argmax over c in C of the largest Σ Sim(c, c′), c′ in M, over the M ⊂ C∖{c} of size m

The best M is simply the m candidates most similar to c, so sorting each row of the similarity
matrix gives the answer for every m at once.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from nearsight._core.checks import as_list, check_count
from nearsight._core.errors import NearsightError
from nearsight._core.threads import spans
from nearsight.captioning._bleu import PairwiseBleu
from nearsight.captioning.words import Sentences, as_lines

MAX_CANDIDATES = 50_000
PAIRS_PER_BLOCK = 32_768


def consensus(captions: Iterable[str], m: int) -> int:
    """Find the caption with the largest summed BLEU-4 to the m other captions most like it.

    Letter case and punctuation are ignored. In Chinese and Japanese, each character counts as a
    word. Time is quadratic in the number of captions, and memory is linear.

    Parameters
    ----------
    captions : iterable of str
        The candidates: from 1 to 50,000.
    m : int
        How many other candidates count. If there are fewer, all count.

    Returns
    -------
    int
        The position of the winner. If several are equal, the first wins.

    See Also
    --------
    bleu_matrix : The similarities that are summed.

    Examples
    --------
    >>> consensus(["a red car", "a dog runs on grass", "a dog runs", "the dog runs fast"], m=2)
    2
    """
    if isinstance(captions, str):
        raise NearsightError("consensus takes a list of captions, not one string.")
    candidates = Sentences.parse(as_lines(as_list(captions, "captions")))
    sums = consensus_sums(candidates, [len(candidates)], [check_count(m, "m")])
    return int(first_maximum(sums)[0, 0])


def consensus_sums(candidates: Sentences, sizes: Sequence[int], ms: Sequence[int]) -> np.ndarray:
    """Each candidate's sum, when only the first `size` take part: (sizes, ms, candidates).

    The candidates of the k nearest items are a prefix of those of any larger k, so a whole k–m
    grid needs each similarity once. A candidate that takes no part gets −1.
    """
    n = len(candidates)
    if not 1 <= n <= MAX_CANDIDATES:
        raise NearsightError(f"Consensus takes 1 to {MAX_CANDIDATES:,} captions, not {n:,}.")
    bleu = PairwiseBleu(candidates)
    sums = np.full((len(sizes), len(ms), n), -1.0)
    for rows in spans(n, max(32, PAIRS_PER_BLOCK // n)):
        similarities = bleu.rows(rows)
        np.fill_diagonal(similarities[:, rows], 0)
        for position, size in enumerate(sizes):
            if size > rows.start:
                ranked = similarities[: size - rows.start, :size]
                if min(ms) < size:  # otherwise all other candidates count, in any order
                    ranked = np.sort(ranked)[:, ::-1]
                totals = [ranked[:, :m].sum(axis=1, dtype=np.float64) for m in ms]
                sums[position, :, rows.start : min(size, rows.stop)] = totals
    return sums


def first_maximum(sums: np.ndarray) -> np.ndarray:
    """The first position along the last axis whose sum is the largest, within rounding error."""
    return (sums >= sums.max(axis=-1, keepdims=True) * (1 - 5e-7)).argmax(axis=-1)
