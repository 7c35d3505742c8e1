"""Does the confidence tell good captions from bad, and unfamiliar pictures from familiar ones?"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nearsight.captioning import RidgeCaptioner
from nearsight.datasets import Item
from nearsight.study.chapters.beyond_the_papers.captions import Task
from nearsight.study.report.claims import Ratio
from nearsight.study.report.style import BLACK, GREEN, GREY, panels, shared_legend, styled

HIGHER_THRESHOLDS = (0.1, 0.5)


def _outcomes(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Each test item's confidence and CIDEr."""
    cider = task.scorers["test"].score([result.caption for result in task.best]).cider
    return np.array([result.confidence for result in task.best]), cider


@styled
def risk_and_coverage(tasks: Sequence[Task]) -> Figure:
    """A caption is poor if its CIDEr is under a quarter of the mean."""
    figure, grid = panels(2, len(tasks), height=2.1, sharex=True)
    for task, (upper, lower) in zip(tasks, grid.T, strict=True):
        confidence, cider = _outcomes(task)
        order, answered = np.argsort(-confidence, kind="stable"), np.arange(1, len(cider) + 1)
        shown, coverage = answered >= len(cider) / 10, answered / len(cider)
        for axes, values in ((upper, cider < cider.mean() / 4), (lower, cider)):
            curve = values[order].cumsum() / answered
            axes.plot(coverage[shown], curve[shown], color=GREEN, label="most confident first")
            axes.axhline(values.mean(), color=GREY, linestyle="--", label="in any order")
            at = max(1, sum(result.confident for result in task.best)) - 1
            axes.plot(coverage[at], curve[at], "o", color=BLACK, label="the default threshold")
            axes.set_ylim(bottom=0)
        upper.set_title(task.name)
        lower.set_xlabel("Coverage: the share of items answered")
    grid[0, 0].set_ylabel("Risk: share of poor captions")
    grid[1, 0].set_ylabel("Mean CIDEr")
    shared_legend(figure)
    return figure


def refusals(task: Task, others: Mapping[str, Sequence[Item]]) -> pd.DataFrame:
    """The share that each threshold refuses: of the task's own test items, and of others."""
    rows, captioner = [], task.captioner(RidgeCaptioner(n_finalists=1))
    thresholds = captioner.min_confidence, *HIGHER_THRESHOLDS
    for name, items in {task.name: task.test, **others}.items():
        results = captioner.caption_features(task.features(items))
        confidence = np.array([result.confidence for result in results])
        refused = {f"refused at {bound:g}": np.mean(confidence < bound) for bound in thresholds}
        rows.append({"pictures": name, "items": len(confidence)} | refused)
    return pd.DataFrame(rows)


def confident_half(task: Task) -> Ratio:
    confidence, cider = _outcomes(task)
    kept = np.zeros(len(cider))
    kept[np.argsort(-confidence, kind="stable")[: len(cider) // 2]] = len(cider) / (len(cider) // 2)
    return Ratio(task.name, "CIDEr, that half ÷ all", kept * cider, cider)
