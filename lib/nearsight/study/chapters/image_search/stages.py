"""The pipeline a stage at a time. A topic's settings are chosen on all the other topics."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from nearsight.search._feedback import READINGS
from nearsight.search._ranking import AGGREGATES, Settings
from nearsight.study.chapters.image_search.judged import Judged

BARE = Settings(names=0, synonyms=0, feedback="", visual="")
BM25, NAMES, SYNONYMS, FEEDBACK, VISUAL = (
    "BM25",
    "with file names",
    "with synonyms",
    "with feedback",
    "with visual",
)
OPTIONS: dict[str, list[dict[str, Any]]] = {
    BM25: [
        {"aggregate": name, "normalise": scaled} for name in AGGREGATES for scaled in (True, False)
    ],
    NAMES: [{"names": weight} for weight in (0.2, 0.1, 0.4)],
    SYNONYMS: [{"synonyms": weight} for weight in (0.3, 0.1, 0.6)],
    FEEDBACK: [{"feedback": reading} for reading in READINGS],
    VISUAL: [{"visual": reading} for reading in READINGS],
}


@dataclass(frozen=True)
class Stage:
    """`scores` has a row for each topic, under the `settings` that the others chose for it."""

    scores: pd.DataFrame
    settings: dict[str, Settings]
    skipped: str = ""

    @property
    def usual(self) -> Settings:
        return Counter(self.settings.values()).most_common(1)[0][0]


def cross_validate(data: Judged) -> dict[str, Stage]:
    lacking = {
        NAMES: "" if any(own.file or own.name for own in data.documents) else "no files",
        SYNONYMS: "" if data.searcher._text.wordnet else "WordNet was not found",
        VISUAL: "" if data.searcher._pictures else "no pictures",
    }
    chosen, stages = dict.fromkeys(data.topics, BARE), {}
    for name, options in OPTIONS.items():
        if name == BM25 and len(data.languages) == 1:
            options = [{}]

        def best(topic: str, options: list[dict[str, Any]] = options) -> Settings:
            candidates = [replace(chosen[topic], **option) for option in options]  # noqa: B023
            return max(candidates, key=lambda own: data.scores(own)["MAP"].drop(topic).mean())

        if not lacking.get(name):
            chosen = {topic: best(topic) for topic in data.topics}
        rows = [data.scores(settings).loc[topic] for topic, settings in chosen.items()]
        stages[name] = Stage(pd.DataFrame(rows), chosen, lacking.get(name, ""))
    return stages
