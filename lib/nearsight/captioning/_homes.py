"""Finding the right picture for each misfit, when captions were mixed up within a corpus.

An item that lost captions can take as many. The best-fitting pairs of a misfit and such an item are
joined first.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from nearsight._core.threads import spans
from nearsight.captioning._index import MAX_FIT_ITEMS
from nearsight.captioning._misfits import CaptionJudge
from nearsight.captioning._tables import Tables
from nearsight.captioning.words import as_lines

N_CHOICES = 20  # a misfit whose best items are all full gets no home
BLOCK = 2048


def find_homes(tables: Tables, kept: dict[int, list[str]], misfits: Sequence[str]) -> list[int]:
    """A slot for each misfit, or -1. `kept` has the remaining captions of slots that lost some."""

    def lines(slots: Sequence[int]) -> list[bytes]:
        return [as_lines(kept[slot]) if slot in kept else tables.lines([slot])[0] for slot in slots]

    sample = [slot for slot in tables.sample(MAX_FIT_ITEMS) if kept.get(slot, True)]
    judge, slots = CaptionJudge(tables.features(sample), lines(sample)), list(kept)
    captions, fitted = judge.vectors(as_lines(misfits)), np.isin(slots, sample)
    fits = np.full((len(misfits), N_CHOICES), -np.inf, np.float32)
    choices = np.zeros(fits.shape, int)
    for span in spans(len(slots), BLOCK):
        profiles = judge.profiles(tables.features(slots[span]), lines(slots[span]), fitted[span])
        _keep_best(captions, profiles, span.start, fits, choices)
    capacity = [len(tables.entry(slot).captions) - len(kept[slot]) for slot in slots]
    return [slots[home] if home >= 0 else -1 for home in assign(fits, choices, capacity)]


def _keep_best(
    captions: csr_array, profiles: np.ndarray, first: int, fits: np.ndarray, choices: np.ndarray
) -> None:
    columns = profiles.T.copy()
    for rows in spans(len(fits), BLOCK):
        both = np.hstack([fits[rows], captions[rows] @ columns])
        best = np.argpartition(both, -N_CHOICES, axis=1)[:, -N_CHOICES:]
        earlier = np.take_along_axis(choices[rows], best.clip(max=N_CHOICES - 1), axis=1)
        choices[rows] = np.where(best < N_CHOICES, earlier, first + best - N_CHOICES)
        fits[rows] = np.take_along_axis(both, best, axis=1)


def assign(fits: np.ndarray, choices: np.ndarray, capacity: Sequence[int]) -> list[int]:
    """Greedy matching: for each row, one of its choices with a positive fit, or -1."""
    homes, capacity = [-1] * len(fits), list(capacity)
    for position in np.argsort(-fits, axis=None, kind="stable")[: np.sum(fits > 0)].tolist():
        row, home = position // fits.shape[1], int(choices.flat[position])
        if homes[row] < 0 and capacity[home]:
            homes[row] = home
            capacity[home] -= 1
    return homes
