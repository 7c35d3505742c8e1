"""Text to terms. Case, accents and Unicode form are dropped before stemming, so none can matter."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Self

import Stemmer

STEMMERS = {"en": "english", "de": "german", "fr": "french"}
ALSO_NOUNS = {"de": "schon weg waren", "fr": "as aura avions ete mais son"}  # once accents are gone

_MARKS = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d]")
_TRADE_MARKS = re.compile("[™℠]")  # which would decompose into letters of the word before
_LETTERS = str.maketrans(  # those that do not decompose
    {"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i"}
)
_FEMININE = re.compile("(e{2,3}|iere)(s?)$")  # the French stemmer knows these only by their accents
_WORD = re.compile(r"[^\W_]+")


def plain(text: str) -> str:
    text = unicodedata.normalize("NFKD", _TRADE_MARKS.sub(" ", text))
    return _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold())).translate(_LETTERS)


def words(text: str) -> list[str]:
    return _WORD.findall(plain(text))


class Analyser:
    """An index stores its stop words, so that a later list cannot change what it matches."""

    def __init__(self, stop_words: Mapping[str, Iterable[str]]) -> None:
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
        return [word for word in words(text) if word not in self.stop_words[language]]

    def stems(self, content: list[str], language: str) -> list[str]:
        """A stemmer is not safe to share between threads, and is cheap to make."""
        stem = Stemmer.Stemmer(STEMMERS[language], 0).stemWords
        if language != "fr":
            return list(stem(content))
        return list(map(plain, stem([_FEMININE.sub(_as_stemmable, word) for word in content])))


def _as_stemmable(ending: re.Match[str]) -> str:
    """Première gets its accent back, and rayée is spelt like rayé."""
    return ("ière" if ending[1] == "iere" else "e") + ending[2]
