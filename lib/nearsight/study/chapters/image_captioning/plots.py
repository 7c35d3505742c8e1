"""Plots of caption scores."""

from collections.abc import Sequence

import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nearsight.study.chapters.corpus_scaling.experiment import REFIT
from nearsight.study.report import style

SWEPT_METRICS = ("BLEU-4", "ROUGE-L", "METEOR", "CIDEr")
GROWTH_METRICS = ("BLEU-1", "BLEU-4", "METEOR", "CIDEr")
COSTS = ("seconds to add", "ms a caption", "MiB in memory", "MiB on disk")


@style.styled
def plot_sweep(tuning: pd.DataFrame, methods: Sequence[str]) -> Figure:
    """Fig. 6: a panel for each metric and method, k along the axis and a line for each m."""
    metrics = [metric for metric in SWEPT_METRICS if tuning[metric].notna().any()]
    figure, grid = style.panels(len(metrics), len(methods), 1.75, sharex=True, sharey="row")
    ms = sorted(set(tuning["m"]))
    colours = colormaps["viridis"].resampled(len(ms) + 1)
    for column, method in zip(grid.T, methods, strict=True):
        own = tuning[tuning["method"] == method]
        best = own.loc[own["CIDEr"].idxmax()]
        for axes, metric in zip(column, metrics, strict=True):
            for place, m in enumerate(ms):
                line = own[own["m"] == m]
                axes.plot(line["k"], line[metric], color=colours(place), label=f"m = {m}")
            axes.plot(best["k"], best[metric], "o", color="crimson", label="chosen")
            style.log_ticks(axes, own["k"])
        column[0].set_title(method)
        column[-1].set_xlabel("k, neighbours")
    for axes, metric in zip(grid[:, 0], metrics, strict=True):
        axes.set_ylabel(metric)
    style.shared_legend(figure)
    return figure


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
    for row, (corpus, own) in zip(grid, corpora, strict=True):
        for axes, metric in zip(row, metrics, strict=True):
            for (frame, runs), colour in zip(
                own.groupby("frame"), (style.ORANGE, style.BLUE), strict=True
            ):
                _growth(axes, runs, metric, colour, f"{frame} frame")
            axes.set(title=metric, xlabel=f"items of {corpus}")
    style.shared_legend(figure)
    return figure


@style.styled
def plot_costs(costs: pd.DataFrame) -> Figure:
    corpora = costs.groupby("corpus", sort=False)
    figure, grid = style.panels(len(corpora), len(COSTS), 2.3)
    for row, (corpus, own) in zip(grid, corpora, strict=True):
        for axes, cost in zip(row, COSTS, strict=True):
            _growth(axes, own, cost, style.GREEN, None)
            axes.set(title=cost, xlabel=f"items of {corpus}", ylim=(0, 1.1 * own[cost].max()))
        row[0].set(yscale="log", ylim=(own[COSTS[0]].min() / 3, own[COSTS[0]].max() * 3))
        style.plain_log_labels(row[0])
    style.shared_legend(figure)
    return figure
