"""The pipeline a stage at a time. A topic's settings are chosen on all the other topics."""

from dataclasses import dataclass

import pandas as pd

from nearsight.study.chapters.image_search.judged import Judged, Settings

AGGREGATES = ("sum", "maximum", "mean", "blend")
READINGS = ("printed", "text")
BARE: Settings = {"name_weight": 0, "synonym_weight": 0, "feedback": None, "visual_feedback": None}
BM25, NAMES, SYNONYMS = "BM25", "with file names", "with synonyms"
FEEDBACK, VISUAL = "with feedback", "with visual"
OPTIONS: dict[str, list[Settings]] = {
    BM25: [
        {"aggregate": name, "normalise": scaled} for name in AGGREGATES for scaled in (True, False)
    ],
    NAMES: [{"name_weight": weight} for weight in (0.2, 0.1, 0.4)],
    SYNONYMS: [{"synonym_weight": weight} for weight in (0.3, 0.1, 0.6)],
    FEEDBACK: [{"feedback": reading} for reading in READINGS],
    VISUAL: [{"visual_feedback": reading} for reading in READINGS],
}


@dataclass(frozen=True)
class Stage:
    """`scores` has a row for each topic, under the `settings` that the others chose for it."""

    scores: pd.DataFrame
    settings: dict[str, Settings]
    skipped: str = ""

    @property
    def usual(self) -> Settings:
        """The settings that most topics got."""
        chosen = list(self.settings.values())
        return max(chosen, key=chosen.count)


def cross_validate(data: Judged) -> dict[str, Stage]:
    reasons_to_skip = {
        NAMES: ""
        if any(document.file or document.name for document in data.documents)
        else "no files",
        SYNONYMS: "" if data.ranker.has_wordnet_ else "WordNet was not found",
        VISUAL: "" if data.ranker.has_picture_.any() else "no pictures",
    }
    chosen, stages = dict.fromkeys(data.topics, data.ranker.get_params() | BARE), {}
    for name, options in OPTIONS.items():
        skipped = reasons_to_skip.get(name, "")
        if not skipped and (name != BM25 or len(data.languages) > 1):
            chosen = {
                topic: _best_without(topic, data, [settings | option for option in options])
                for topic, settings in chosen.items()
            }
        rows = [data.scores(settings).loc[topic] for topic, settings in chosen.items()]
        stages[name] = Stage(pd.DataFrame(rows), chosen, skipped)
    return stages


def _best_without(topic: str, data: Judged, candidates: list[Settings]) -> Settings:
    return max(candidates, key=lambda settings: data.scores(settings)["MAP"].drop(topic).mean())
