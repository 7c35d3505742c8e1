"""From what a user typed to the words to search for in each language."""

from collections.abc import Mapping

from nearsight._core.errors import NearsightError, choose
from nearsight.datasets.documents import LANGUAGES
from nearsight.datasets.sources import present
from nearsight.search._ranking import TextRanker
from nearsight.search._words import words

MAX_QUERY_LENGTH = 10_000  # characters

Query = str | Mapping[str, str]
Words = dict[str, list[str]]  # by language


class EmptyQuery(NearsightError):
    """There is no word to search for."""


def query_words(query: Query, ranker: TextRanker) -> Words:
    texts = _texts(query)
    if not any(map(words, texts.values())):
        raise EmptyQuery("The query is empty. Give a word to search for.")
    content = {key: ranker.analyser.content(text, key) for key, text in texts.items()}
    if isinstance(query, str):
        content = _without_false_friends(content, set(words(query)), ranker)
    if not any(content.values()):
        raise EmptyQuery(
            "The query has only stop words, such as 'the'. Add a word, or state its language."
        )
    return {language: content[language] for language in LANGUAGES if content.get(language)}


def in_one_language(query: Query) -> str:
    """For the network, which knows English best."""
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


def _without_false_friends(content: Words, typed: set[str], ranker: TextRanker) -> Words:
    """English "the" is not French tea, and German "die" has no English synonyms."""
    stop_words = ranker.analyser.stop_words

    def known(some: set[str], language: str) -> int:
        stems = ranker.analyser.stems(list(some), language)
        return sum(ranker.index.df(stem, language) > 0 for stem in stems)

    if not known(set(content["en"]), "en"):
        for language in ("de", "fr"):
            if len(typed & stop_words[language]) + known(set(content[language]), language) > 1:
                content = content | {"en": []}
    telling = typed.difference(*stop_words.values())
    if telling and not known(telling, "en"):
        return content
    return {key: [w for w in own if w not in stop_words["en"]] for key, own in content.items()}
