"""File names: how much of each query word stands in a name, such as "surf" in "BigSurfDay".

A word scores the length of its longest prefix that the name holds, from four letters on (three,
if that is all of it). The shift-and algorithm follows up to 64 letters of the query at once.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsight._core.bits import lowest_set_bit
from nearsight._core.compiling import cpu_kernel
from nearsight.search._words import plain

MIN_WORD, MIN_PREFIX, BITS = 3, 4, 64
_SUFFIX = re.compile(r"\.\w{2,4}$")  # "St. Bernard" has none


@dataclass(frozen=True)
class Names:
    letters: np.ndarray  # all the names, in UTF-8
    starts: np.ndarray

    @classmethod
    def of(cls, names: Iterable[str]) -> Self:
        stems = (_SUFFIX.sub("", name) for name in names)
        encoded = [plain(stem).encode(errors="replace") for stem in stems]
        return cls(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)]))

    def extended(self, names: Iterable[str]) -> Self:
        more = self.of(names)
        starts = np.r_[self.starts, more.starts[1:] + self.starts[-1]]
        return type(self)(np.r_[self.letters, more.letters], starts)

    def shares(self, words: Sequence[str], documents: np.ndarray) -> np.ndarray:
        """For each document, the matching letters as a share of those of all the words."""
        groups: list[list[bytes]] = [[]]
        total = 0
        for word in (word.encode()[:BITS] for word in words if len(word) >= MIN_WORD):
            if sum(map(len, groups[-1])) + len(word) > BITS:
                groups.append([])
            groups[-1].append(word)
            total += len(word)
        lengths = np.zeros(len(documents), np.float32)
        for group in filter(None, groups):
            masks, gains, firsts, at = [0] * 256, np.ones(BITS, np.float32), 0, 0
            for word in group:
                shortest = min(len(word), MIN_PREFIX)
                gains[at : at + shortest], firsts = (
                    [0] * (shortest - 1) + [shortest],
                    firsts | 1 << at,
                )
                for letter in word:
                    masks[letter] |= 1 << at
                    at += 1
            patterns = np.array(masks, np.uint64), np.uint64(firsts), gains
            _add_lengths(self.letters, self.starts, documents, *patterns, lengths)
        return lengths / np.float32(total or 1)


@cpu_kernel()
def _add_lengths(
    letters: np.ndarray,
    starts: np.ndarray,
    documents: np.ndarray,
    masks: np.ndarray,
    firsts: np.uint64,
    gains: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """A bit of `state` is set while the name ends in its word's letters up to that one."""
    low_bit, counting = np.uint64(1), np.uint64(0)
    for bit in range(BITS):
        counting |= np.uint64(gains[bit] > 0) << np.uint64(bit)
    for i in range(len(documents)):
        state = seen = np.uint64(0)
        for letter in letters[starts[documents[i]] : starts[documents[i] + 1]]:
            state = (state << low_bit | firsts) & masks[letter]
            seen |= state
        seen &= counting
        while seen:
            lengths[i] += gains[lowest_set_bit(np.int64(seen))]
            seen &= seen - low_bit
