"""Text to words, in any script. Consensus, search and the scores without Java all use this.

A word is a run of letters and digits with their combining marks, so the vowel signs of Indic
scripts stay in their word. Chinese, Japanese, Thai and their like put no space between words, and
finding the words would take a dictionary. There each character counts as a word, as in Unicode's
default word boundaries (UAX #29) and in character-level BLEU.
"""

import re

import regex

LETTER = r"[\p{L}\p{N}]"
UNSPACED = (
    rf"[{LETTER}&&[\p{{Ideographic}}\p{{scx=Hiragana}}\p{{scx=Katakana}}"
    r"\p{Line_Break=Complex_Context}]]"
)

_UNSPACED_CHARACTER = regex.compile(rf"{UNSPACED}\p{{M}}*", regex.V1)
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}--\u200b]", regex.V1)  # not a space
_WORD = regex.compile(r"[\p{L}\p{N}_][\p{L}\p{N}\p{M}_]*")
_ASCII_WORD = re.compile(r"\w+", re.ASCII)  # the same rule, several times faster


def spaced(text: str) -> str:
    """With spaces around each character of an unspaced script, and without invisible characters."""
    return text if text.isascii() else _UNSPACED_CHARACTER.sub(r" \g<0> ", _INVISIBLE.sub("", text))


def split_words(text: str) -> list[str]:
    """The words, without punctuation. An underscore counts as a letter."""
    return (_ASCII_WORD if text.isascii() else _WORD).findall(spaced(text))


def unspaced_runs(text: str) -> list[list[str]]:
    """The characters of each stretch of an unspaced script."""
    runs = regex.findall(rf"(?V1)(?:{UNSPACED}\p{{M}}*)+", _INVISIBLE.sub("", text))
    return [_UNSPACED_CHARACTER.findall(run) for run in runs]
