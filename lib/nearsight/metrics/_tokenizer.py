"""Tokenize as COCO does: with Stanford's PTB tokenizer, in lower case, without punctuation.

The program and its options are those of pycocoevalcap. Its Python wrapper is not used, for two
reasons. It writes into its installation folder, and a caption that contains a line separator shifts
all the later captions.
"""

import subprocess
from collections.abc import Sequence

import regex
from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

from nearsight._core.errors import NearsightError
from nearsight._core.text import spaced
from nearsight.metrics.java import JAVA, jar

_PUNCTUATION = frozenset(PUNCTUATIONS)
_BRACKETS = dict(zip("()[]{}", ["-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"], strict=True))
_TOKEN = regex.compile(
    r"""
      \w+(?=n't\b) | n't\b | '(?:s|re|ve|ll|d|m)\b       # clitics stand alone
    | \bcan(?=not\b) | \b(?:gon|wan)(?=na\b)
    | (?:[a-z]\.){2,} | \b(?:mr|mrs|ms|dr|st|jr|vs|etc)\.  # abbreviations keep their stops
    | \d+(?:[.,:]\d+)+ | \bo'\w+
    | \w+(?:[-/&]\w+)*
    | [^\w\s"“”‘–—…]
    """.replace(r"\w", r"[\p{L}\p{N}\p{M}_]"),
    regex.VERBOSE | regex.V1,
)
_OTHER_PUNCTUATION = regex.compile(  # of other scripts, such as 。 and ।
    r"[\p{P}--[\x00-\u036f\p{Block=General_Punctuation}]]", regex.V1
)


def ptb_tokenize(captions: Sequence[str]) -> list[str]:
    """Return each caption's tokens, joined by spaces."""
    if not captions:
        return []
    # The tokenizer peeks at the next line to see whether "B." ends a sentence. With a fixed line
    # after each caption, its tokens do not depend on the captions around it.
    text = "".join(f"{' '.join(caption.split())}\nA\n" for caption in captions)
    program = [
        jar(f"tokenizer/{STANFORD_CORENLP_3_4_1_JAR}"),
        "edu.stanford.nlp.process.PTBTokenizer",
    ]
    process = subprocess.run(
        [*JAVA, "-cp", *program, "-preserveLines", "-lowerCase"],
        input=text.encode(errors="replace"),
        capture_output=True,
    )
    lines = process.stdout.decode().split("\n")[:-1:2]
    if process.returncode or len(lines) != len(captions):
        cause = process.stderr.decode(errors="replace").strip()[-300:]
        raise NearsightError(f"The PTB tokenizer failed on {len(captions)} captions: {cause}")
    return [_without_punctuation(line.split()) for line in lines]


def approximate_tokenize(captions: Sequence[str]) -> list[str]:
    """Approximate `ptb_tokenize` with a regular expression, so that Java is not needed.

    Unlike that tokenizer, this one splits Chinese and Japanese into characters.
    """
    texts = (spaced(_OTHER_PUNCTUATION.sub(" ", caption)) for caption in captions)
    token_lists = (_TOKEN.findall(text.lower().replace("’", "'")) for text in texts)
    return [
        _without_punctuation([_BRACKETS.get(token, token) for token in tokens])
        for tokens in token_lists
    ]


def _without_punctuation(tokens: list[str]) -> str:
    return " ".join(token for token in tokens if token not in _PUNCTUATION)
