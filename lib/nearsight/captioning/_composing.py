"""Composing a caption from parts of the neighbours' captions.

The start of one caption is joined to the end of another where they share two words. The best few
sentences are joined with the best many, and the results compete in the next round. A join must pass
these checks: the word classes fit, no word is repeated, and the corpus has each of its 4-grams.
At the end, the best sentences lose some score for each word that few neighbours mention.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from nearsight.captioning._cider import MAX_WORDS, Cider, NgramIdf
from nearsight.captioning._grammar import (
    FUNCTION_WORDS,
    Grammar,
    State,
    has_loose_it,
    has_subject,
    roots,
)
from nearsight.captioning.words import plain_words

N_DOUBTED = 12  # Doubt reorders only the best sentences. Further down, it would favour bare ones.
SURE = 0.75  # A word that has this chance of being mentioned causes no doubt.


class Token(NamedTuple):
    text: str  # as written, with any punctuation that follows it
    words: str  # in plain form
    origin: int  # the position of its caption among the candidates


class Sentence(NamedTuple):
    tokens: tuple[Token, ...]
    words: tuple[str, ...]  # those of each token

    def parts(self) -> list[tuple[str, int]]:
        """Each run of words from one caption, and the position of that caption."""
        runs = groupby(self.tokens, lambda token: token.origin)
        return [(" ".join(token.text for token in run), origin) for origin, run in runs]


# The sentence that begins, where it stops, the sentence that ends, and where that one starts.
Join = tuple[Sentence, int, Sentence, int]


class Composed(NamedTuple):
    sentence: Sentence
    score: float
    similarities: np.ndarray  # its CIDEr against each of the neighbours' captions


@dataclass(frozen=True)
class Search:
    """`RidgeCaptioner` describes these settings."""

    discount: float
    n_beginnings: int
    n_partners: int
    n_rounds: int
    check_grammar: bool
    caution: float


SETTINGS = tuple(field.name for field in fields(Search))


def doubter(neighbours: Sequence[bytes], weights: np.ndarray) -> Callable[[Sentence], float]:
    """Return a function that says how likely a sentence is to name what the picture lacks.

    `neighbours` has each one's captions, as lines. The summed weight of the neighbours that
    mention a word predicts the chance that a caption of the query would.
    """
    weights = weights / np.clip(weights.sum(), 1e-3, 1)  # Far from the corpus, all are small.
    texts = [b" " + lines.replace(b"\n", b" ") for lines in neighbours]

    @cache
    def doubt_of(word: str) -> float:
        spaced = f" {word} ".encode()
        return max(0.0, SURE - float(weights @ [spaced in text for text in texts]))

    return lambda sentence: sum(
        map(doubt_of, sorted(set(" ".join(sentence.words).split()) - FUNCTION_WORDS))
    )


def compose(
    captions: Sequence[str],
    lines: bytes,
    shares: np.ndarray,
    stored: Cider,
    idf: NgramIdf,
    doubt: Callable[[Sentence], float],
    search: Search,
    n_results: int,
) -> list[Composed]:
    """The best sentences, stored or joined, the best first. `stored` is the `Cider` of `lines`."""
    plain, n_stored, cider = lines.split(b"\n"), len(captions), stored
    grammar = Grammar(set(lines.decode().split())) if search.check_grammar else None
    scores = cider.discounted_utilities(shares, search.discount)
    joined: dict[bytes, Join] = {}
    for turn in range(search.n_rounds + 1):
        all_lines, positions = plain[:n_stored] + list(joined), dict[bytes, int]()
        for at in np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()].tolist():
            positions.setdefault(all_lines[at], at)
            if len(positions) == max(search.n_partners, n_results, N_DOUBTED):
                break
        best = {
            at: _sentence(captions[at], at) if at < n_stored else _joined(*joined[line])
            for line, at in positions.items()
        }
        if turn == search.n_rounds:
            break
        joined = {line: joined[line] for line, at in positions.items() if at >= n_stored}
        for line, join in _joins(list(best.values()), search.n_beginnings, grammar):
            joined.setdefault(line, join)
        for line in joined.keys() & plain:  # A stored caption stays whole, with its one source.
            del joined[line]
        cider = Cider(lines + b"".join(line + b"\n" for line in joined), idf)
        scores = cider.discounted_utilities(np.r_[shares, np.zeros(len(joined))], search.discount)
        scores[~cider.is_attested(n_stored)] = -np.inf
    top = [at for at, sentence in best.items() if sentence.tokens][: max(n_results, N_DOUBTED)]
    final = {at: float(scores[at] * np.exp(-search.caution * doubt(best[at]))) for at in top}
    top[:N_DOUBTED] = sorted(top[:N_DOUBTED], key=lambda at: -final[at])
    return [Composed(best[at], final[at], cider.scores_of(at)[:n_stored]) for at in top[:n_results]]


def _joins(
    sentences: list[Sentence], n_best: int, grammar: Grammar | None
) -> Iterator[tuple[bytes, Join]]:
    """Every join of one of the first `n_best` with another, in either order, and its line."""
    places: dict[tuple[str, str, State | None], list[tuple[int, int]]] = defaultdict(list)
    for rank, sentence in enumerate(sentences):
        words = sentence.words
        if len(words) <= MAX_WORDS // 2 and not all(t.text.isupper() for t in sentence.tokens):
            states = grammar.states(words) if grammar else [None] * len(words)
            for cut in range(1, len(words)):
                places[words[cut - 1], words[cut], states[cut]].append((rank, cut))
    for group in places.values():
        if group[0][0] >= n_best or len(group) == 1:
            continue
        # Sentences with the same beginning, or the same ending, would give the same joins.
        beginnings = {sentences[rank].words[:cut]: (rank, cut) for rank, cut in group[::-1]}
        endings = {sentences[rank].words[cut:]: (rank, cut) for rank, cut in group[::-1]}
        all_endings = [(ending, roots(ending), *place) for ending, place in endings.items()]
        best_endings = [ending for ending in all_endings if ending[2] < n_best]
        for beginning, (first, end) in beginnings.items():
            if grammar and not has_subject(beginning):
                continue
            used = roots(beginning)
            for ending, more, second, start in all_endings if first < n_best else best_endings:
                words = beginning + ending
                is_broken = grammar and (not used.isdisjoint(more) or has_loose_it(words))
                if first != second and not is_broken:
                    join = sentences[first], end, sentences[second], start
                    yield " ".join(words).encode(), join


def _joined(first: Sentence, end: int, second: Sentence, start: int) -> Sentence:
    return Sentence(
        first.tokens[:end] + second.tokens[start:], first.words[:end] + second.words[start:]
    )


def _sentence(caption: str, origin: int) -> Sentence:
    tokens = tuple(Token(text, words, origin) for text, words in _tokens(caption))
    return Sentence(tokens, tuple(token.words for token in tokens))


_plain_words = lru_cache(8192)(plain_words)


@lru_cache(4096)
def _tokens(caption: str) -> list[tuple[str, str]]:
    """Punctuation that stands alone goes with the word before it."""
    tokens: list[tuple[str, str]] = []
    opening = ""
    for text in caption.split():
        if words := _plain_words(text):
            tokens.append((opening + text, words))
            opening = ""
        elif tokens:
            tokens[-1] = f"{tokens[-1][0]} {text}", tokens[-1][1]
        else:
            opening += f"{text} "
    return tokens
