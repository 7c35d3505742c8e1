"""COCO's caption metrics: BLEU-1 to BLEU-4, METEOR, ROUGE-L and CIDEr (the variant CIDEr-D)."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nearsight._core.checks import as_list
from nearsight._core.errors import NearsightError, choose
from nearsight._core.markup import templates
from nearsight._core.progress import log, progress
from nearsight._core.threads import spans
from nearsight._storage.cache import Cache
from nearsight._storage.fingerprint import digest, fingerprint
from nearsight._storage.ids import id_text, some_ids
from nearsight.metrics._bootstrap import central_interval, resampled_totals
from nearsight.metrics._by_id import (
    captions_in_order,
    keyed_by_text,
    references_by_item,
    single_caption,
)
from nearsight.metrics._statistics import CIDER, N_COLUMNS, ROUGE, Statistics, bleu
from nearsight.metrics._tokenizer import approximate_tokenize, ptb_tokenize
from nearsight.metrics.java import NO_JAVA, has_java
from nearsight.metrics.meteor import N_COUNTS, aligner, meteor

if TYPE_CHECKING:
    import pandas as pd

Captions = Iterable[Any] | Mapping[Any, Any]

METRICS = ("BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "METEOR", "ROUGE-L", "CIDEr")


@dataclass(frozen=True, repr=False)
class CaptionScores:
    """The scores of one list of captions, as `CaptionScorer.score` returns them.

    Parameters
    ----------
    overall : dict of str to float
        The scores of the whole list, by name.
    cider : ndarray of shape (n_items,)
        The CIDEr of each item.
    ids : list of str, optional
        The id of each item.

    Attributes
    ----------
    overall : dict of str to float
        The seven scores of the whole list: `BLEU-1`, `BLEU-2`, `BLEU-3`, `BLEU-4`, `METEOR`,
        `ROUGE-L` and `CIDEr`. Higher is better. CIDEr is from 0 to 10, and the others are from 0 to
        1. Without Java, METEOR is NaN.
    cider : ndarray of shape (n_items,)
        The CIDEr of each item. Its mean is `overall["CIDEr"]`.
    ids : list of str or None
        The id of each item, as text and in the order of `cider`. None if the references had no ids.
    """

    overall: dict[str, float]
    cider: np.ndarray
    ids: list[str] | None = None

    def __repr__(self) -> str:
        scores = ", ".join(f"{metric} {value:.3f}" for metric, value in self.overall.items())
        return f"<CaptionScores of {len(self.cider):,} captions: {scores}>"

    def _repr_html_(self) -> str:
        scores = {
            metric: "needs Java" if np.isnan(value) else f"{value:.3f}"
            for metric, value in self.overall.items()
        }
        template = templates.get_template("caption_scores.html")
        return template.render(scores=scores, n_items=len(self.cider))


class CaptionScorer:
    """Score captions against reference captions with COCO's metrics.

    The metrics are BLEU-1 to BLEU-4, METEOR, ROUGE-L and CIDEr (the variant CIDEr-D), as
    pycocoevalcap computes them. METEOR and the PTB tokenizer need Java. Without it, METEOR is NaN,
    an approximate tokenizer is used, and a warning is logged.

    Parameters
    ----------
    references : mapping of id to list of str, or iterable of lists of str
        The reference captions of each item, by id or in order. CIDEr weights an n-gram by how many
        items have it, so there must be at least two items. The ids 42 and `"42"` are the same. A
        caption may also be `{"caption": text}`, as in pycocoevalcap. A list of `Item`, a list of
        COCO's records with `image_id` and `caption`, and a pandas Series indexed by id work too.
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

    With ids, the order does not matter.

    >>> scorer = CaptionScorer({1: ["A dog runs."], 2: ["Two cats sleep."]})
    >>> round(scorer.score({2: "Cats sleep.", 1: "A dog"}).overall["BLEU-1"], 2)  # doctest: +SKIP
    0.61
    """

    def __init__(self, references: Captions, *, tokenized: bool = False) -> None:
        self._ids, self._references = references_by_item(references)
        self._has_java = has_java()
        self.note = "" if self._has_java else NO_JAVA
        if self.note:
            log.warning(self.note)
        self._tokenize: Callable[[Sequence[str]], list[str]] = (
            list if tokenized else ptb_tokenize if self._has_java else approximate_tokenize
        )
        self._key = digest(self._references, tokenized, self._has_java, fingerprint(type(self)))

    def score(self, captions: Captions) -> CaptionScores:
        """Score one caption per item.

        Parameters
        ----------
        captions : mapping of id to str, or sequence of str of length n_items
            The caption of each item, by id or in the order of `references`. As in pycocoevalcap, it
            may also be `[text]` or `[{"caption": text}]`. A list of COCO's records works too.

        Returns
        -------
        CaptionScores
            The seven overall scores, and the CIDEr of each item.

        Raises
        ------
        NearsightError
            If an item does not have exactly one caption. Missing and unknown ids are named.
        """
        return self.score_many([captions])[0]

    def score_many(self, runs: Iterable[Captions]) -> list[CaptionScores]:
        """Score several lists of captions, such as the outputs of several systems.

        This is faster than calling `score` for each list. An item's caption is scored only once,
        even if several lists share it, and the result is cached on disk.

        Parameters
        ----------
        runs : iterable
            The captions of each run, in any form that `score` takes.

        Returns
        -------
        list of CaptionScores
            The scores of each list.

        Raises
        ------
        NearsightError
            If a run does not have exactly one caption for each item.
        """
        ordered = [
            captions_in_order(captions, self._ids, len(self._references))
            for captions in as_list(runs, "runs", "a list with the captions of each run")
        ]
        return list(map(self._summarise, self._rows_by_run(ordered)))

    def compare(self, runs: Mapping[str, Captions], against: str | None = None) -> "pd.DataFrame":
        """Score one or several runs, with a 95% bootstrap interval for every metric.

        The items are resampled 2,000 times, and each metric is computed again from the counts of
        the resampled items. All runs get the same resamples, so their differences are paired.
        CIDEr keeps the n-gram weights of the whole test set. The seed is fixed.

        Parameters
        ----------
        runs : mapping of str to captions
            The captions of each run by its name, in any form that `score` takes.
        against : str, optional
            The name of the run to subtract from every run.

        Returns
        -------
        DataFrame
            A row for each run and metric, with the columns `run`, `metric`, `n_items`, `value`,
            `low` and `high`. `against` adds `difference`, `difference_low` and `difference_high`.
            A difference is significant at the 5% level if its interval does not contain 0.

        Raises
        ------
        NearsightError
            If a run does not have exactly one caption for each item, or `against` is not a run.

        Examples
        --------
        >>> scorer = CaptionScorer({1: ["A dog runs."], 2: ["Two cats sleep."]})
        >>> runs = {"old": {1: "A cat", 2: "A dog"}, "new": {1: "A dog", 2: "Two cats"}}
        >>> scorer.compare(runs, against="old").shape  # doctest: +SKIP
        (14, 9)
        """
        import pandas as pd

        if not isinstance(runs, Mapping) or not runs:
            raise NearsightError("runs must be {name: captions}, with at least one run.")
        positions = {str(name): position for position, name in enumerate(runs)}
        baseline = None if against is None else choose(positions, str(against), "run")
        ordered = []
        for name, captions in runs.items():
            try:
                ordered.append(captions_in_order(captions, self._ids, len(self._references)))
            except NearsightError as error:
                raise NearsightError(f"In the run {name!r}: {error}") from None
        rows = np.stack(list(self._rows_by_run(ordered)))
        values, resampled = self._metrics(rows.sum(axis=1)), self._metrics(resampled_totals(rows))
        low, high = central_interval(resampled)
        columns = {"value": values, "low": low, "high": high}
        if baseline is not None:
            low, high = central_interval(resampled - resampled[baseline])
            columns["difference"] = values - values[baseline]
            columns |= {"difference_low": low, "difference_high": high}
        labels = {
            "run": [name for name in runs for _ in METRICS],
            "metric": METRICS * len(runs),
            "n_items": len(self._references),
        }
        return pd.DataFrame(labels | {name: column.ravel() for name, column in columns.items()})

    def _summarise(self, rows: np.ndarray) -> CaptionScores:
        overall = dict(zip(METRICS, self._metrics(rows.sum(axis=0)).tolist(), strict=True))
        return CaptionScores(overall, rows[:, CIDER].copy(), self._ids and list(self._ids))

    def _metrics(self, totals: np.ndarray) -> np.ndarray:
        """Turn rows that are summed over the items, (..., n_columns), into the metrics (..., 7)."""
        meteors = meteor(totals[..., N_COLUMNS:]) if self._has_java else totals[..., 0] * np.nan
        means = totals[..., [ROUGE, CIDER]] / len(self._references)
        return np.concatenate([bleu(totals), np.expand_dims(meteors, -1), means], axis=-1)

    def _rows_by_run(self, runs: list[list[str]]) -> Iterator[np.ndarray]:
        """Yield the rows of each run. A caption that runs share is scored only once."""
        row_by_pair: dict[tuple[int, str], int] = {}
        selections = [
            [row_by_pair.setdefault(pair, len(row_by_pair)) for pair in enumerate(captions)]
            for captions in runs
        ]
        rows = self._rows(list(row_by_pair))
        return (rows[selection] for selection in selections)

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


def coco_results(ids: Iterable[str | int], captions: Iterable[str] | Mapping[Any, str]) -> str:
    """Format captions as the JSON that is submitted to COCO's evaluation.

    Parameters
    ----------
    ids : iterable of str or int
        The id of each picture. One like `"42"` becomes a number, and one like `"007"` stays text.
    captions : iterable of str, or mapping of id to str
        The caption of each picture, in the order of `ids` or by id.

    Returns
    -------
    str
        A JSON list of objects with the keys `image_id` and `caption`.

    Raises
    ------
    ValueError
        If `ids` and `captions` differ in length, or an id has no caption.

    Examples
    --------
    >>> import json
    >>> json.loads(coco_results(["42"], ["A dog runs"]))
    [{'image_id': 42, 'caption': 'A dog runs'}]
    """
    # The keys of a mapping are its ids, so `coco_results(captions, captions)` is right.
    names = list(map(id_text, ids if isinstance(ids, Mapping) else as_list(ids, "ids")))
    if isinstance(captions, Mapping):
        by_id = keyed_by_text(captions, "captions")
        if missing := [name for name in names if name not in by_id]:
            raise NearsightError(f"These ids have no caption: {some_ids(missing)}.")
        captions = [by_id[name] for name in names]
    results = [
        {"image_id": _as_number(name), "caption": single_caption(caption, name)}
        for name, caption in zip(names, as_list(captions, "captions"), strict=True)
    ]
    return json.dumps(results, indent=0)


def _as_number(text: str) -> int | str:
    return int(text) if text.isdecimal() and str(int(text)) == text else text
