"""COCO's caption scores: BLEU-1 to 4, METEOR, ROUGE-L and CIDEr (which is CIDEr-D)."""

import json
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearsight._core.errors import NearsightError
from nearsight._core.progress import log, progress
from nearsight._core.threads import spans
from nearsight._storage.cache import Cache
from nearsight._storage.fingerprint import digest, fingerprint
from nearsight.metrics._statistics import CIDER, N_COLUMNS, ROUGE, Statistics, bleu
from nearsight.metrics._tokenizer import approximate_tokenize, ptb_tokenize
from nearsight.metrics.java import NO_JAVA, has_java
from nearsight.metrics.meteor import N_COUNTS, aligner, meteor

METRICS = ("BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "METEOR", "ROUGE-L", "CIDEr")


@dataclass(frozen=True)
class CaptionScores:
    """The seven scores by name, and each item's CIDEr, whose mean is the overall one."""

    overall: dict[str, float]
    cider: np.ndarray


class CaptionScorer:
    """Scores one caption an item against `references`, a list of captions for each item.

    Without Java, METEOR is NaN and `note` says why. `tokenized` takes all texts as they are.
    """

    def __init__(self, references: Iterable[Iterable[str]], *, tokenized: bool = False) -> None:
        self._references = [[own] if isinstance(own, str) else list(own) for own in references]
        if len(self._references) < 2:
            raise NearsightError("CIDEr weighs words across items, so scoring needs at least two.")
        if not all(self._references):
            raise NearsightError(f"Item {self._references.index([])} has no reference caption.")
        self._java = has_java()
        self.note = "" if self._java else NO_JAVA
        if self.note:
            log.warning(self.note)
        self._tokenize: Callable[[Sequence[str]], list[str]] = (
            list if tokenized else ptb_tokenize if self._java else approximate_tokenize
        )
        self._key = digest(self._references, tokenized, self._java, fingerprint(type(self)))

    def score(self, captions: Sequence[str]) -> CaptionScores:
        return self.score_many([captions])[0]

    def score_many(self, runs: Iterable[Sequence[str]]) -> list[CaptionScores]:
        """Score several lists of captions. What they share, or the cache holds, is not redone."""
        places: dict[tuple[int, str], int] = {}
        selections = []
        for captions in runs:
            if len(captions) != len(self._references):
                raise NearsightError(
                    f"There are {len(captions)} captions for {len(self._references)} items."
                )
            selections.append(
                [places.setdefault(pair, len(places)) for pair in enumerate(captions)]
            )
        rows = self._rows(list(places))
        return [self._summarise(rows[selection]) for selection in selections]

    def _summarise(self, rows: np.ndarray) -> CaptionScores:
        totals = rows.sum(axis=0)
        scores = [
            *bleu(totals),
            meteor(totals[N_COLUMNS:]) if self._java else np.nan,
            *totals[[ROUGE, CIDER]] / len(rows),
        ]
        overall = dict(zip(METRICS, map(float, scores), strict=True))
        return CaptionScores(overall, rows[:, CIDER].copy())

    def _rows(self, pairs: list[tuple[int, str]]) -> np.ndarray:
        """The statistics of (item, caption) pairs, then METEOR's counts."""
        rows = np.zeros((len(pairs), N_COLUMNS + N_COUNTS))
        keys = [digest(self._key, *pair) for pair in pairs]
        wanted = {key: place for place, key in enumerate(keys)}
        cache = Cache("caption-scores")
        for key, value in cache.get(keys):
            rows[wanted.pop(key)] = np.frombuffer(value, "<f8")

        places = list(wanted.values())
        texts = self._tokenize([pairs[place][1] for place in places])
        new = [(pairs[place][0], text) for place, text in zip(places, texts, strict=True)]
        with ThreadPoolExecutor(1) as java, progress(len(new), "Scoring", "captions") as bar:
            for span in spans(len(new), 2000):
                aligning = [(text, self._tokenized_references[item]) for item, text in new[span]]
                counts = java.submit(aligner.counts, aligning) if self._java else None
                rows[places[span], :N_COLUMNS] = self._statistics.of(new[span])
                rows[places[span], N_COLUMNS:] = counts.result() if counts else 0
                cache.put({keys[at]: rows[at].astype("<f8").tobytes() for at in places[span]})
                bar.update(len(aligning))
        return rows

    @cached_property
    def _tokenized_references(self) -> list[list[str]]:
        texts = iter(self._tokenize([text for own in self._references for text in own]))
        return [[next(texts) for _ in own] for own in self._references]

    @cached_property
    def _statistics(self) -> Statistics:
        return Statistics(self._tokenized_references)


def coco_results(ids: Iterable[str | int], captions: Iterable[str]) -> str:
    """The JSON that COCO's evaluation takes. Ids that are whole numbers become numbers."""
    results = [
        {"image_id": _as_number(str(item_id)), "caption": caption}
        for item_id, caption in zip(ids, captions, strict=True)
    ]
    return json.dumps(results, indent=0)


def _as_number(text: str) -> int | str:
    return int(text) if text.isdecimal() and str(int(text)) == text else text
