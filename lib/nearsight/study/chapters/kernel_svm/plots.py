"""The figures of the chapter."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve

from nearsight.metrics.annotation import by_concept
from nearsight.study.chapters.kernel_svm.measuring import Measured
from nearsight.study.chapters.kernel_svm.runs import BEST, TEXT, kernel_names
from nearsight.study.chapters.kernel_svm.tables import Runs
from nearsight.study.report.style import BLUE, GREEN, GREY, ORANGE, panels, shared_legend, styled

LOOKS = {"visual, weighted": (BLUE, "v"), TEXT: (ORANGE, "^"), BEST: (GREEN, "o")}
MAX_CONCEPTS = 40


def _shown(data: Measured) -> np.ndarray:
    """The commonest concepts that the test photos have."""
    counts = data.test_truth.sum(axis=0)
    return np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_CONCEPTS)]


def _name_concepts(axes: Axes, data: Measured, order: np.ndarray) -> None:
    names = [data.concepts[concept] for concept in order]
    axes.set_xticks(range(len(order)), names, rotation=50, ha="right", rotation_mode="anchor")


@styled
def weights(data: Measured, runs: Runs) -> Figure:
    figure, ((axes,),) = panels(1, 1)
    values, shown = runs[BEST].weights, _shown(data)
    order = shown[np.argsort(-values[-1, shown])]
    figure.colorbar(
        axes.imshow(values[:, order], aspect="auto", cmap="Greens", vmin=0), label="weight"
    )
    _name_concepts(axes, data, order)
    axes.set_yticks(range(len(values)), kernel_names(data))
    axes.grid(False)
    return figure


@styled
def by_concepts(data: Measured, runs: Runs) -> Figure:
    figure, ((axes,),) = panels(1, 1, height=3.4)
    order = _shown(data)
    axes.bar(
        range(len(order)),
        data.test_truth.mean(axis=0)[order],
        color=GREY,
        alpha=0.3,
        label="chance",
    )
    for name, (colour, marker) in LOOKS.items():
        axes.plot(
            by_concept(data.test_truth, runs[name].scores)[order],
            marker,
            c=colour,
            ms=5,
            label=name,
        )
    _name_concepts(axes, data, order)
    axes.set(ylabel="average precision", ylim=(0, 1.03))
    shared_legend(figure)
    return figure


@styled
def curves(data: Measured, runs: Runs) -> Figure:
    figure, grid = panels(2, 4, height=2, sharex=True, sharey=True)
    shown = _shown(data)
    for axes, concept in zip(
        grid.flat, shown[np.linspace(0, len(shown) - 1, 8).astype(int)], strict=True
    ):
        truth = data.test_truth[:, concept]
        for name, (colour, _) in LOOKS.items():
            precision, recall, _ = precision_recall_curve(truth, runs[name].scores[:, concept])
            axes.plot(recall[:-1], precision[:-1], c=colour, lw=1, label=name)
        axes.set_title(f"{data.concepts[concept]} ({truth.sum():,})")
    for axes in grid[1]:
        axes.set_xlabel("recall")
    for axes in grid[:, 0]:
        axes.set_ylabel("precision")
    shared_legend(figure)
    return figure
