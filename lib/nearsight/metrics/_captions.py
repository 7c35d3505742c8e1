"""COCO's caption metrics: BLEU-1 to BLEU-4, METEOR, ROUGE-L and CIDEr (the variant CIDEr-D)."""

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
    """The scores of one list of captions, as `CaptionScorer.score` returns them.

    Parameters
    ----------
    overall : dict of str to float
        The scores of the whole list, by name.
    cider : ndarray of shape (n_items,)
        The CIDEr of each item.

    Attributes
    ----------
    overall : dict of str to float
        The seven scores of the whole list: `BLEU-1`, `BLEU-2`, `BLEU-3`, `BLEU-4`, `METEOR`,
        `ROUGE-L` and `CIDEr`. Higher is better. CIDEr is from 0 to 10, and the others are from 0 to
        1. Without Java, METEOR is NaN.
    cider : ndarray of shape (n_items,)
        The CIDEr of each item. Its mean is `overall["CIDEr"]`.
    """

    overall: dict[str, float]
    cider: np.ndarray


class CaptionScorer:
    """Score captions against reference captions with COCO's metrics.

    The metrics are BLEU-1 to BLEU-4, METEOR, ROUGE-L and CIDEr (the variant CIDEr-D), as
    pycocoevalcap computes them. METEOR and the PTB tokenizer need Java. Without it, METEOR is NaN,
    an approximate tokenizer is used, and a warning is logged.

    Parameters
    ----------
    references : iterable of iterables of str
        The reference captions of each item. CIDEr weights an n-gram by how many items have it, so
        there must be at least two items.
    tokenized : bool, default=False
        Whether all texts are tokenized already. If so, they are used as they are. Otherwise they
        are tokenized, put in lower case and stripped of punctuation.

    Attributes
    ----------
    note : str
        A message that says that Java was not found and how to install it, or `""` if it was found.

    Raises
    ------
    NearsightError
        If there are fewer than two items, or an item has no reference caption.

    Examples
    --------
    The first call to `score` takes several seconds, because METEOR has to load.

    >>> references = [["A dog runs on the grass.", "A puppy plays."], ["Two cats sleep."]]
    >>> scorer = CaptionScorer(references)
    >>> scores = scorer.score(["A dog runs on the sand.", "Two cats sleep."])  # doctest: +SKIP
    >>> round(scores.overall["BLEU-1"], 2), scores.cider.shape  # doctest: +SKIP
    (0.89, (2,))
    """

    def __init__(self, references: Iterable[Iterable[str]], *, tokenized: bool = False) -> None:
        self._references = [
            [texts] if isinstance(texts, str) else list(texts) for texts in references
        ]
        if len(self._references) < 2:
            raise NearsightError("CIDEr weighs words across items, so scoring needs at least two.")
        if not all(self._references):
            raise NearsightError(f"Item {self._references.index([])} has no reference caption.")
        self._has_java = has_java()
        self.note = "" if self._has_java else NO_JAVA
        if self.note:
            log.warning(self.note)
        self._tokenize: Callable[[Sequence[str]], list[str]] = (
            list if tokenized else ptb_tokenize if self._has_java else approximate_tokenize
        )
        self._key = digest(self._references, tokenized, self._has_java, fingerprint(type(self)))

    def score(self, captions: Sequence[str]) -> CaptionScores:
        """Score one caption per item.

        Parameters
        ----------
        captions : sequence of str of length n_items
            The caption of each item, in the order of `references`.

        Returns
        -------
        CaptionScores
            The seven overall scores, and the CIDEr of each item.

        Raises
        ------
        NearsightError
            If the number of captions differs from the number of items.
        """
        return self.score_many([captions])[0]

    def score_many(self, runs: Iterable[Sequence[str]]) -> list[CaptionScores]:
        """Score several lists of captions, such as the outputs of several systems.

        This is faster than calling `score` for each list. An item's caption is scored only once,
        even if several lists share it, and the result is cached on disk.

        Parameters
        ----------
        runs : iterable of sequences of str
            The lists of captions. Each has one caption per item, in the order of `references`.

        Returns
        -------
        list of CaptionScores
            The scores of each list.

        Raises
        ------
        NearsightError
            If the length of a list differs from the number of items.
        """
        row_by_pair: dict[tuple[int, str], int] = {}
        selections = []
        for captions in runs:
            if len(captions) != len(self._references):
                raise NearsightError(
                    f"There are {len(captions)} captions for {len(self._references)} items."
                )
            selections.append(
                [row_by_pair.setdefault(pair, len(row_by_pair)) for pair in enumerate(captions)]
            )
        rows = self._rows(list(row_by_pair))
        return [self._summarise(rows[selection]) for selection in selections]

    def _summarise(self, rows: np.ndarray) -> CaptionScores:
        totals = rows.sum(axis=0)
        scores = [
            *bleu(totals),
            meteor(totals[N_COLUMNS:]) if self._has_java else np.nan,
            *totals[[ROUGE, CIDER]] / len(rows),
        ]
        overall = dict(zip(METRICS, map(float, scores), strict=True))
        return CaptionScores(overall, rows[:, CIDER].copy())

    def _rows(self, pairs: list[tuple[int, str]]) -> np.ndarray:
        """Return a row for each (item, caption) pair: its statistics, then METEOR's counts."""
        rows = np.zeros((len(pairs), N_COLUMNS + N_COUNTS))
        keys = [digest(self._key, *pair) for pair in pairs]
        uncached = {key: position for position, key in enumerate(keys)}
        cache = Cache("caption-scores")
        for key, value in cache.get(keys):
            rows[uncached.pop(key)] = np.frombuffer(value, "<f8")

        positions = list(uncached.values())
        texts = self._tokenize([pairs[position][1] for position in positions])
        new_pairs = [
            (pairs[position][0], text) for position, text in zip(positions, texts, strict=True)
        ]
        with (
            ThreadPoolExecutor(1) as executor,
            progress(len(new_pairs), "Scoring", "captions") as bar,
        ):
            for span in spans(len(new_pairs), 2000):
                meteor_pairs = [
                    (text, self._tokenized_references[item]) for item, text in new_pairs[span]
                ]
                counts = executor.submit(aligner.counts, meteor_pairs) if self._has_java else None
                rows[positions[span], :N_COLUMNS] = self._statistics.compute(new_pairs[span])
                rows[positions[span], N_COLUMNS:] = counts.result() if counts else 0
                cache.put({keys[row]: rows[row].astype("<f8").tobytes() for row in positions[span]})
                bar.update(len(meteor_pairs))
        return rows

    @cached_property
    def _tokenized_references(self) -> list[list[str]]:
        texts = iter(
            self._tokenize([text for references in self._references for text in references])
        )
        return [[next(texts) for _ in references] for references in self._references]

    @cached_property
    def _statistics(self) -> Statistics:
        return Statistics(self._tokenized_references)


def coco_results(ids: Iterable[str | int], captions: Iterable[str]) -> str:
    """Format captions as the JSON that is submitted to COCO's evaluation.

    Parameters
    ----------
    ids : iterable of str or int
        The id of each picture. One like `"42"` becomes a number, and one like `"007"` stays text.
    captions : iterable of str
        The caption of each picture.

    Returns
    -------
    str
        A JSON list of objects with the keys `image_id` and `caption`.

    Raises
    ------
    ValueError
        If `ids` and `captions` differ in length.

    Examples
    --------
    >>> import json
    >>> json.loads(coco_results(["42"], ["A dog runs"]))
    [{'image_id': 42, 'caption': 'A dog runs'}]
    """
    results = [
        {"image_id": _as_number(str(item_id)), "caption": caption}
        for item_id, caption in zip(ids, captions, strict=True)
    ]
    return json.dumps(results, indent=0)


def _as_number(text: str) -> int | str:
    return int(text) if text.isdecimal() and str(int(text)) == text else text
