"""The figure of the chapter."""

from collections.abc import Sequence

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from nearsight.study.report import style

SWEPT_METRICS = ("BLEU-4", "ROUGE-L", "METEOR", "CIDEr")


@style.styled
def plot_sweep(tuning: pd.DataFrame, methods: Sequence[str]) -> Figure:
    """Fig. 6: a panel for each metric and method, k along the axis and a line for each m."""
    metrics = [metric for metric in SWEPT_METRICS if tuning[metric].notna().any()]
    figure, grid = style.panels(len(metrics), len(methods), 1.75, sharex=True, sharey="row")
    ms = sorted(set(tuning["m"]))
    colours = colormaps["viridis"].resampled(len(ms) + 1)
    for column, method in zip(grid.T, methods, strict=True):
        rows = tuning[tuning["method"] == method]
        best = rows.loc[rows["CIDEr"].idxmax()]
        for axes, metric in zip(column, metrics, strict=True):
            for number, m in enumerate(ms):
                line = rows[rows["m"] == m]
                axes.plot(line["k"], line[metric], color=colours(number), label=f"m = {m}")
            axes.plot(best["k"], best[metric], "o", color="crimson", label="chosen")
            style.log_ticks(axes, rows["k"])
        column[0].set_title(method)
        column[-1].set_xlabel("k, neighbours")
    for axes, metric in zip(grid[:, 0], metrics, strict=True):
        axes.set_ylabel(metric)
    style.shared_legend(figure)
    return figure
