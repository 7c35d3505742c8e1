"""German compounds: "Tennisspieler" should find, and be found by, "spielt Tennis".

A word is cut in two where both parts are terms, and the geometric mean of their frequencies is
above its own (Koehn and Knight 2003). Stemming the first part removes a linking s or n.
"""

from collections.abc import Callable

from nearsight.search._words import Analyser

MIN_PART, MAX_WORD = 4, 40


def with_parts(word: str, frequency: Callable[[str], float], analyser: Analyser) -> list[str]:
    """The word's stem, and then the stems of its parts, if it has any."""
    cuts = range(MIN_PART, len(word) - MIN_PART + 1) if len(word) <= MAX_WORD else ()
    pieces = [part for cut in cuts for part in (word[:cut], word[cut:])]
    stem, *stems = analyser.stems([word, *pieces], "de")
    pairs = zip(stems[::2], stems[1::2], strict=True)
    best, *parts = max(((frequency(a) * frequency(b), a, b) for a, b in pairs), default=(0, "", ""))
    return [stem, *parts] if best > frequency(stem) ** 2 else [stem]
