"""English synonyms, from WordNet's database files (their format is in wndb(5WN))."""

import zipfile
from bisect import bisect_left
from functools import cache, lru_cache
from pathlib import Path

from nearsight.datasets.wordnet import wordnet_files

SENSES = 1  # of each part of speech; they are listed by frequency
ENDINGS = {  # morphy(7WN)'s rules of detachment
    "noun": "s: ses:s xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
}
NO_WORDNET = (
    "WordNet was not found, so queries are not expanded. Run 'nearsight data fetch wordnet', "
    "or name its folder in NEARSIGHT_WORDNET."
)


class WordNet:
    def __init__(self, folder: Path | zipfile.Path) -> None:
        self._read = cache(lambda name: b"\n" + (folder / name).read_bytes())
        self.synonyms = lru_cache(4096)(self._synonyms)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle may be opened on another machine, so WordNet is looked for again."""
        return find_wordnet, ()

    def _synonyms(self, word: str) -> list[str]:
        """The single words that share one of its commonest senses. "Child" is one of "children"."""
        found = []
        for part, rules in ENDINGS.items():
            bases = [*self._line(f"{part}.exc", word)[1:], word]  # irregular forms first
            for ending, base in (rule.split(":") for rule in rules.split()):
                bases += [word.removesuffix(ending) + base] * word.endswith(ending)
            if entry := next(
                filter(None, (self._line(f"index.{part}", b) for b in bases if b)), None
            ):
                for offset in entry[-int(entry[2]) :][:SENSES]:
                    data = self._read(f"data.{part}")
                    synset = (
                        data[int(offset) + 1 : data.index(b"|", int(offset) + 1)].decode().split()
                    )
                    lemmas = synset[4 : 4 + 2 * int(synset[3], 16) : 2]
                    found += [lemma.partition("(")[0].lower() for lemma in lemmas]
        return [lemma for lemma in dict.fromkeys(found) if lemma.isalpha() and lemma != word]

    def _line(self, name: str, word: str) -> list[str]:
        """The fields of the line that starts with the word, by bisection: the lines are sorted."""
        text, key = self._read(name), word.encode() + b" "

        def line_at(place: int) -> bytes:
            start = text.rfind(b"\n", 0, place + 1) + 1
            return text[start : text.find(b"\n", start)]

        line = line_at(bisect_left(range(len(text) - 1), key, key=line_at))
        return line.decode().split() if line.startswith(key) else []


def find_wordnet() -> WordNet | None:
    files = wordnet_files()
    return WordNet(files) if files else None
