"""Captions from stored corpora, by the paper's method, the best, and the steps between."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from nearsight._core.progress import progress
from nearsight._core.threads import one_blas_thread, spans, thread_map
from nearsight.captioning import _best, build_corpus
from nearsight.captioning._cider import Rarity
from nearsight.captioning._defaults import default_k, default_m
from nearsight.captioning._neighbourhoods import Finder, Neighbourhood
from nearsight.captioning._projection import LEAST_TO_PROJECT, unit
from nearsight.captioning._retriever import QUERIES_A_READ, Choice, Retriever, decide
from nearsight.captioning._store import Store
from nearsight.datasets import Item
from nearsight.encoders import Encoder
from nearsight.media.files import is_clip
from nearsight.media.frames import moments
from nearsight.metrics import CaptionScorer
from nearsight.study.chapter import Chapter
from nearsight.study.chapters.beyond_the_papers.costs import picture_ms, text_ms
from nearsight.study.chapters.beyond_the_papers.ladder import PAPER, Step
from nearsight.study.report.claims import mean_interval
from nearsight.study.report.gallery import Row, picture_of
from nearsight.study.splits import open_dataset

SOFTNESS = 0.1  # of the weights by similarity, which the ridge weights are compared with
COSINES = (1, 0.9999, 0.998, 0.9)  # with the exact features, as faster encoding leaves them
MATCH = "picture–text match"

Choose = Callable[[np.ndarray], list[str]]


@dataclass
class Task:
    """Items to caption, by split, and those to caption them from. Its corpora end with it."""

    name: str
    items: list[Item]
    queries: dict[str, list[Item]]
    encoder: Encoder
    bits: int
    captions: dict[str, list[str]] = field(default_factory=dict)  # of the test items, by step
    _scratch: TemporaryDirectory[str] = field(default_factory=TemporaryDirectory)

    @property
    def test(self) -> list[Item]:
        return self.queries["test"]

    @property
    def frame(self) -> str:
        return "key" if is_clip(self.test[0].file) else "middle"

    @property
    def m(self) -> int:
        return _best.CLIP_M if is_clip(self.test[0].file) else _best.M

    @cached_property
    def scorers(self) -> dict[str, CaptionScorer]:
        return {
            split: CaptionScorer(item.captions for item in own)
            for split, own in self.queries.items()
        }

    @cached_property
    def corpus(self) -> Path:
        """For the best method."""
        return self.build("best", self.items, self.encoder, self.frame)

    @cached_property
    def retriever(self) -> _best.BestRetriever:
        return _best.BestRetriever(Store(self.corpus), self.encoder)

    @cached_property
    def choices(self) -> list[Choice]:
        return self.retriever.choose(self.features(self.test), None, self.m)

    def features(self, items: Sequence[Item]) -> np.ndarray:
        return self.encoder.encode((item.file for item in items), "key").features

    def build(self, name: str, items: Sequence[Item], encoder: Encoder, frame: str) -> Path:
        folder = Path(self._scratch.name, name)
        if not folder.exists():
            build_corpus(folder, items, encoder=encoder, frame=frame, bits=self.bits)
        return folder


def tasks(chapter: Chapter) -> list[Task]:
    """The first photo dataset; and any first of clips, with the last image corpus mixed in."""
    profile, result = chapter.profile, []
    sources = [(open_dataset(profile.datasets[0], chapter.data), list[Item]())]
    if chapter.has(profile.clip_datasets[0]):
        clips = open_dataset(profile.clip_datasets[0], chapter.data, ("train", "test"))
        images = chapter.image_corpora() if chapter.has(*profile.image_corpora) else {}
        sources.append((clips, [*images.values()][-1].items if images else []))
    for dataset, more in sources:
        parts = {
            split: chapter.encode(f"{dataset.name}, {split}", dataset.split(split)).items
            for split in ("train", "tune", "test")
            if len(dataset.splits.get(split, [])) > 1
        }
        tuning = {item.id for item in parts.get("tune", [])}  # MSVD's are training clips too
        items = [item for item in parts.pop("train") if item.id not in tuning] + more
        result.append(Task(dataset.name, items, parts, chapter.best_encoder, profile.long_bits))
    return result


def by(retriever: Retriever, m: int | None = None) -> Choose:
    return lambda features: [own.caption for own in retriever.choose(features, None, m)]


def _rescored(
    corpus: Path, k: int, pick: Callable[[Neighbourhood], str], projected: bool
) -> Choose:
    store = Store(corpus)
    with store.reading() as tables:
        finder = Finder(tables, Retriever(store)._current(tables), projected)

    def choose(features: np.ndarray) -> list[str]:
        captions = []
        for span in spans(len(features), QUERIES_A_READ):
            with store.reading() as tables, one_blas_thread():
                captions += thread_map(pick, finder.find(tables, features[span], k))
        return captions

    return choose


def _ways(task: Task, paper: Encoder) -> dict[str, tuple[Encoder, str, Choose]]:
    """Each step's encoder, frame and rule. One that would change nothing is left out."""
    ours, frame = task.encoder, task.frame
    with Store(task.corpus).reading() as tables:
        size = tables.facts["items"], tables.facts["captions"]
        rarity = Rarity(tables.lines(tables.sample(_best.RARITY_SAMPLE)))
    k = default_k(*size)

    def as_in_the_paper(encoder: Encoder, own: str) -> tuple[Encoder, str, Choose]:
        name = "best" if (encoder, own) == (ours, frame) else f"{encoder.name} {own}"
        return encoder, own, by(Retriever(Store(task.build(name, task.items, encoder, own))))

    def by_bleu(near: Neighbourhood) -> str:
        return decide(near.items, near.distances, default_m(k, *size), 0).caption

    def by_cider(weigh: Callable[[Neighbourhood], np.ndarray]) -> Callable[[Neighbourhood], str]:
        return lambda near: _best.leaders(near, weigh(near), rarity, 1)[0].caption

    ways = {PAPER: as_in_the_paper(paper, "middle")}
    if ours is not paper:
        ways[f"{ours.name} features"] = as_in_the_paper(ours, "middle")
    if frame == "key":
        ways["three key frames"] = as_in_the_paper(ours, frame)
    by_similarity = by_cider(lambda near: np.exp(near.cosines[-1] / SOFTNESS))
    rules = {
        "shortlist re-scored": _rescored(task.corpus, k, by_bleu, False),
        "CIDEr, weighted by similarity": _rescored(task.corpus, _best.K, by_similarity, False),
        "ridge weights": _rescored(task.corpus, _best.K, by_cider(_best.ridge_weights), False),
    }
    if size[0] >= LEAST_TO_PROJECT:
        rules["learned projection"] = by(task.retriever, m=1)
    if ours.reads_text:
        rules[MATCH] = by(task.retriever)
    return ways | {name: (ours, frame, rule) for name, rule in rules.items()}


