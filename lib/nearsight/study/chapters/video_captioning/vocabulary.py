"""What a corpus can say at all (Du et al., Table 1 and Fig. 8)."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from nearsight.captioning.words import content_words, plain_words
from nearsight.study.report.gallery import Row, picture_of
from nearsight.study.splits import Clips, Part


def _captions(part: Part) -> list[str]:
    return [caption for captions in part.references for caption in captions]


def ngram_counts(clips: Sequence[Clips], images: Mapping[str, Part]) -> pd.DataFrame:
    """Table 1: distinct n-grams. The captions of absent clips count too."""
    items = {c.name: c.dataset.split("all") + c.dataset.absent for c in clips}
    items |= {name: part.items for name, part in images.items()}
    rows = []
    for name, group in items.items():
        sentences = [plain_words(caption).split() for item in group for caption in item.captions]
        counts = {f"{n}-grams": len(_ngrams(sentences, n)) for n in range(1, 5)}
        sizes = {"dataset": name, "items": len(group), "captions": len(sentences)}
        rows.append(sizes | counts | {"total": sum(counts.values())})
    return pd.DataFrame(rows)


def _ngrams(sentences: Iterable[list[str]], n: int) -> set[tuple[str, ...]]:
    return {tuple(words[at : at + n]) for words in sentences for at in range(len(words) - n + 1)}


def _frequencies(captions: Iterable[str]) -> Counter[str]:
    """In how many of the captions each content word stands."""
    return Counter(word for caption in captions for word in sorted(content_words(caption)))


def _postings(corpus: Part) -> dict[str, set[int]]:
    """For each content word, the captions that have it."""
    postings = defaultdict(set)
    for number, caption in enumerate(_captions(corpus)):
        for word in content_words(caption):
            postings[word].add(number)
    return dict(postings)


def coverage(test: Part, corpora: Mapping[str, Part]) -> pd.DataFrame:
    """A clip's key words are the two that most of its references use."""
    frequencies = _frequencies(_captions(test))
    keys = [
        [word for word, _ in _frequencies(references).most_common(2)]
        for references in test.references
    ]
    rows = []
    for name, corpus in corpora.items():
        postings = _postings(corpus)
        missing = sum(count for word, count in frequencies.items() if word not in postings)
        sets = [[postings.get(word, set()) for word in pair] for pair in keys if pair]
        apart = sum(pair[0].isdisjoint(pair[-1]) for pair in sets)  # stops at one shared caption
        rows.append(
            {
                "corpus": name,
                "reference words it never uses": missing / frequencies.total(),
                "clips whose key words it never joins": apart / len(sets),
            }
        )
    return pd.DataFrame(rows)


def uncovered_examples(test: Part, corpus: Part, captions: Sequence[str], n: int = 3) -> list[Row]:
    """Fig. 8: the clips whose references lean most on a word that the corpus lacks."""
    known = _postings(corpus)
    lacking = [
        Counter(
            {word: count for word, count in _frequencies(references).items() if word not in known}
        )
        for references in test.references
    ]
    share = [
        max(words.values(), default=0) / len(test.references[i]) for i, words in enumerate(lacking)
    ]
    worst = sorted(range(len(test)), key=lambda clip: -share[clip])[:n]
    return [
        Row(
            picture_of(test.items[clip]),
            {
                "Never in the corpus": ", ".join(
                    f"{word} (in {count} of {len(test.references[clip])} references)"
                    for word, count in lacking[clip].most_common(3)
                ),
                "Reference": test.references[clip][0],
                "Chosen": captions[clip],
            },
        )
        for clip in worst
        if lacking[clip]
    ]
