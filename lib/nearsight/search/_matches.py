"""Which words of a query a document has, and where they stand in its text."""

from collections.abc import Iterator

import numpy as np
import regex

from nearsight._core.text import UNSPACED
from nearsight.search._base import Query
from nearsight.search._compounds import MIN_PART
from nearsight.search._feedback_ranker import FeedbackRanker
from nearsight.search._queries import Words, query_words
from nearsight.search._words import Analyser, plain

Matched = dict[str, list[str]]  # by "text", "synonyms" and "file name"

_UNSPACED = regex.compile(rf"{UNSPACED}\p{{M}}*", regex.V1)
_WORD = regex.compile(rf"({_UNSPACED.pattern}|[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]+)", regex.V1)


def matched_words(ranker: FeedbackRanker, query: Query, documents: np.ndarray) -> list[Matched]:
    """The index is asked, since a hit has only the start of its text."""
    scorer, words = ranker._text, query_words(query, ranker._text)
    matched: list[Matched] = [{} for _ in documents]

    def record(place: str, word: str, has_word: np.ndarray) -> None:
        for rank in np.flatnonzero(has_word).tolist():
            if word not in (found := matched[rank].setdefault(place, [])):
                found.append(word)

    for place, word, term, language in _searched_terms(ranker, words):
        if scorer.index.df(term, language):
            posting, _ = scorer.index.posting(scorer.index.numbers[language][term])
            places = posting.searchsorted(documents.astype(posting.dtype))
            record(place, word, posting.take(places, mode="clip") == documents)
    if ranker.name_weight:
        has_text_match = np.array(list(map(bool, matched)), bool)  # only then does a name count
        for word in dict.fromkeys(word for listed in words.values() for word in listed):
            is_in_name = scorer.names.shares([word], documents) > 0
            record("file name", word, has_text_match & is_in_name)
    return matched


def _searched_terms(ranker: FeedbackRanker, words: Words) -> Iterator[tuple[str, str, str, str]]:
    """The key in `Matched`, the word, a term of the index that stands for it, and the language."""
    scorer = ranker._text
    for language, listed in words.items():
        for word in dict.fromkeys(listed):
            for term in scorer._terms([word], language):
                yield "text", word, term, language
    if ranker.synonym_weight and scorer.wordnet and (english := words.get("en")):
        seen = set(scorer.analyser.stems(english, "en"))
        synonyms = [synonym for word in english for synonym in scorer.wordnet.synonyms(word)]
        for synonym, stem in zip(synonyms, scorer.analyser.stems(synonyms, "en"), strict=True):
            if stem not in seen:
                seen.add(stem)
                yield "synonyms", synonym, stem, "en"


def marked_pieces(text: str, language: str, matched: Matched) -> list[tuple[str, bool]]:
    """The text in pieces, and whether each is a form of a matched word."""
    words, analyser = [*matched.get("text", []), *matched.get("synonyms", [])], Analyser({})
    stems = set(analyser.stems(words, language))

    def is_match(piece: str) -> bool:
        if _UNSPACED.fullmatch(piece):  # such characters are matched in pairs
            return any(plain(piece) in word for word in words)
        return any(
            stem == other or (language == "de" and _is_compound_of(stem, other))
            for stem in analyser.stems(analyser.words(piece), language)
            for other in stems
        )

    return [(piece, is_match(piece)) for piece in _WORD.split(text) if piece]


def _is_compound_of(first: str, second: str) -> bool:
    """Whether one German stem is the start or the end of the other."""
    part, whole = sorted((first, second), key=len)
    is_long_enough = MIN_PART <= len(part) <= len(whole) - MIN_PART
    return is_long_enough and (whole.startswith(part) or whole.endswith(part))
