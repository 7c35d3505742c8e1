"""Text to terms. Case, accents and Unicode form are dropped before stemming, so none can matter."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Self

import Stemmer

STEMMERS = {"en": "english", "de": "german", "fr": "french"}
ALSO_NOUNS = {"de": "schon weg waren", "fr": "as aura avions ete mais son"}  # once accents are gone

_MARKS = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d]")
_FEMININE = re.compile("(ee|iere)(s?)$")  # the French stemmer knows these only by their accents
_ACCENTED = {"ee": "ée", "iere": "ière"}
_WORD = re.compile(r"[^\W_]+")


def plain(text: str) -> str:
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return _MARKS.sub("", text).replace("œ", "oe").replace("æ", "ae")


def words(text: str) -> list[str]:
    return _WORD.findall(plain(text))


class Analyser:
    """An index stores its stop words, so that a later list cannot change what it matches."""

    def __init__(self, stop_words: Mapping[str, Iterable[str]]) -> None:
        self.stop_words = {language: frozenset(own) for language, own in stop_words.items()}

    @classmethod
    def standard(cls) -> Self:
        from bm25s import stopwords

        lists = stopwords.STOPWORDS_EN_PLUS, stopwords.STOPWORDS_GERMAN, stopwords.STOPWORDS_FRENCH
        return cls(
            {
                language: set(words(" ".join(own))) - set(ALSO_NOUNS.get(language, "").split())
                for language, own in zip(STEMMERS, lists, strict=True)
            }
        )

    def content(self, text: str, language: str) -> list[str]:
        return [word for word in words(text) if word not in self.stop_words[language]]

    def stems(self, content: list[str], language: str) -> list[str]:
        """A stemmer is not safe to share between threads, and is cheap to make."""
        stem = Stemmer.Stemmer(STEMMERS[language], 0).stemWords
        if language != "fr":
            return list(stem(content))
        accented = [_FEMININE.sub(lambda end: _ACCENTED[end[1]] + end[2], w) for w in content]
        return list(map(plain, stem(accented)))
