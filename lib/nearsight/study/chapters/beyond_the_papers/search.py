"""Search with a network's features fused into the text scores."""

import copy
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from nearsight.encoders import Encoder
from nearsight.encoders.stored import features_of
from nearsight.search._fusion import Fusion, Weights
from nearsight.search._ranking import Settings
from nearsight.study.chapters.beyond_the_papers.costs import text_ms
from nearsight.study.chapters.beyond_the_papers.ladder import PAPER, Step
from nearsight.study.chapters.image_search.exhibits import CAVEATS
from nearsight.study.chapters.image_search.judged import Judged


def ablate(data: Judged, encoder: Encoder) -> list[Step]:
    """On the index of chapter 7, with the features that `search build` would have stored."""
    searcher, ways = copy.copy(data.searcher), dict[str, Settings | Weights]({PAPER: Settings()})
    alone = "the picture alone, as if nothing had text"
    if searcher._pictures:
        rows = searcher._pictures.rows
        files = [Path(data.documents[n].file or "") for n in np.flatnonzero(rows >= 0)]
        features, has_text = features_of(files, encoder), searcher._text.index.has.max(axis=0)
        searcher._fusion = Fusion(features.astype(np.float32), rows, has_text, encoder)
        ways["look-alikes, in place of feedback"] = Weights(picture=0)
        if encoder.reads_text:
            ways |= {"picture–text match": Weights(), alone: Weights(words=0, look_alike=0)}
    data = replace(data, searcher=searcher)
    textless = {own.id for own in data.documents if not any(own.texts.values())}
    wanted = {
        topic: {name for name, grade in own.items() if grade > 0} & textless
        for topic, own in data.qrels.items()
    }

    steps = []
    for name, way in ways.items():
        scores, start = data.scores(way), time.perf_counter()
        ranked = {topic: data.ranked(topic, way) for topic in data.topics}
        ms = 1e3 * (time.perf_counter() - start) / len(ranked)
        found = sum(own.id in wanted[topic] for topic, hits in ranked.items() for own in hits)
        columns = {
            "P@10": scores["P@10"].mean(),
            "relevant pictures without text, found": found
            / (sum(map(len, wanted.values())) or np.nan),
            "ms a query": ms,
        }
        steps.append(Step(name, scores["MAP"].to_numpy(), columns, is_kept=name != alone))
    return steps


def table_caption(data: Judged, encoder: Encoder) -> str:
    text = f"{data.name}: {len(data.topics)} topics, {len(data.documents):,} documents, 1,000 deep."
    if encoder.reads_text:
        text += f" The network takes another {text_ms(encoder):.0f} ms or more for a new query."
    return f"{text} {CAVEATS.get(data.name, '')}".strip()
