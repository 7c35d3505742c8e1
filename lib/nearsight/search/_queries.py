"""From what a user typed to the words to search for in each language."""

from collections.abc import Mapping

from nearsight._core.errors import NearsightError, choose
from nearsight.datasets.documents import LANGUAGES
from nearsight.datasets.sources import present
from nearsight.search._base import EmptyQuery, Query
from nearsight.search._text_scores import TextScorer
from nearsight.search._words import words

MAX_QUERY_LENGTH = 10_000  # characters

Words = dict[str, list[str]]  # by language


def query_words(query: Query, scorer: TextScorer) -> Words:
    texts = _texts(query)
    if not any(map(words, texts.values())):
        raise EmptyQuery("The query is empty. Give a word to search for.")
    content = {key: scorer.analyser.content(text, key) for key, text in texts.items()}
    if isinstance(query, str):
        content = _without_false_friends(content, set(words(query)), scorer)
    if not any(content.values()):
        raise EmptyQuery(
            "The query has only stop words, such as 'the'. Add a word, or state its language."
        )
    return {language: content[language] for language in LANGUAGES if content.get(language)}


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
