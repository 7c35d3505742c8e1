"""The figures of the chapter."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nearsight.study.chapters.corpus_scaling.experiment import REFIT
from nearsight.study.report import style

GROWTH_METRICS = ("BLEU-1", "BLEU-4", "METEOR", "CIDEr")
COSTS = ("seconds to add", "ms a caption", "MiB in memory", "MiB on disk")


def _growth(axes: Axes, runs: pd.DataFrame, column: str, colour: str, label: str | None) -> None:
    """The steps as a line with a band, and the refit as a star."""
    style.band(axes, runs[runs["step"] < REFIT].groupby("items")[column], "mean", colour, label)
    refit = runs[runs["step"] == REFIT]
    star = "after a refit" if label in (None, "middle frame") else None
    axes.plot(refit["items"].max(), refit[column].mean(), "*", color=colour, ms=9, label=star)
    axes.locator_params(nbins=4)


@style.styled
def plot_growth(scores: pd.DataFrame) -> Figure:
    """Fig. 10, for one dataset of clips: a row for each corpus."""
    metrics = [metric for metric in GROWTH_METRICS if scores[metric].notna().any()]
    corpora = scores.groupby("corpus", sort=False)
    figure, grid = style.panels(len(corpora), len(metrics), 2.3)
    for row, (corpus, rows) in zip(grid, corpora, strict=True):
        for axes, metric in zip(row, metrics, strict=True):
            for (frame, runs), colour in zip(
                rows.groupby("frame"), (style.ORANGE, style.BLUE), strict=True
            ):
                _growth(axes, runs, metric, colour, f"{frame} frame")
            axes.set(title=metric, xlabel=f"items of {corpus}")
    style.shared_legend(figure)
    return figure


@style.styled
def plot_costs(costs: pd.DataFrame) -> Figure:
    corpora = costs.groupby("corpus", sort=False)
    figure, grid = style.panels(len(corpora), len(COSTS), 2.3)
    for row, (corpus, rows) in zip(grid, corpora, strict=True):
        for axes, cost in zip(row, COSTS, strict=True):
            _growth(axes, rows, cost, style.GREEN, None)
            axes.set(title=cost, xlabel=f"items of {corpus}", ylim=(0, 1.1 * rows[cost].max()))
        row[0].set(yscale="log", ylim=(rows[COSTS[0]].min() / 3, rows[COSTS[0]].max() * 3))
        style.plain_log_labels(row[0])
    style.shared_legend(figure)
    return figure
