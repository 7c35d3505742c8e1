"""Where two English captions may be joined, judged by word classes.

"A child on a red sled" and "a child rides a red sled down a hill" share words, but the first has no
verb for "down a hill" to belong to. So each position in a caption gets a state, which says what the
sentence has had so far. An ending fits a beginning only if both had reached the same state.

Small classes of words are listed. Verbs are recognised by their -ing forms in the corpus.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple


def _listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


SINGULAR = _listed("a an one another each this")
PLURAL = _listed("two three four five six seven eight nine ten several many some few both these")
DETERMINERS = SINGULAR | PLURAL | _listed("the his her its their")
PREPOSITIONS = _listed(
    "about above across after against along alongside among around at atop behind below beneath "
    "beside between by down during for from in inside into near next of off on onto out outside "
    "over past through to toward towards under underneath up with without"
)
AUXILIARIES = _listed("is are was were has have")
CLAUSE_OPENERS = _listed("while whilst as that who which where when but")
HOLDERS = _listed("with has have")
PLURAL_NOUNS = _listed("men women people children")
PERSONS = _listed("man woman boy girl child lady adult mother father")
SYNONYMS = {  # roots
    "airp": "plan",
    "bicy": "bike",
    "kid": "chil",
    "moto": "bike",
    "sea": "ocea",
    "sofa": "couc",
}
NOUNS_IN_ING = _listed(
    "building ceiling clothing dining evening frosting icing king living morning parking railing "
    "ring something spring string swing thing topping wedding wing"
)
# These describe a noun, and leave the sentence waiting for its verb.
DRESSING = _listed("wearing dressed")
FUNCTION_WORDS = DETERMINERS | PREPOSITIONS | AUXILIARIES | CLAUSE_OPENERS | {"and", "or"}
MIN_FUNCTION_SHARE = 0.25  # of the words. English captions have about 0.45.


class State(NamedTuple):
    is_plural: bool  # the subject
    verb: str  # the form of the first verb: "", "participle" or "finite"
    n_verbs: int
    n_clauses: int
    link: str  # what the current phrase hangs on: "verb", "preposition", "and", or "" at the start
    is_open: bool = False  # whether the noun phrase goes on, as after "a bicycle" before "helmet"


class Grammar:
    def __init__(self, words: Iterable[str]) -> None:
        participles = {word for word in words if _is_participle(word)}
        stems = {word.removesuffix("ing") for word in participles}
        self._verbs = {form for stem in stems for form in (stem, stem + "e", _undoubled(stem))}
        self._known: dict[tuple[str, ...], list[State]] = {}

    def states(self, words: tuple[str, ...]) -> list[State]:
        """The state after each word."""
        if words in self._known:
            return self._known[words]
        states, state, previous = list[State](), State(False, "", 0, 0, ""), ""
        for word in words:
            if not state.link and word not in SINGULAR and _is_plural(word):
                is_verb = self._verb_form(word, previous, state) == "finite"
                state = state._replace(is_plural=state.is_plural or not is_verb)
            if word in DRESSING and previous not in AUXILIARIES:
                state = state._replace(link="preposition")
            elif form := self._verb_form(word, previous, state):
                n_verbs = state.n_verbs + (previous not in AUXILIARIES)
                state = state._replace(verb=state.verb or form, n_verbs=n_verbs, link="verb")
            elif word in PREPOSITIONS:
                state = state._replace(link="preposition")
            elif word in CLAUSE_OPENERS:
                state = state._replace(n_clauses=state.n_clauses + 1, link="and")
            elif previous == "and" and word in DETERMINERS:  # "a man and a dog"
                state = state._replace(is_plural=state.is_plural or not state.verb, link="and")
            elif word == "and" and previous in PERSONS and not state.link:  # "a man and woman"
                state = state._replace(is_plural=True)
            if states and state == states[-1] and FUNCTION_WORDS.isdisjoint((previous, word)):
                states[-1] = state._replace(is_open=True)
            states.append(state)
            previous = word
        return self._known.setdefault(words, states)

    def _verb_form(self, word: str, previous: str, state: State) -> str:
        if word in AUXILIARIES:
            return "finite"
        if not previous or previous in DETERMINERS or word in FUNCTION_WORDS:
            return ""
        if _is_participle(word) or (word.endswith("ed") and word[:-2] in self._verbs):
            return "" if previous in ("of", "with", "in", "on") else "participle"
        if previous in PREPOSITIONS or (state.verb and previous != "and" and state.link != "and"):
            return ""
        if state.is_plural:
            is_after_subject = _is_plural(previous) or state.link
            return "finite" if is_after_subject and word in self._verbs else ""
        return "finite" if not self._verbs.isdisjoint(_without_s(word)) else ""


def is_english(lines: bytes) -> bool:
    """Whether these captions are English sentences. No other kind can be checked."""
    words = lines[:20_000].decode(errors="ignore").split()
    return sum(word in FUNCTION_WORDS for word in words) > MIN_FUNCTION_SHARE * len(words) and any(
        word in words for word in ("the", "is", "with", "and", "of")
    )


def has_subject(words: Sequence[str]) -> bool:
    """In "on a table there is a glass", the subject comes too late for any other ending."""
    return words[0] not in PREPOSITIONS


def has_loose_it(words: Sequence[str]) -> bool:
    """As in "a plate of food on it". It needs a word such as "with" before it."""
    return "it" in words and HOLDERS.isdisjoint(words[: words.index("it")])


@lru_cache(4096)
def roots(words: tuple[str, ...]) -> frozenset[str]:
    """Two parts that share a root repeat a word: "a dog in the snow | runs through the snow"."""
    return frozenset(map(_root, words)) - {""}


@lru_cache(4096)
def _root(word: str) -> str:
    root = "" if word in FUNCTION_WORDS else word[:4].removesuffix("s")
    return SYNONYMS.get(root, root)


def _is_participle(word: str) -> bool:
    return word.endswith("ing") and word not in NOUNS_IN_ING


def _is_plural(word: str) -> bool:
    is_regular = word.endswith("s") and not word.endswith(("ss", "us", "is"))
    return word in PLURAL or word in PLURAL_NOUNS or (is_regular and word not in FUNCTION_WORDS)


def _undoubled(stem: str) -> str:
    return stem[:-1] if stem[-1:] == stem[-2:-1] else stem


def _without_s(word: str) -> tuple[str, ...]:
    return (word[:-1], word[:-2], word[:-3] + "y") if word.endswith("s") else ()
