"""Text to terms. Case, accents and Unicode form are dropped before stemming, so none can matter."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Self

import regex
import Stemmer

from nearsight._core.text import split_words, unspaced_runs

STEMMERS = {"en": "english", "de": "german", "fr": "french"}
ALSO_NOUNS = {"de": "schon weg waren", "fr": "as aura avions ete mais son"}  # once accents are gone

_MARKS = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d]")
_TRADE_MARKS = re.compile("[™℠]")  # which would decompose into letters of the word before
_LETTERS = str.maketrans(  # those that do not decompose
    {"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i"}
)
_FEMININE = re.compile("(e{2,3}|iere)(s?)$")  # the French stemmer knows these only by their accents
_OPTIONAL_VOWELS = regex.compile(r"[\p{Mn}&&[\p{scx=Hebrew}\p{scx=Arabic}]]", regex.V1)
_FORMAT_2_WORD = re.compile(r"[^\W_]+")


def plain(text: str) -> str:
    text = unicodedata.normalize("NFKD", _TRADE_MARKS.sub(" ", text))
    return _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold())).translate(_LETTERS)


def words(text: str) -> list[str]:
    """A word of Chinese or Japanese mostly has two characters, so their pairs are terms too."""
    if text.isascii():
        return split_words(text.lower().replace("_", " "))
    text = _OPTIONAL_VOWELS.sub("", plain(text)).replace("_", " ")
    return split_words(text) + ["".join(pair) for pair in character_pairs(text)]


def character_pairs(text: str) -> list[tuple[str, str]]:
    return [pair for run in unspaced_runs(text) for pair in pairwise(run)]


def format_2_words(text: str) -> list[str]:
    """The rule of older indexes. It cuts words at their marks, and leaves Chinese uncut."""
    return _FORMAT_2_WORD.findall(plain(text))


class Analyser:
    """An index stores its stop words, so that a later list cannot change what it matches."""

    def __init__(
        self, stop_words: Mapping[str, Iterable[str]], words: Callable[[str], list[str]] = words
    ) -> None:
        self.words = words
        self.stop_words = {language: frozenset(listed) for language, listed in stop_words.items()}

    @classmethod
    def standard(cls) -> Self:
        from bm25s import stopwords

        lists = stopwords.STOPWORDS_EN_PLUS, stopwords.STOPWORDS_GERMAN, stopwords.STOPWORDS_FRENCH
        return cls(
            {
                language: set(words(" ".join(listed))) - set(ALSO_NOUNS.get(language, "").split())
                for language, listed in zip(STEMMERS, lists, strict=True)
            }
        )

    def content(self, text: str, language: str) -> list[str]:
        return [word for word in self.words(text) if word not in self.stop_words[language]]

    def stems(self, content: list[str], language: str) -> list[str]:
        """A stemmer is not safe to share between threads, and is cheap to make."""
        stem = Stemmer.Stemmer(STEMMERS[language], 0).stemWords
        if language != "fr":
            return list(stem(content))
        return list(map(plain, stem([_FEMININE.sub(_as_stemmable, word) for word in content])))


def _as_stemmable(ending: re.Match[str]) -> str:
    """Première gets its accent back, and rayée is spelt like rayé."""
    return ("ière" if ending[1] == "iere" else "e") + ending[2]
