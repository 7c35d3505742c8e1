"""Our captions beside a held-out person's: their scores, and how much they say."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nearsight.captioning.words import plain_words
from nearsight.metrics import CaptionScorer
from nearsight.study.chapters.beyond_the_papers.ablation import PAPER
from nearsight.study.chapters.beyond_the_papers.captions import Task
from nearsight.study.report.claims import Ratio, interval_text


@dataclass(frozen=True)
class Trial:
    """Whoever wrote the captions; each item's CIDEr against the same references; the captions."""

    writer: str
    cider: np.ndarray
    captions: list[str]


def compare(task: Task) -> list[Trial]:
    """Each of the first five references is held out in turn, and all are scored on the rest."""
    cases = [n for n, item in enumerate(task.test) if len(item.captions) > 1]
    if len(cases) < 2:
        return []
    references = [task.test[n].captions for n in cases]
    paper, *_, best = ([texts[n] for n in cases] for texts in task.captions.values())
    scores = [
        CaptionScorer(texts[:turn] + texts[turn + 1 :] for texts in references).score_many(
            [paper, best, [texts[turn] for texts in references]]
        )
        for turn in range(min(5, *map(len, references)))
    ]
    person = [texts[n % len(texts)] for n, texts in enumerate(references)]
    writers = {PAPER: paper, "the best method": best, "a held-out person": person}
    return [
        Trial(writer, np.mean([turn[n].cider for turn in scores], axis=0), captions)
        for n, (writer, captions) in enumerate(writers.items())
    ]


def _mean_idf(task: Task, captions: Sequence[str]) -> np.ndarray:
    """Of each caption: the mean over its words of log2(items ÷ items that use the word)."""
    counts = Counter(
        word for item in task.items for word in set(plain_words(" ".join(item.captions)).split())
    )
    return np.array(
        [
            np.mean([np.log2(len(task.items) / counts.get(word, 1)) for word in words or [""]])
            for words in (plain_words(caption).split() for caption in captions)
        ]
    )


def table(task: Task, trials: Sequence[Trial]) -> pd.DataFrame:
    rows = []
    for trial in trials:
        texts = list(map(plain_words, trial.captions))
        words = " ".join(texts).split()
        rows.append(
            {
                "data": task.name,
                "captions by": trial.writer,
                "CIDEr": trial.cider.mean(),
                "95% interval": interval_text(trial.cider),
                "share distinct": len(set(texts)) / len(texts),
                "vocabulary": len(set(words)),
                "words a caption": len(words) / len(texts),
                "bits a word": _mean_idf(task, texts).mean(),
            }
        )
    return pd.DataFrame(rows)


def cider_ratio(task: Task, trials: Sequence[Trial]) -> Ratio:
    _, best, person = trials
    return Ratio(task.name, "CIDEr, best ÷ person", best.cider, person.cider)


def rarity_ratio(task: Task, trials: Sequence[Trial]) -> Ratio:
    paper, best, _ = trials
    bits = (_mean_idf(task, trial.captions) for trial in (best, paper))
    return Ratio(task.name, "bits a word, best ÷ paper", *bits)
