"""From what a user typed to the words to search for in each language."""

from collections.abc import Mapping

import regex

from nearsight._core.errors import NearsightError, choose
from nearsight.datasets.documents import LANGUAGES
from nearsight.datasets.sources import present
from nearsight.search._base import EmptyQuery, Query
from nearsight.search._text_scores import TextScorer
from nearsight.search._words import character_pairs, plain

MAX_QUERY_LENGTH = 10_000  # characters

Words = dict[str, list[str]]  # by language


def query_words(query: Query, scorer: TextScorer) -> Words:
    texts = _texts(query)
    if not any(map(scorer.analyser.words, texts.values())):
        raise EmptyQuery("The query is empty. Give a word to search for.")
    content = {key: scorer.analyser.content(text, key) for key, text in texts.items()}
    if isinstance(query, str):
        content = _without_false_friends(content, set(scorer.analyser.words(query)), scorer)
    if not any(content.values()):
        remedy = "Add a word, or state its language" if isinstance(query, str) else "Add a word"
        raise EmptyQuery(f"The query has only stop words, such as 'the'. {remedy}.")
    return {
        language: _prefer_pairs(content[language], texts[language], language, scorer)
        for language in LANGUAGES
        if content.get(language)
    }


def in_one_language(query: Query) -> str:
    """The wording for the text encoder, which knows English best."""
    texts = _texts(query)
    return next(texts[language] for language in LANGUAGES if language in texts)


def _texts(query: Query) -> dict[str, str]:
    given = query if isinstance(query, Mapping) else dict.fromkeys(LANGUAGES, query)
    texts = {language: text for language, text in given.items() if present(text)}
    for language, text in texts.items():
        choose(dict.fromkeys(LANGUAGES), language, "language")
        if not isinstance(text, str) or len(text) > MAX_QUERY_LENGTH:
            raise NearsightError(f"A query is text of up to {MAX_QUERY_LENGTH:,} characters.")
    return texts


def _prefer_pairs(terms: list[str], text: str, language: str, scorer: TextScorer) -> list[str]:
    """東京 should not find 京都. So a character counts alone only if no pair with it is indexed.

    Kana and Thai letters stand for sounds, so within a word they never count alone.
    """
    covered = {
        character
        for pair in ([] if text.isascii() else character_pairs(plain(text)))
        for character in pair
        if scorer.index.df("".join(pair), language) or not regex.match(r"\p{Han}", character)
    }
    return [term for term in terms if term not in covered]


def _without_false_friends(content: Words, typed: set[str], scorer: TextScorer) -> Words:
    """English "the" is not French tea, and German "die" has no English synonyms."""
    stop_words = scorer.analyser.stop_words

    def n_indexed(candidates: set[str], language: str) -> int:
        stems = scorer.analyser.stems(list(candidates), language)
        return sum(scorer.index.df(stem, language) > 0 for stem in stems)

    if not n_indexed(set(content["en"]), "en"):
        for language in ("de", "fr"):
            if len(typed & stop_words[language]) + n_indexed(set(content[language]), language) > 1:
                content = content | {"en": []}
    distinctive = typed.difference(*stop_words.values())
    if distinctive and not n_indexed(distinctive, "en"):
        return content
    return {key: [w for w in terms if w not in stop_words["en"]] for key, terms in content.items()}
