"""Captions as plain words, and as arrays with a 64-bit number for each word."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from nearsight._core.checks import check_caption
from nearsight._core.compiling import cpu_kernel
from nearsight._core.text import split_words


def plain_words(caption: str) -> str:
    """The caption's words with single spaces between: no case, no punctuation."""
    folded = check_caption(caption).casefold()
    return " ".join(split_words(unicodedata.normalize("NFC", folded)))


def content_words(caption: str) -> set[str]:
    """The caption's plain words, without English stop words."""
    return set(plain_words(caption).split()) - ENGLISH_STOP_WORDS


def as_lines(captions: Iterable[str]) -> bytes:
    """A line of plain words for each caption. Such blocks can be joined end to end."""
    return "".join(f"{plain_words(caption)}\n" for caption in captions).encode()


@dataclass(frozen=True)
class Sentences:
    """Sentence i is `words[starts[i] : starts[i + 1]]`."""

    words: np.ndarray
    starts: np.ndarray

    @classmethod
    def parse(cls, lines: bytes) -> Self:
        return cls(*_number_words(np.frombuffer(lines, np.uint8)))

    def __len__(self) -> int:
        return len(self.starts) - 1


@cpu_kernel(inline="always")
def extend_hash(state: np.uint64, value: np.uint64) -> np.uint64:
    """Fold one more value into a 64-bit hash, with the finaliser of SplitMix64."""
    state = (state + np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xBF58476D1CE4E5B9) ^ value
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@cpu_kernel()
def _number_words(text: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A word's number is a hash of its bytes, so no vocabulary has to be kept."""
    words = np.empty(len(text) // 2, np.uint64)
    starts = np.zeros(np.count_nonzero(text == ord("\n")) + 1, np.int64)
    n_words, n_lines, state = 0, 0, np.uint64(0)
    for byte in text:
        if byte > ord(" "):
            state = extend_hash(state, np.uint64(byte))
            continue
        if state:
            words[n_words] = state
            n_words, state = n_words + 1, np.uint64(0)
        if byte == ord("\n"):
            n_lines += 1
            starts[n_lines] = n_words
    return words[:n_words], starts
