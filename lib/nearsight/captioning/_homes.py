"""Finding stray captions their pictures, when captions were mixed up within a corpus.

An item that lost captions has room for as many. The best-fitting pairs of a stray and such an item
are joined first.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from nearsight._core.threads import spans
from nearsight.captioning._misfits import Judge
from nearsight.captioning._tables import MOST_TO_FIT_ON, Tables
from nearsight.captioning._words import as_lines

CHOICES = 20  # a stray whose best items are all full stays without one
BLOCK = 2048


def find_homes(tables: Tables, kept: dict[int, list[str]], strays: Sequence[str]) -> list[int]:
    """A slot for each stray, or -1. `kept` has what is left to each slot that lost captions."""

    def lines(slots: Sequence[int]) -> list[bytes]:
        return [as_lines(kept[own]) if own in kept else tables.lines([own])[0] for own in slots]

    sample = [slot for slot in tables.sample(MOST_TO_FIT_ON) if kept.get(slot, True)]
    judge, slots = Judge(tables.features(sample), lines(sample)), list(kept)
    captions, fitted = judge.vectors(as_lines(strays)), np.isin(slots, sample)
    fits = np.full((len(strays), CHOICES), -np.inf, np.float32)
    choices = np.zeros(fits.shape, int)
    for span in spans(len(slots), BLOCK):
        profiles = judge.profiles(tables.features(slots[span]), lines(slots[span]), fitted[span])
        _keep_best(captions, profiles, span.start, fits, choices)
    room = [len(tables.stored(slot).captions) - len(kept[slot]) for slot in slots]
    return [slots[home] if home >= 0 else -1 for home in assign(fits, choices, room)]


def _keep_best(
    captions: csr_array, profiles: np.ndarray, first: int, fits: np.ndarray, choices: np.ndarray
) -> None:
    columns = profiles.T.copy()
    for rows in spans(len(fits), BLOCK):
        both = np.hstack([fits[rows], captions[rows] @ columns])
        best = np.argpartition(both, -CHOICES, axis=1)[:, -CHOICES:]
        earlier = np.take_along_axis(choices[rows], best.clip(max=CHOICES - 1), axis=1)
        choices[rows] = np.where(best < CHOICES, earlier, first + best - CHOICES)
        fits[rows] = np.take_along_axis(both, best, axis=1)


def assign(fits: np.ndarray, choices: np.ndarray, room: Sequence[int]) -> list[int]:
    """For each row one of its choices that it fits, or -1."""
    homes, room = [-1] * len(fits), list(room)
    for place in np.argsort(-fits, axis=None, kind="stable")[: np.sum(fits > 0)].tolist():
        row, home = place // fits.shape[1], int(choices.flat[place])
        if homes[row] < 0 and room[home]:
            homes[row] = home
            room[home] -= 1
    return homes