def ablate(task: Task, paper: Encoder) -> list[Step]:
    steps, ways = [], _ways(task, paper)
    with progress(len(ways), task.name, "steps") as bar:
        for name, (encoder, frame, choose) in ways.items():
            features = {
                split: encoder.encode((item.file for item in own), frame).features
                for split, own in task.queries.items()
            }
            found = {split: choose(own) for split, own in features.items()}
            scores = {split: task.scorers[split].score(own) for split, own in found.items()}
            if is_kept := name != MATCH or task.m > 1:
                task.captions[name] = found["test"]
            timed, start = features["test"][:QUERIES_A_READ], time.perf_counter()
            choose(timed)
            columns: dict[str, object] = {
                **({"CIDEr on tune": scores["tune"].overall["CIDEr"]} if "tune" in scores else {}),
                **{metric: scores["test"].overall[metric] for metric in ("BLEU-4", "METEOR")},
                "ms, choosing": 1e3 * (time.perf_counter() - start) / len(timed),
                "ms, network": picture_ms(encoder) * len(moments(frame)),
            }
            steps.append(Step(name, scores["test"].cider, columns, is_kept))
            bar.update()
    return steps


def table_caption(task: Task) -> str:
    text = (
        f"{task.name}: {len(task.test):,} test items against a corpus of {len(task.items):,}, with "
        "one seed. Times are for one item."
    )
    if task.encoder.reads_text:
        text += (
            f" The match also takes {text_ms(task.encoder):.0f} ms for each of an item's "
            f"{_best.M} leaders that is not yet in the cache."
        )
    return text


def rounding(task: Task, seed: int) -> pd.DataFrame:
    """The test items' features are turned at random to each cosine. The corpus stays as it is."""
    exact, rows = task.features(task.test), []
    noise = np.random.default_rng(seed).normal(size=exact.shape).astype(np.float32)
    noise = unit(noise - exact * (noise * exact).sum(axis=1, keepdims=True))
    turned = (cosine * exact + (1 - cosine**2) ** 0.5 * noise for cosine in COSINES)
    scores = task.scorers["test"].score_many(list(map(by(task.retriever, m=1), turned)))
    for cosine, own in zip(COSINES, scores, strict=True):
        change = own.cider - scores[0].cider
        text = "{:+.3f} ({:+.3f} to {:+.3f})".format(change.mean(), *mean_interval(change))
        rows.append({"cosine": f"{cosine:g}", "CIDEr": own.cider.mean(), "change": text})
    return pd.DataFrame(rows)


def examples(task: Task, seed: int, n: int = 4) -> list[Row]:
    paper, *_, best = task.captions.values()
    return [
        Row(
            picture_of(task.test[i]),
            {"Reference": task.test[i].captions[0], "Paper": paper[i], "Best": best[i]},
        )
        for i in np.random.default_rng(seed).permutation(len(task.test))[:n]
    ]
